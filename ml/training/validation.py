"""How well a translation model does on pairs that it does not train on."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import torch

from tolmach.ml.corpora.stored import Example
from tolmach.ml.devices import is_out_of_memory
from tolmach.ml.distributed.team import Team
from tolmach.ml.events import Sample
from tolmach.ml.models.transformer import Transformer
from tolmach.ml.objectives.cross_entropy import CrossEntropy
from tolmach.ml.recipes.base import resolved
from tolmach.ml.recipes.recipe import Recipe
from tolmach.ml.scoring.metrics import Score, score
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
    model: Transformer
    translator: Translator  # of the same model
    examples: list[Example]
    batches: PairBatches  # of the same examples
    recipe: Recipe
    team: Team
    pulse: Callable[[], None]

    def __call__(self, progress: Progress, clock: Clock) -> Validation | None:
        """The unsmoothed loss per token, and the scores of greedy translations; None once the team must stop."""
        self.model.eval()
        decode = progress.stop_reason is not None or progress.step >= self.recipe.validation.decode_after
        groups, mine = self.batches.groups(0), []
        for first in range(0, len(groups), self.team.size):
            if clock.must_stop():
                return None
            if (number := first + self.team.rank) < len(groups):
                mine.append(self._measure(groups[number], decode))
            self.pulse()
        measured = [batch for share in self.team.gather(mine) for batch in share]
        loss = math.fsum(batch.loss for batch in measured) / sum(batch.tokens for batch in measured)
        metrics: dict[Metric, float] = {"loss": loss, "perplexity": math.exp(min(loss, _LARGEST_EXPONENT))}
        if not decode:
            return Validation(metrics)

        found = {n: output for batch in measured for n, output in batch.outputs.items()}
        outputs = [found[n] for n in range(len(self.examples))]
        scores = self.team.from_leader(lambda: self._scores(outputs))
        return Validation(
            metrics | {metric: value for metric, (value, _) in scores.items()},
            {metric: signature for metric, (_, signature) in scores.items() if signature},
            [
                Sample(source=example.source, reference=example.target, output=output)
                for example, output in zip(self.examples, outputs, strict=True)
            ],
        )

    @torch.no_grad()
    def _measure(self, group: Group, decode: bool) -> _Measured:
        numbers: list[int] = group.tolist() if decode else []
        try:
            batch = to_device(self.batches.batch(group), self.model.output_embedding.weight.device)
            loss = CrossEntropy(self.model, smoothing=0)(batch)
            found = self.translator.translate([self.examples[n].source for n in numbers], _GREEDY)
        except Exception as error:
            if is_out_of_memory(error):
                raise failures.validation_too_large() from None
            raise
        # Weights that have overflowed find no hypothesis. Their loss tells the loop so.
        outputs = {n: hypotheses[0].text if hypotheses else "" for n, hypotheses in zip(numbers, found, strict=True)}
        return _Measured(loss.total.item(), loss.count, outputs)

    def _scores(self, outputs: list[str]) -> dict[Metric, Score]:
        settings, references = self.recipe.validation, [example.references for example in self.examples]
        return {
            metric: score(metric, outputs, references, resolved(settings.bleu_tokenizer))
            for metric in dict.fromkeys([*settings.metrics, *self.recipe.training.watched_metrics()])
            if metric not in WITHOUT_DECODING
        }
