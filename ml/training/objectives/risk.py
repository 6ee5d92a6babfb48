"""Minimum risk training (Shen et al., 2016): the expected cost of the model's own translations."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from random import Random

import torch
from rapidfuzz.distance import Levenshtein
from torch import Tensor

from tolmach.ml.data.batches.pairs import PairBatch
from tolmach.ml.data.tokenizers.special_ids import EOS
from tolmach.ml.data.tokenizers.tokenizer import IdPair
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.inference.search import search
from tolmach.ml.inference.translator import Translator
from tolmach.ml.metrics.metric import BleuTokenizer, ScoredSegment
from tolmach.ml.metrics.table import get_metric
from tolmach.ml.nn.network import TranslationNetwork
from tolmach.ml.training.micro_batches import to_device
from tolmach.ml.training.objectives.settings import RiskSettings
from tolmach.ml.training.objectives.terms import ForwardPass, LossTerm, TermValue


def expected_costs(log_probs: Tensor, costs: Tensor, sharpness: float) -> Tensor:
    """[sentences], from [sentences, candidates]. A place whose log-probability is -inf holds no candidate."""
    return ((sharpness * log_probs).softmax(1) * costs).sum(1)


class Risk(LossTerm):
    name = "risk"

    def __init__(
        self, settings: RiskSettings, translator: Translator, bleu_tokenizers: Sequence[BleuTokenizer], seed: int
    ) -> None:
        """Of the translator it takes the tokenizer and the length bound. `bleu_tokenizers` are by language."""
        self._settings, self._translator, self._seed = settings, translator, seed
        self._metrics = [get_metric(settings.cost, bleu_tokenizer) for bleu_tokenizer in bleu_tokenizers]
        tokenizer = translator.tokenizer
        self._banned = [token for token in tokenizer.banned_ids if token not in tokenizer.placeholder_ids]
        self._on = True  # until the first update, so that the trial of the largest batch includes it

    def begin(self, update: int) -> None:
        match self._settings.schedule:
            case "warmup":
                self._on = update > (self._settings.warmup_updates or 0)
            case "mix":
                self._on = Random(f"{self._seed} {update}").random() < self._settings.probability

    @property
    def weight(self) -> float:
        return self._settings.weight if self._on else 0

    @property
    def likelihood_factor(self) -> float:
        return 0 if self._on and self._settings.schedule != "mtl" else 1

    def __call__(self, forward: ForwardPass) -> TermValue:
        pairs, model = forward.batch.pairs(), forward.model
        with _without_dropout(model):  # it is the model as it is served whose risk counts
            candidates = self.candidates(model, [source for source, _ in pairs])
            if not all(candidates):  # the weights have overflowed, and the loss must tell the trainer so
                return TermValue(failed := forward.logits.sum() * torch.nan, failed.detach())
            flat = [(source, own) for (source, _), found in zip(pairs, candidates, strict=True) for own in found]
            totals = self.log_probabilities(model, flat)
        sizes, pad = list(map(len, candidates)), torch.nn.utils.rnn.pad_sequence
        log_probs = pad(list(totals.split(sizes)), batch_first=True, padding_value=-torch.inf)
        languages = forward.batch.source.languages.tolist() if len(self._metrics) > 1 else [0] * len(pairs)
        sources, targets = zip(*pairs, strict=True)
        rows = zip(targets, candidates, languages, sources, strict=True)
        costs = pad([torch.tensor(self.costs(*row)) for row in rows], batch_first=True)
        # Rounding may take a sparse candidate's last bit of probability.
        alive = log_probs.isfinite().any(1) | log_probs.isnan().any(1)
        risk = expected_costs(log_probs[alive], costs.to(log_probs)[alive], self._settings.sharpness).sum()
        return TermValue(risk, risk.detach())

    def candidates(self, model: TranslationNetwork, sources: list[list[int]]) -> list[list[list[int]]]:
        """For each source, without repeats."""
        count, seed = self._settings.num_candidates, torch.initial_seed() % 2**32  # the trainer ties it to the batch
        how = {"temperature": 1, "seed": seed} if self._settings.candidates == "sample" else {"beam_size": count}
        options = SearchOptions.model_validate({"n_best": count, "length_penalty": "none", **how})
        bounds = [self._translator.max_output_length(len(source)) for source in sources]
        with torch.no_grad(), torch.autocast(next(model.parameters()).device.type, enabled=False):
            found = search(model, sources, bounds, options, self._banned)
        return [[list(ids) for ids in dict.fromkeys(tuple(own.ids) for own in some)] for some in found]

    def log_probabilities(self, model: TranslationNetwork, pairs: Sequence[IdPair]) -> Tensor:
        """[pairs], as the search has them, but with a gradient."""
        forward = ForwardPass(model, batch := to_device(PairBatch.of(pairs), next(model.parameters()).device))
        banned = torch.zeros_like(forward.logits, dtype=torch.bool)
        banned[:, self._banned] = True
        banned[:, EOS] = batch.prefix.is_first
        log_probs = model.output.forced(forward.logits.masked_fill(banned, -torch.inf), batch.source, batch.prefix)
        return batch.prefix.layout.unpack(log_probs.gather(1, batch.labels[:, None]).squeeze(1)).sum(1)

    def costs(
        self, target: list[int], candidates: list[list[int]], language: int = 0, source: Sequence[int] = ()
    ) -> list[float]:
        """Return the cost of each candidate translation of `source`, whose reference is `target`."""
        reference, *outputs = ([token for token in ids if token != EOS] for ids in (target, *candidates))
        metric, tokenizer = self._metrics[language], self._translator.tokenizer
        if metric.costs_token_edits:
            return [float(Levenshtein.distance(output, reference)) for output in outputs]
        references = [tokenizer.decode(reference)]
        source_text = tokenizer.decode_source(source) if metric.needs_sources else ""
        return [metric.sentence_cost(ScoredSegment(tokenizer.decode(ids), references, source_text)) for ids in outputs]


@contextmanager
def _without_dropout(model: TranslationNetwork) -> Iterator[None]:
    training = model.training
    try:
        model.eval()
        yield
    finally:
        model.train(training)
