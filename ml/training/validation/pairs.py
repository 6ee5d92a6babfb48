"""Validation of a model of text: its loss on the validation pairs, and the scores of its greedy translations."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

import numpy as np
import torch

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.events import AttentionMap, Sample
from tolmach.ml.data.batches.pairs import BatchIndices, PairBatch, PairBatches
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.tokenizers.hints import Hint
from tolmach.ml.data.tokenizers.tokenizer import IdPair
from tolmach.ml.inference.inspection import Inspector
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.inference.translator import Translator
from tolmach.ml.metrics.metric import BleuTokenizer
from tolmach.ml.metrics.scoring import measure_corpus
from tolmach.ml.metrics.table import MetricName, get_metric, metric_names
from tolmach.ml.nn.network import TextNetwork, autoregressive
from tolmach.ml.training.devices import is_out_of_memory
from tolmach.ml.training.distributed.process_group import Clock, ProcessGroup
from tolmach.ml.training.micro_batches import to_device
from tolmach.ml.training.objectives.likelihood import Likelihood
from tolmach.ml.training.objectives.terms import ForwardPass
from tolmach.ml.training.progress import ModelProgress
from tolmach.ml.training.settings import RunSettings, ValidationSettings
from tolmach.ml.training.validation.diagnostics import Diagnostics, DiagnosticSums, diagnostic_means
from tolmach.ml.training.validation.validator import Validation

NUM_SAMPLES = 5
_MAX_ATTENTION_TOKENS = 64  # a longer sample has no attention map, because every validation stores those


@dataclass(frozen=True)
class _BatchResult:
    """What has been measured on one batch."""

    loss: float  # summed over the tokens
    tokens: int
    outputs: dict[int, list[int]]  # the ids of each translation, by its example's index
    diagnostics: DiagnosticSums
    terms: dict[str, float] = field(default_factory=dict)  # the parts of the loss, if it has several


@dataclass(frozen=True)
class PairValidator:
    """The `Validator` of one validation set. The processes share its batches, and all get the whole result.

    The loss is that of the likelihood, per token, without smoothing and without any language's mask.
    """

    model: TextNetwork
    translator: Translator  # of the same model
    examples: list[Example]
    batches: PairBatches  # of the same examples
    settings: ValidationSettings
    training: RunSettings  # which names the metrics that steer the run
    translates: bool  # False for a language model, which has nothing to decode
    bleu_tokenizer: BleuTokenizer
    process_group: ProcessGroup
    heartbeat: Callable[[], None]
    num_samples: int = NUM_SAMPLES
    base_hints: Collection[Hint] = ()  # those that a tuning's model reads before its first update

    def __call__(self, progress: ModelProgress, clock: Clock) -> Validation | None:
        hints = self.batches.hints
        if hints and progress.baseline_due:  # a hint that the base has never seen would only lower its score
            batches = replace(self.batches, hints=hints.only(self.base_hints))
            return replace(self, batches=batches)._validate(progress, clock)
        return self._validate(progress, clock)

    def _validate(self, progress: ModelProgress, clock: Clock) -> Validation | None:
        self.model.eval()
        is_first_or_last = progress.baseline_due or progress.stop_reason is not None
        decode = self.translates and (is_first_or_last or progress.step >= self.settings.decode_after)
        results = self._measure_all(decode, clock)
        if results is None:
            return None
        num_tokens = sum(result.tokens for result in results)
        metrics = self._loss_metrics(math.fsum(result.loss for result in results), num_tokens)
        diagnostics = diagnostic_means([result.diagnostics for result in results])
        for name in results[0].terms:
            diagnostics[name] = math.fsum(result.terms[name] for result in results) / num_tokens
        if not decode:
            return Validation(metrics, complete=not self.translates, diagnostics=diagnostics)

        output_ids = {n: ids for result in results for n, ids in result.outputs.items()}
        outputs = [self.translator.tokenizer.decode(output_ids[n]) for n in range(len(self.examples))]
        scores = self.process_group.run_on_main(lambda: self._score_outputs(outputs, clock))
        if scores is None:
            return None
        translations = [
            Sample(source=example.source_with_fields, reference=example.target, output=output)
            for example, output in zip(self.examples, outputs, strict=True)
        ]
        stride = max(1, len(outputs) // self.num_samples)
        sampled = range(0, len(outputs), stride)[: self.num_samples]
        return Validation(
            metrics=metrics | {name: score for name, (score, _) in scores.items()},
            signatures={name: signature for name, (_, signature) in scores.items() if signature},
            translations=translations,
            samples=[self._sample(n, translations[n], output_ids[n]) for n in sampled],
            diagnostics=diagnostics,
        )

    def _measure_all(self, decode: bool, clock: Clock) -> list[_BatchResult] | None:
        """Measure this process's share of the batches. Return the results of all processes, or None if stopped."""
        groups = self.batches.groups(0)
        results = []
        for first in range(0, len(groups), self.process_group.size):
            if clock.must_stop():  # every process asks equally often, even one that has no batch left
                return None
            number = first + self.process_group.rank
            if number < len(groups):
                results += self._measure_within_memory(groups[number], decode)
            self.heartbeat()
        return [result for process_results in self.process_group.gather(results) for result in process_results]

    def _measure_within_memory(self, group: BatchIndices, decode: bool) -> list[_BatchResult]:
        """Measure a batch, in halves if it is too large. A job's recipe cannot be changed, so that must not end it."""
        try:
            return [self._measure(group, decode)]
        except Exception as error:
            if not is_out_of_memory(error):
                raise
        if len(group) == 1:
            line = self.examples[group[0]].line
            raise InputError(
                f"Validation ran out of memory on the one pair of line {line:,}. Shorten it, or leave it out."
            )
        return [result for half in np.array_split(group, 2) for result in self._measure_within_memory(half, decode)]

    @torch.no_grad()
    def _measure(self, group: BatchIndices, decode: bool) -> _BatchResult:
        """Compute a batch's loss, and its translations and diagnostics if they are asked for."""
        batch = to_device(self.batches.batch(group), next(self.model.parameters()).device)
        loss, terms = self._loss(batch)
        to_decode: list[int] = group.tolist() if decode else []
        if not math.isfinite(loss):  # weights that have overflowed would find no translation, and the loss ends the run
            return _BatchResult(loss, len(batch.labels), {n: [] for n in to_decode}, {}, terms)
        greedy = self._search(to_decode, beam_size=1)
        diagnostics = self._diagnose(batch, to_decode, greedy) if self.settings.diagnostics else {}
        outputs = {n: ids for n, (_, ids) in zip(to_decode, greedy, strict=True)}
        return _BatchResult(loss, len(batch.labels), outputs, diagnostics, terms)

    def _loss(self, batch: PairBatch) -> tuple[float, dict[str, float]]:
        """Return a batch's summed loss, and its parts by name. A family with another loss overrides this."""
        likelihood = Likelihood(self.model.output.alpha)
        return likelihood(ForwardPass(autoregressive(self.model), batch)).logged.item(), {}

    def _loss_metrics(self, summed_loss: float, num_tokens: int) -> dict[MetricName, float]:
        """Return every metric of text that needs no decoding, and is defined for this model."""
        scores = {}
        for name in metric_names(lambda metric: metric.in_recipes and not metric.needs_decoding):
            metric = get_metric(name)
            if metric.modality == "text" and (self.model.output.alpha == 1 or not metric.needs_softmax):
                scores[name] = metric.score([summed_loss, num_tokens])
        return scores

    def _search(self, indices: list[int], beam_size: int) -> list[IdPair]:
        """Translate these examples, and return each one's source with its best output."""
        sources = [self.batches.pair(n)[0] for n in indices]
        max_lengths = [self.translator.max_output_length(len(self.batches.corpus[n][0])) for n in indices]
        n_best_lists = self.translator.engine.search(sources, max_lengths, SearchOptions(beam_size=beam_size))
        outputs = [hypotheses[0].ids if hypotheses else [] for hypotheses in n_best_lists]
        return list(zip(sources, outputs, strict=True))

    def _diagnose(self, batch: PairBatch, indices: list[int], greedy: list[IdPair]) -> DiagnosticSums:
        beam_size = self.settings.diagnostics_beam_size
        diagnostics = Diagnostics(autoregressive(self.model), beam_size, self.translator.tokenizer.field_names)
        sums = diagnostics.measure_references(batch)
        if self.translates:
            sums |= diagnostics.measure_attention(batch)
        if greedy and all(ids for _, ids in greedy):
            sums |= diagnostics.measure_outputs(greedy, self._search(indices, beam_size))
        return sums

    def _score_outputs(self, outputs: list[str], clock: Clock) -> dict[MetricName, tuple[float, str | None]] | None:
        """Return the score and the signature of each metric of the outputs, or None if the run is stopped first."""

        def check_cancelled() -> None:
            self.heartbeat()
            if clock.local_stop.is_set():
                raise InterruptedError

        names = [*resolved_value(self.settings.metrics), *self.training.watched_metrics()]
        try:
            statistics = {
                name: measure_corpus(name, outputs, self.examples, self.bleu_tokenizer, check_cancelled)
                for name in dict.fromkeys(names)
                if get_metric(name).needs_decoding
            }
        except InterruptedError:
            return None
        return {name: (measured.score, measured.signature) for name, measured in statistics.items()}

    def _sample(self, number: int, translation: Sample, output: list[int]) -> Sample:
        """Return an example's translation with what the dashboard shows beside it. A family may add to that."""
        return translation.model_copy(update={"attention": self._attention(number, output)})

    def _attention(self, number: int, output: list[int]) -> AttentionMap | None:
        source, _ = self.batches.pair(number)
        if not self.process_group.is_main or not output or max(len(source), len(output)) > _MAX_ATTENTION_TOKENS:
            return None
        return Inspector(self.model).attention_map((source, output), self.translator.tokenizer, decimals=2)
