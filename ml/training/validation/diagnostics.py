"""How sparse a model's outputs and attention are, and how far its confidence can be trusted (Peters and Martins, 2021).

Everything is summed over real positions, EOS included, so neither batches nor padding change a figure.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor

from tolmach.ml.data.batches.pairs import PairBatch
from tolmach.ml.data.tokenizers.special_ids import EOS
from tolmach.ml.data.tokenizers.tokenizer import IdPair
from tolmach.ml.nn.network import TranslationNetwork
from tolmach.ml.training.micro_batches import to_device
from tolmach.ml.training.objectives.terms import ForwardPass

Sums = dict[str, float]

_BINS = 10  # of confidence, equally wide
# What each sum is divided by. All others are of the reference's tokens.
_COUNTS = dict.fromkeys(["empty_possible", "empty_probability", "empty_better"], "sentences") | {
    "greedy_support": "greedy_tokens"
}


@dataclass(frozen=True)
class Diagnostics:
    model: TranslationNetwork
    beam_size: int
    field_names: Sequence[str]

    def of_references(self, batch: PairBatch) -> Sums:
        log_probs = self._log_probs(batch)
        confidence, guesses = log_probs.exp().max(1)
        gaps = (guesses == batch.labels).double() - confidence
        bins = gaps.new_zeros(_BINS).index_add_(0, (confidence * _BINS).long().clamp(max=_BINS - 1), gaps)
        kept = log_probs.topk(min(self.beam_size, log_probs.size(1))).values.exp().sum(1)
        empty = _of_empty(log_probs, batch)
        return {
            "tokens": len(batch.labels),
            "sentences": len(empty),
            "support": float(log_probs.isfinite().sum()),
            "pruned_mass": float((1 - kept).clamp(min=0).sum()),
            "empty_possible": float(empty.isfinite().sum()),
            "empty_probability": float(empty.exp().sum()),
            **{f"bin {n}": gap for n, gap in enumerate(bins.tolist())},
        }

    def of_attention(self, batch: PairBatch) -> Sums:
        """The mean of all layers and heads."""
        seen = (self.model.cross_attention(batch.source, batch.prefix) > 0).float().mean((0, 2))
        by_position = (seen * ~batch.prefix.padding[:, :, None]).sum(1)  # [batch, source]
        names = ["attention_support", *(f"attention_support_{name}" for name in self.field_names)]
        return {name: float(by_position[batch.source.field_numbers == n].sum()) for n, name in enumerate(names)}

    def of_outputs(self, greedy: Sequence[IdPair], of_beam: Sequence[IdPair]) -> Sums:
        """Each is a source with what that search has found for it."""
        device = next(self.model.parameters()).device
        path, best = (to_device(PairBatch.of(pairs), device) for pairs in (greedy, of_beam))
        log_probs = self._log_probs(best)
        totals = best.prefix.layout.unpack(log_probs.gather(1, best.labels[:, None]).squeeze(1)).sum(1)
        return {
            "greedy_tokens": len(path.labels),
            "greedy_support": float(self._log_probs(path).isfinite().sum()),
            "empty_better": float((_of_empty(log_probs, best) > totals).sum()),
        }

    @torch.no_grad()
    def _log_probs(self, batch: PairBatch) -> Tensor:
        return self.model.output.forced(ForwardPass(self.model, batch).logits, batch.source, batch.prefix)


def means(batches: Sequence[Sums]) -> dict[str, float]:
    sums = cast(Sums, Counter())
    for batch in batches:
        for name, value in batch.items():
            sums[name] += value
    if not sums:
        return {}
    error = sum(abs(sums.pop(f"bin {n}")) for n in range(_BINS))
    counts = {name: sums.pop(name, 0) for name in ("tokens", "sentences", "greedy_tokens")}
    sums["calibration_error"] = error
    return {name: value / counts[_COUNTS.get(name, "tokens")] for name, value in sums.items()}


def _of_empty(log_probs: Tensor, batch: PairBatch) -> Tensor:
    """[batch], the log-probability of ending at once."""
    return log_probs[batch.prefix.is_first, EOS]
