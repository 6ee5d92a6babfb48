"""How well a model does on pairs that it does not train on."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.events import AttentionMap, Sample
from tolmach.ml.data.batches.pairs import BatchIndices, PairBatch, PairBatches
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.tokenizers.tokenizer import IdPair
from tolmach.ml.inference.inspection import inspector_of
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.inference.translator import Translator
from tolmach.ml.metrics.metric import BleuTokenizer
from tolmach.ml.metrics.scoring import measure_corpus
from tolmach.ml.metrics.table import MetricName, get_metric, metric_names
from tolmach.ml.nn.network import TextNetwork, autoregressive
from tolmach.ml.tasks.train.recipe import TrainingRecipe
from tolmach.ml.training import failures
from tolmach.ml.training.devices import is_out_of_memory
from tolmach.ml.training.distributed.process_group import Clock, ProcessGroup
from tolmach.ml.training.micro_batches import to_device
from tolmach.ml.training.objectives.likelihood import Likelihood
from tolmach.ml.training.objectives.terms import ForwardPass
from tolmach.ml.training.progress import ModelProgress
from tolmach.ml.training.validation import diagnostics
from tolmach.ml.training.validation.validator import Validation

NUM_SAMPLES = 5
_MAX_MAPPED_TOKENS = 64  # of a sample, which every validation stores


@dataclass(frozen=True)
class _Measured:
    """One batch."""

    loss: float
    tokens: int
    outputs: dict[int, list[int]]  # by the example's number
    diagnostics: diagnostics.Sums
    terms: dict[str, float] = field(default_factory=dict)  # that the loss is the sum of, if of several


@dataclass(frozen=True)
class PairValidator:
    model: TextNetwork
    translator: Translator  # of the same model
    examples: list[Example]
    batches: PairBatches  # of the same examples
    recipe: TrainingRecipe
    bleu_tokenizer: BleuTokenizer
    process_group: ProcessGroup
    heartbeat: Callable[[], None]
    num_samples: int = NUM_SAMPLES

    def __call__(self, progress: ModelProgress, clock: Clock) -> Validation | None:
        """The likelihood's loss per token, unsmoothed and unmasked, and the scores of greedy translations."""
        self.model.eval()
        first_or_last = progress.baseline_due or progress.stop_reason is not None
        translates = self.recipe.model.translates
        decode = translates and (first_or_last or progress.step >= self.recipe.validation.decode_after)
        groups, mine = self.batches.groups(0), []
        for first in range(0, len(groups), self.process_group.size):
            if clock.must_stop():
                return None
            if (number := first + self.process_group.rank) < len(groups):
                mine += self._measure_in_parts(groups[number], decode)
            self.heartbeat()
        measured = [batch for share in self.process_group.gather(mine) for batch in share]
        tokens = sum(batch.tokens for batch in measured)
        metrics = self._loss_metrics(math.fsum(batch.loss for batch in measured), tokens)
        figures = diagnostics.means([batch.diagnostics for batch in measured])
        figures |= {name: math.fsum(batch.terms[name] for batch in measured) / tokens for name in measured[0].terms}
        if not decode:
            return Validation(metrics, complete=not translates, diagnostics=figures)

        found = {n: ids for batch in measured for n, ids in batch.outputs.items()}
        outputs = [self.translator.tokenizer.decode(found[n]) for n in range(len(self.examples))]
        if (scores := self.process_group.run_on_main(lambda: self._scores(outputs, clock))) is None:
            return None
        translations = [
            Sample(source=example.source_with_fields, reference=example.target, output=output)
            for example, output in zip(self.examples, outputs, strict=True)
        ]
        sampled = range(0, len(outputs), max(1, len(outputs) // self.num_samples))[: self.num_samples]
        return Validation(
            metrics | {metric: value for metric, (value, _) in scores.items()},
            {metric: signature for metric, (_, signature) in scores.items() if signature},
            translations,
            [self._sample(n, translations[n], found[n]) for n in sampled],
            diagnostics=figures,
        )

    def _loss_metrics(self, summed_loss: float, num_tokens: int) -> dict[MetricName, float]:
        """Return every metric of text that needs no decoding, and is defined for this model."""
        scores = {}
        for name in metric_names(lambda metric: metric.in_recipes and not metric.needs_decoding):
            metric = get_metric(name)
            if metric.modality == "text" and (self.model.output.alpha == 1 or not metric.needs_softmax):
                scores[name] = metric.score([summed_loss, num_tokens])
        return scores

    def _measure_in_parts(self, group: BatchIndices, decode: bool) -> list[_Measured]:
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
    def _measure(self, group: BatchIndices, decode: bool) -> _Measured:
        batch = to_device(self.batches.batch(group), next(self.model.parameters()).device)
        loss, terms = self._loss(batch)
        numbers: list[int] = group.tolist() if decode else []
        # Weights that have overflowed find nothing. Their loss tells the loop so.
        if not math.isfinite(loss):
            return _Measured(loss, len(batch.labels), {n: [] for n in numbers}, {}, terms)
        greedy = self._search(numbers, 1)
        sums = self._diagnose(batch, numbers, greedy) if self.recipe.validation.diagnostics else {}
        outputs = {n: ids for n, (_, ids) in zip(numbers, greedy, strict=True)}
        return _Measured(loss, len(batch.labels), outputs, sums, terms)

    def _loss(self, batch: PairBatch) -> tuple[float, dict[str, float]]:
        return Likelihood(self.model.output.alpha)(ForwardPass(autoregressive(self.model), batch)).plain.item(), {}

    def _sample(self, number: int, translation: Sample, output: list[int]) -> Sample:
        return translation.model_copy(update={"attention": self._attention(number, output)})

    def _search(self, numbers: list[int], beam_size: int) -> list[IdPair]:
        """Each source with its best output."""
        sources = [self.batches.corpus[n][0] for n in numbers]
        bounds = [self.translator.max_output_length(len(source)) for source in sources]
        found = self.translator.engine.search(sources, bounds, SearchOptions(beam_size=beam_size))
        return [(source, own[0].ids if own else []) for source, own in zip(sources, found, strict=True)]

    def _diagnose(self, batch: PairBatch, numbers: list[int], greedy: list[IdPair]) -> diagnostics.Sums:
        beam_size = self.recipe.validation.diagnostics_beam_size
        measure = diagnostics.Diagnostics(autoregressive(self.model), beam_size, self.translator.tokenizer.field_names)
        sums = measure.of_references(batch) | (measure.of_attention(batch) if self.recipe.model.translates else {})
        if greedy and all(ids for _, ids in greedy):
            sums |= measure.of_outputs(greedy, self._search(numbers, beam_size))
        return sums

    def _attention(self, number: int, output: list[int]) -> AttentionMap | None:
        pair = self.batches.corpus[number][0], output
        if not (self.process_group.is_main and output and max(map(len, pair)) <= _MAX_MAPPED_TOKENS):
            return None
        return inspector_of(self.model).attention_map(pair, self.translator.tokenizer, decimals=2)

    def _scores(self, outputs: list[str], clock: Clock) -> dict[MetricName, tuple[float, str | None]] | None:
        """Return the score and the signature of each metric of the outputs, or None if the run is stopped first."""

        def check_cancelled() -> None:
            self.heartbeat()
            if clock.local_stop.is_set():
                raise InterruptedError

        names = [*resolved_value(self.recipe.validation.metrics), *self.recipe.training.watched_metrics()]
        try:
            statistics = {
                name: measure_corpus(name, outputs, self.examples, self.bleu_tokenizer, check_cancelled)
                for name in dict.fromkeys(names)
                if get_metric(name).needs_decoding
            }
        except InterruptedError:
            return None
        return {name: (measured.score, measured.signature) for name, measured in statistics.items()}
