"""Label-smoothed cross-entropy, fused with the output projection."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from tolmach.ml.models.transformer import Transformer
from tolmach.ml.objectives.objective import Loss
from tolmach.ml.text.symbols import PAD
from tolmach.ml.training.batches import PairBatch

CHUNK_ROWS = 512


@dataclass(frozen=True)
class CrossEntropy:
    model: Transformer
    smoothing: float

    def __call__(self, batch: PairBatch) -> Loss:
        states = self.model(batch.source, batch.prefix)
        total, nll = projected_cross_entropy(states, self.model.output_embedding.weight, batch.labels, self.smoothing)
        return Loss(total, len(batch.labels), {"nll": nll})


def projected_cross_entropy(states: Tensor, weight: Tensor, labels: Tensor, smoothing: float) -> tuple[Tensor, Tensor]:
    """The summed loss of the logits `states @ weight.T`, smoothed, and plain (the latter has no gradient).

    The target puts `1 - smoothing` on the label and spreads the rest evenly over all ids but PAD.
    """
    fused: Callable[..., tuple[Tensor, Tensor]] = _ProjectedCrossEntropy.apply
    return fused(states, weight, labels, smoothing, torch.is_grad_enabled())


class _ProjectedCrossEntropy(torch.autograd.Function):
    """The logits, [tokens, vocabulary], are by far the largest tensor of an update. This makes a chunk of
    them at a time, and takes its loss and its gradient (probabilities minus target) before the next.
    """

    @staticmethod
    def forward(
        ctx: Any, states: Tensor, weight: Tensor, labels: Tensor, smoothing: float, with_gradient: bool
    ) -> tuple[Tensor, Tensor]:
        floor = smoothing / (len(weight) - 1)  # what the target gives every id but PAD
        nll, spread = states.new_zeros(()), states.new_zeros(())
        states_gradient = torch.empty_like(states)
        weight_gradient = torch.empty_like(weight) if with_gradient else None
        for start in range(0, len(states), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            gold = labels[rows, None]  # [rows, 1]
            log_probs = states[rows] @ weight.T  # [rows, vocabulary]
            torch.log_softmax(log_probs, 1, out=log_probs)
            nll -= log_probs.gather(1, gold).sum()
            spread -= log_probs.sum() - log_probs[:, PAD].sum()
            if weight_gradient is not None:
                gradient = log_probs.exp_().sub_(floor)
                gradient[:, PAD] += floor
                gradient.scatter_add_(1, gold, gradient.new_full(gold.shape, smoothing - 1))
                torch.mm(gradient, weight, out=states_gradient[rows])
                weight_gradient.addmm_(gradient.T, states[rows], beta=1 if start else 0)
        ctx.save_for_backward(states_gradient, weight_gradient)
        ctx.mark_non_differentiable(nll)
        return (1 - smoothing) * nll + floor * spread, nll

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        states_gradient, weight_gradient = ctx.saved_tensors
        return states_gradient * upstream[0], weight_gradient.mul_(upstream[0]), None, None, None
