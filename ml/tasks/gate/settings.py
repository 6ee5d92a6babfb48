"""The `gate` section of a recipe: what a new version must prove before it is served."""

from collections.abc import Iterator
from typing import Self

from pydantic import Field, ValidationInfo, model_validator

from tolmach.ml.attacks.settings import AnyTextMethod, Noise, Rate
from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import CorpusReference, Number, Settings
from tolmach.ml.metrics.table import TextMetricName
from tolmach.ml.tasks.attack.recipe import method_inputs
from tolmach.ml.tasks.pipeline_settings import PipelineSettings
from tolmach.ml.tasks.recipe import JobInput

# The context in which to validate the gate of a job that fills in `better_on` itself, if that is missing.
HOLDS_OUT_TEST = "holds out a test"


class Safeguard(Settings):
    """A corpus on which the new version may lose only so much against its opponent."""

    corpus: CorpusReference
    """The test corpus."""
    max_loss: Number = Field(ge=0, le=100)
    """The most points of the gate's metric that the new version may lose on the corpus."""


class Robustness(Settings):
    """An attack that the new version must withstand. It and its opponent are each attacked anew."""

    corpus: CorpusReference
    """The test corpus to attack."""
    method: AnyTextMethod = Noise()
    """How the sources of the corpus are changed."""
    metric: TextMetricName = "bleu"
    """The metric that `min_gain` and `max_decrease` refer to."""
    min_gain: Number = Field(0, ge=-100, le=100)
    """The least that the new version must gain on its opponent under attack. A negative number allows a loss."""
    max_decrease: Rate = 1
    """The largest share of the new version's clean score that the attack may take. Where lower is better, it is the
    share of the errors under attack that the attack may have caused."""

    @property
    def bounds_decrease(self) -> bool:
        """Whether `max_decrease` sets a limit, which can be checked even without an opponent."""
        return self.max_decrease < 1


class GateSettings(PipelineSettings):
    """Serve the job's version only if it passes, on unseen sentences, against the served one or else its base."""

    better_on: CorpusReference | None = None
    """The corpus on which the new version must be significantly better than its opponent. Automatic in a tuning on a
    memory: some of the gained entries."""
    keeps: list[Safeguard] = Field([], max_length=10)
    """The corpora on which the new version may lose only so much."""
    withstands: list[Robustness] = Field([], max_length=10)
    """The attacks that the new version must withstand."""
    metric: TextMetricName = "bleu"
    """The metric that `better_on` and `keeps` refer to."""
    significance: Number = Field(0.05, ge=0.002, le=0.5)
    """The largest p-value of the paired bootstrap that counts as better."""

    @model_validator(mode="after")
    def _asks_for_a_gain(self, info: ValidationInfo) -> Self:
        if info.context == HOLDS_OUT_TEST:
            return self
        if not (self.better_on or self.withstands):
            raise field_error("Give the gate 'better_on', 'withstands' or both.")
        if self.needs_pipeline and not self.evaluated_corpora():
            raise field_error(
                "A glossary, a memory and a format are for 'better_on' and 'keeps'. Give one of those, or leave them "
                "out."
            )
        return self

    def inputs(self) -> Iterator[JobInput]:
        """Yield what the gate's evaluations and attacks will read."""
        for path, name in self.corpora().items():
            yield JobInput("corpus", path, name, use="gate", for_children=True)
        for index, robustness in enumerate(self.withstands):
            yield from method_inputs(robustness.method, f"gate.withstands.{index}.method", for_children=True)
        yield from self.pipeline_inputs("gate.", for_children=True)

    def corpora(self) -> dict[str, str]:
        """Return the names of all the gate's corpora, by their paths in the recipe."""
        corpora = self.evaluated_corpora()
        for index, robustness in enumerate(self.withstands):
            corpora[f"gate.withstands.{index}.corpus"] = robustness.corpus
        return corpora

    def evaluated_corpora(self) -> dict[str, str]:
        """Return the names of the corpora of `better_on` and `keeps`, by their paths in the recipe."""
        corpora = {"gate.better_on": self.better_on} if self.better_on else {}
        for index, safeguard in enumerate(self.keeps):
            corpora[f"gate.keeps.{index}.corpus"] = safeguard.corpus
        return corpora
