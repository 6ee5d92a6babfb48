"""The `gate` section of a recipe: what a new version must prove before it is served."""

from collections.abc import Iterator
from typing import Self

from pydantic import Field, model_validator

from tolmach.ml.attacks.settings import AnyTextMethod, Noise, Rate
from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import CorpusReference, Number, Settings
from tolmach.ml.metrics.table import TextMetricName
from tolmach.ml.tasks.attack.recipe import method_inputs
from tolmach.ml.tasks.pipeline_settings import PipelineSettings
from tolmach.ml.tasks.recipe import JobInput


class Safeguard(Settings):
    corpus: CorpusReference
    """A test corpus."""
    max_loss: Number = Field(ge=0, le=100)
    """Points of the gate's metric that the new version may lose there."""


class Robustness(Settings):
    """Each version gets an attack of its own."""

    corpus: CorpusReference
    """The test corpus to attack."""
    method: AnyTextMethod = Noise()
    """How its sources are changed."""
    metric: TextMetricName = "bleu"
    """That of `min_gain` and `max_decrease`."""
    min_gain: Number = Field(0, ge=-100, le=100)
    """The least that the new version must gain on its opponent under attack. A negative number allows a loss."""
    max_decrease: Rate = 1
    """The share of its own clean score that the attack may take. Where lower is better, it is the share of the
    errors under attack that the attack may have caused."""

    @property
    def bounds_decrease(self) -> bool:
        return self.max_decrease < 1


class GateSettings(PipelineSettings):
    """Serve the job's version only if it passes, on unseen sentences, against the served one or else its base."""

    better_on: CorpusReference | None = None
    """The corpus on which it must be significantly better."""
    keeps: list[Safeguard] = Field([], max_length=10)
    """Corpora on which it may lose only so much."""
    withstands: list[Robustness] = Field([], max_length=10)
    """Attacks that it must bear."""
    metric: TextMetricName = "bleu"
    """That of `better_on` and `keeps`."""
    significance: Number = Field(0.05, ge=0.002, le=0.5)
    """The largest p-value of the paired bootstrap that counts as better."""

    @model_validator(mode="after")
    def _asks_for_a_gain(self) -> Self:
        if not (self.better_on or self.withstands):
            raise field_error("Give the gate 'better_on', 'withstands' or both.")
        if (self.glossary or self.format != "text") and not self.compared_on():
            raise field_error(
                "A glossary and a format are for 'better_on' and 'keeps'. Give one of those, or leave them out."
            )
        return self

    def inputs(self) -> Iterator[JobInput]:
        """Yield what the gate's evaluations and attacks will read."""
        for path, name in self.corpora().items():
            yield JobInput("corpus", path, name, use="gate", for_children=True)
        for index, robustness in enumerate(self.withstands):
            yield from method_inputs(robustness.method, f"gate.withstands.{index}.method", for_children=True)
        if self.glossary:
            yield JobInput("glossary", "gate.glossary", self.glossary, for_children=True)

    def corpora(self) -> dict[str, str]:
        return self.compared_on() | {f"gate.withstands.{n}.corpus": own.corpus for n, own in enumerate(self.withstands)}

    def compared_on(self) -> dict[str, str]:
        kept = {f"gate.keeps.{n}.corpus": safeguard.corpus for n, safeguard in enumerate(self.keeps)}
        return ({"gate.better_on": self.better_on} if self.better_on else {}) | kept
