"""How well a translation model does on pairs that it does not train on."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch

from tolmach.ml.corpora.stored import Example
from tolmach.ml.devices import is_out_of_memory
from tolmach.ml.distributed.team import Team
from tolmach.ml.events import Sample
from tolmach.ml.models.network import TranslationNetwork
from tolmach.ml.objectives.cross_entropy import CrossEntropy
from tolmach.ml.recipes.automatic import resolved
from tolmach.ml.recipes.recipe import TrainingRecipe
from tolmach.ml.scoring.metrics import Score, WatchedOutputs, score
from tolmach.ml.scoring.names import WITHOUT_DECODING, Metric
from tolmach.ml.search.options import SearchOptions
from tolmach.ml.serving.translator import Translator
from tolmach.ml.training import failures
from tolmach.ml.training.batches import Group, PairBatches
from tolmach.ml.training.clock import Clock
from tolmach.ml.training.progress import Progress
from tolmach.ml.training.windows import to_device

NUM_SAMPLES = 5
_GREEDY = SearchOptions(beam_size=1)
_LARGEST_EXPONENT = 700  # whose power is still a float


@dataclass(frozen=True)
class Validation:
    metrics: dict[Metric, float]
    signatures: dict[Metric, str] = field(default_factory=dict)
    translations: list[Sample] = field(default_factory=list)
    complete: bool = True  # False before the first decoding
    parts: dict[str, dict[Metric, float]] = field(default_factory=dict)  # that `metrics` are the means of

    def samples(self) -> list[Sample]:
        """The same few sentences at every validation, from all over the corpus."""
        return self.translations[:: max(1, len(self.translations) // NUM_SAMPLES)][:NUM_SAMPLES]


@dataclass(frozen=True)
class _Measured:
    """One batch."""

    loss: float
    tokens: int
    outputs: dict[int, str]  # by the example's number


@dataclass(frozen=True)
class TranslationValidator:
    model: TranslationNetwork
    translator: Translator  # of the same model
    examples: list[Example]
    batches: PairBatches  # of the same examples
    recipe: TrainingRecipe
    team: Team
    pulse: Callable[[], None]

    def __call__(self, progress: Progress, clock: Clock) -> Validation | None:
        """The unsmoothed loss per token, and the scores of greedy translations; None once the team must stop."""
        self.model.eval()
        first_or_last = progress.baseline_due or progress.stop_reason is not None
        decode = first_or_last or progress.step >= self.recipe.validation.decode_after
        groups, mine = self.batches.groups(0), []
        for first in range(0, len(groups), self.team.size):
            if clock.must_stop():
                return None
            if (number := first + self.team.rank) < len(groups):
                mine += self._measure_in_parts(groups[number], decode)
            self.pulse()
        measured = [batch for share in self.team.gather(mine) for batch in share]
        loss = math.fsum(batch.loss for batch in measured) / sum(batch.tokens for batch in measured)
        metrics: dict[Metric, float] = {"loss": loss, "perplexity": math.exp(min(loss, _LARGEST_EXPONENT))}
        if not decode:
            return Validation(metrics, complete=False)

        found = {n: output for batch in measured for n, output in batch.outputs.items()}
        outputs = [found[n] for n in range(len(self.examples))]
        if (scores := self.team.from_leader(lambda: self._scores(outputs, clock))) is None:
            return None
        return Validation(
            metrics | {metric: value for metric, (value, _) in scores.items()},
            {metric: signature for metric, (_, signature) in scores.items() if signature},
            [
                Sample(source=example.source, reference=example.target, output=output)
                for example, output in zip(self.examples, outputs, strict=True)
            ],
        )

    def _measure_in_parts(self, group: Group, decode: bool) -> list[_Measured]:
        """A job's recipe cannot be changed, so a batch that is too large is halved, and does not end it."""
        try:
            return [self._measure(group, decode)]
        except Exception as error:
            if not is_out_of_memory(error):
                raise
        if len(group) == 1:
            raise failures.validation_too_large(self.examples[group[0]].line)
        return [part for half in np.array_split(group, 2) for part in self._measure_in_parts(half, decode)]

    @torch.no_grad()
    def _measure(self, group: Group, decode: bool) -> _Measured:
        batch = to_device(self.batches.batch(group), next(self.model.parameters()).device)
        loss = CrossEntropy(self.model, smoothing=0)(batch)
        numbers: list[int] = group.tolist() if decode else []
        found = self.translator.translate([self.examples[n].source for n in numbers], _GREEDY)
        # Weights that have overflowed find no hypothesis. Their loss tells the loop so.
        outputs = {n: hypotheses[0].text if hypotheses else "" for n, hypotheses in zip(numbers, found, strict=True)}
        return _Measured(loss.total.item(), loss.count, outputs)

    def _scores(self, outputs: list[str], clock: Clock) -> dict[Metric, Score] | None:
        def on_each() -> None:
            self.pulse()
            if clock.own_stop.is_set():
                raise InterruptedError

        settings, references = self.recipe.validation, [example.references for example in self.examples]
        try:
            return {
                metric: score(metric, WatchedOutputs(outputs, on_each), references, resolved(settings.bleu_tokenizer))
                for metric in dict.fromkeys([*settings.metrics, *self.recipe.training.watched_metrics()])
                if metric not in WITHOUT_DECODING
            }
        except InterruptedError:
            return None
