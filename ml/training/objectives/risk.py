"""Minimum risk training (Shen et al., 2016): the loss is the expected cost of the model's own translations."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from random import Random

import torch
from rapidfuzz.distance import Levenshtein
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from tolmach.ml.data.batches.pairs import PairBatch
from tolmach.ml.data.tokenizers.special_ids import EOS
from tolmach.ml.data.tokenizers.tokenizer import IdPair
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.inference.search import search
from tolmach.ml.inference.translator import Translator
from tolmach.ml.metrics.metric import BleuTokenizer, ScoredSegment
from tolmach.ml.metrics.table import get_metric
from tolmach.ml.nn.network import AutoregressiveNetwork
from tolmach.ml.training.micro_batches import to_device
from tolmach.ml.training.objectives.settings import RiskSettings
from tolmach.ml.training.objectives.terms import ForwardPass, LossTerm, TermValue


class Risk(LossTerm):
    """The expected cost of a few candidate translations of each source, under their renormalised probabilities.

    Of the translator it uses only the tokenizer and the limit on length. `bleu_tokenizers` has one for each language.
    """

    name = "risk"

    def __init__(
        self, settings: RiskSettings, translator: Translator, bleu_tokenizers: Sequence[BleuTokenizer], seed: int
    ) -> None:
        self._settings = settings
        self._translator = translator
        self._seed = seed
        self._metrics = [get_metric(settings.cost, bleu_tokenizer) for bleu_tokenizer in bleu_tokenizers]
        tokenizer = translator.tokenizer
        self._banned_ids = [token for token in tokenizer.banned_ids if token not in tokenizer.placeholder_ids]
        self._is_on = True  # until the first update, so that the trial of the largest batch includes it

    @property
    def weight(self) -> float:
        return self._settings.weight if self._is_on else 0

    @property
    def likelihood_factor(self) -> float:
        return 0 if self._is_on and self._settings.schedule != "mtl" else 1

    def on_update_start(self, update: int) -> None:
        match self._settings.schedule:
            case "warmup":
                self._is_on = update > (self._settings.warmup_updates or 0)
            case "mix":
                self._is_on = Random(f"{self._seed} {update}").random() < self._settings.probability

    def __call__(self, forward: ForwardPass) -> TermValue:
        pairs = forward.batch.pairs()
        sources = [source for source, _ in pairs]
        with evaluation_mode(forward.model):  # the risk that counts is that of the model as it is served
            candidates = self.candidates(forward.model, sources)
            if not all(candidates):  # the weights have overflowed, and the loss must tell the trainer so
                not_a_number = forward.logits.sum() * torch.nan
                return TermValue(not_a_number, not_a_number.detach())
            candidate_pairs = [
                (source, ids) for source, group in zip(sources, candidates, strict=True) for ids in group
            ]
            flat_log_probs = self.log_probabilities(forward.model, candidate_pairs)
        by_source = list(flat_log_probs.split([len(group) for group in candidates]))
        log_probs = pad_sequence(by_source, batch_first=True, padding_value=-torch.inf)  # [batch, candidates]
        costs = self._batch_costs(forward.batch, pairs, candidates).to(log_probs)  # [batch, candidates]
        # Rounding may take the last bit of probability from all of a sparse model's candidates. NaN must get through.
        usable = log_probs.isfinite().any(1) | log_probs.isnan().any(1)
        risk = expected_costs(log_probs[usable], costs[usable], self._settings.sharpness).sum()
        return TermValue(risk, risk.detach())

    def candidates(self, model: AutoregressiveNetwork, sources: list[list[int]]) -> list[list[list[int]]]:
        """Sample or search for translations of each source, and return their ids without repeats."""
        count = self._settings.num_candidates
        if self._settings.candidates == "sample":
            strategy = {"temperature": 1, "seed": torch.initial_seed() % 2**32}  # the trainer ties it to the batch
        else:
            strategy = {"beam_size": count}
        options = SearchOptions.model_validate({"n_best": count, "length_penalty": "none", **strategy})
        max_lengths = [self._translator.max_output_length(len(source)) for source in sources]
        with torch.no_grad(), torch.autocast(next(model.parameters()).device.type, enabled=False):
            n_best_lists = search(model, sources, max_lengths, options, self._banned_ids)
        candidates = []
        for hypotheses in n_best_lists:
            distinct = dict.fromkeys(tuple(hypothesis.ids) for hypothesis in hypotheses)
            candidates.append([list(ids) for ids in distinct])
        return candidates

    def log_probabilities(self, model: AutoregressiveNetwork, pairs: Sequence[IdPair]) -> Tensor:
        """Return each target's log-probability as the search would have it, but with a gradient, [pairs]."""
        batch = to_device(PairBatch.of(pairs), next(model.parameters()).device)
        logits = ForwardPass(model, batch).logits  # [tokens, vocabulary]
        is_banned = torch.zeros_like(logits, dtype=torch.bool)
        is_banned[:, self._banned_ids] = True
        is_banned[:, EOS] = batch.prefix.is_first  # the search never ends at once
        log_probs = model.output.forced(logits.masked_fill(is_banned, -torch.inf), batch.source, batch.prefix)
        label_log_probs = log_probs.gather(1, batch.labels[:, None]).squeeze(1)  # [tokens]
        return batch.prefix.layout.unpack(label_log_probs).sum(1)

    def costs(
        self, target: list[int], candidates: list[list[int]], language: int = 0, source: Sequence[int] = ()
    ) -> list[float]:
        """Return the cost of each candidate translation of `source`, whose reference is `target`."""
        reference = _without_end(target)
        outputs = [_without_end(ids) for ids in candidates]
        metric, tokenizer = self._metrics[language], self._translator.tokenizer
        if metric.costs_token_edits:
            return [float(Levenshtein.distance(output, reference)) for output in outputs]
        references = [tokenizer.decode(reference)]
        source_text = tokenizer.decode_source(source) if metric.needs_sources else ""
        return [metric.sentence_cost(ScoredSegment(tokenizer.decode(ids), references, source_text)) for ids in outputs]

    def _batch_costs(self, batch: PairBatch, pairs: Sequence[IdPair], candidates: list[list[list[int]]]) -> Tensor:
        """Return the costs of all candidates, [batch, candidates], padded with 0."""
        languages = batch.source.languages.tolist() if len(self._metrics) > 1 else [0] * len(pairs)
        rows = [
            torch.tensor(self.costs(target, group, language, source))
            for (source, target), group, language in zip(pairs, candidates, languages, strict=True)
        ]
        return pad_sequence(rows, batch_first=True)


def expected_costs(log_probs: Tensor, costs: Tensor, sharpness: float) -> Tensor:
    """Return each sentence's expected cost, from [sentences, candidates]. Padding has a log-probability of -inf."""
    return ((sharpness * log_probs).softmax(1) * costs).sum(1)


@contextmanager
def evaluation_mode(model: nn.Module) -> Iterator[None]:
    """Turn the model's dropout off for the length of the block."""
    was_training = model.training
    try:
        model.eval()
        yield
    finally:
        model.train(was_training)


def _without_end(ids: list[int]) -> list[int]:
    return [token for token in ids if token != EOS]
