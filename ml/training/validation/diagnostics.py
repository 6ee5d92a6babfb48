"""How sparse a model's outputs and attention are, and how far its confidence can be trusted (Peters and Martins, 2021).

Everything is summed over real positions, EOS included, so neither batches nor padding change a figure.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from tolmach.ml.data.batches.pairs import PairBatch
from tolmach.ml.data.tokenizers.special_ids import EOS
from tolmach.ml.data.tokenizers.tokenizer import IdPair
from tolmach.ml.nn.network import AutoregressiveNetwork
from tolmach.ml.training.micro_batches import to_device
from tolmach.ml.training.objectives.terms import ForwardPass

DiagnosticSums = dict[str, float]  # over one batch, with the counts to divide them by

_CONFIDENCE_BINS = 10  # equally wide, for the calibration error
_COUNTS = ("tokens", "sentences", "greedy_tokens")
# The count that each sum is divided by, where that is not "tokens", the reference's.
_DIVISORS = {
    "empty_possible": "sentences",
    "empty_probability": "sentences",
    "empty_better": "sentences",
    "greedy_support": "greedy_tokens",
}


@dataclass(frozen=True)
class Diagnostics:
    """Measures a model batch by batch. A support is the number of tokens or positions with any probability."""

    model: AutoregressiveNetwork
    beam_size: int
    field_names: Sequence[str]  # of the source's further fields

    def measure_references(self, batch: PairBatch) -> DiagnosticSums:
        """Sum the support, the mass outside the beam, the empty output's chances and calibration, along references."""
        log_probs = self._log_probs(batch)
        confidences, predictions = log_probs.exp().max(1)
        gaps = (predictions == batch.labels).double() - confidences  # [tokens], accuracy minus confidence
        bins = (confidences * _CONFIDENCE_BINS).long().clamp(max=_CONFIDENCE_BINS - 1)
        gaps_by_bin = gaps.new_zeros(_CONFIDENCE_BINS).index_add_(0, bins, gaps)
        mass_in_beam = log_probs.topk(min(self.beam_size, log_probs.size(1))).values.exp().sum(1)
        empty_log_probs = _empty_output_log_probs(log_probs, batch)
        return {
            "tokens": len(batch.labels),
            "sentences": len(empty_log_probs),
            "support": float(log_probs.isfinite().sum()),
            "pruned_mass": float((1 - mass_in_beam).clamp(min=0).sum()),
            "empty_possible": float(empty_log_probs.isfinite().sum()),
            "empty_probability": float(empty_log_probs.exp().sum()),
            **{f"bin {n}": gap for n, gap in enumerate(gaps_by_bin.tolist())},
        }

    def measure_attention(self, batch: PairBatch) -> DiagnosticSums:
        """Sum the support of the cross-attention in each field of the source, as the mean of all layers and heads."""
        attention = self.model.cross_attention(batch.source, batch.prefix)  # [layers, batch, heads, target, source]
        attended = (attention > 0).float().mean((0, 2))  # [batch, target, source]
        by_position = (attended * ~batch.prefix.padding[:, :, None]).sum(1)  # [batch, source]
        names = ["attention_support", *(f"attention_support_{name}" for name in self.field_names)]
        return {name: float(by_position[batch.source.field_numbers == n].sum()) for n, name in enumerate(names)}

    def measure_outputs(self, greedy: Sequence[IdPair], beam: Sequence[IdPair]) -> DiagnosticSums:
        """Sum the support along the greedy outputs, and count the beam's outputs that the empty one would beat.

        Both arguments pair each source with what that search has found for it.
        """
        device = next(self.model.parameters()).device
        greedy_batch = to_device(PairBatch.of(greedy), device)
        beam_batch = to_device(PairBatch.of(beam), device)
        log_probs = self._log_probs(beam_batch)
        label_log_probs = log_probs.gather(1, beam_batch.labels[:, None]).squeeze(1)  # [tokens]
        output_log_probs = beam_batch.prefix.layout.unpack(label_log_probs).sum(1)  # [batch]
        return {
            "greedy_tokens": len(greedy_batch.labels),
            "greedy_support": float(self._log_probs(greedy_batch).isfinite().sum()),
            "empty_better": float((_empty_output_log_probs(log_probs, beam_batch) > output_log_probs).sum()),
        }

    @torch.no_grad()
    def _log_probs(self, batch: PairBatch) -> Tensor:
        """Return the log-probabilities that decoding would have along the targets, [tokens, vocabulary]."""
        return self.model.output.forced(ForwardPass(self.model, batch).logits, batch.source, batch.prefix)


def diagnostic_means(batches: Sequence[DiagnosticSums]) -> dict[str, float]:
    """Add up the sums of all batches, and return each figure as a mean per token or per sentence."""
    totals: DiagnosticSums = defaultdict(float)
    for sums in batches:
        for name, value in sums.items():
            totals[name] += value
    if not totals:
        return {}
    totals["calibration_error"] = sum(abs(totals.pop(f"bin {n}")) for n in range(_CONFIDENCE_BINS))
    counts = {name: totals.pop(name, 0) for name in _COUNTS}
    return {name: total / counts[_DIVISORS.get(name, "tokens")] for name, total in totals.items()}


def _empty_output_log_probs(log_probs: Tensor, batch: PairBatch) -> Tensor:
    """Return each sentence's log-probability of ending at once, [batch]."""
    return log_probs[batch.prefix.is_first, EOS]
