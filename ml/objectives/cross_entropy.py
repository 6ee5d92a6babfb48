"""Label-smoothed cross-entropy, fused with the output projection."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from tolmach.ml.models.network import TranslationNetwork
from tolmach.ml.objectives.objective import Loss
from tolmach.ml.text.symbols import PAD
from tolmach.ml.training.batches import PairBatch

CHUNK_ROWS = 512


@dataclass(frozen=True)
class CrossEntropy:
    model: TranslationNetwork
    smoothing: float
    sentence_means: bool = False  # whether a token weighs 1 / the length of its sentence

    terms = ("loss", "nll")

    def __call__(self, batch: PairBatch) -> Loss:
        states, shares = self.model(batch.source, batch.prefix), None
        if self.sentence_means:
            real = (~batch.prefix.padding).to(states.dtype)  # [batch, target]
            shares = batch.prefix.layout.pack(real / real.sum(1, keepdim=True))  # [target tokens]
        weight = self.model.projection()
        total, loss, nll = projected_cross_entropy(states, weight, batch.labels, self.smoothing, shares)
        return Loss(total, len(batch.labels), len(batch.source.ids), {"loss": loss, "nll": nll})


def projected_cross_entropy(
    states: Tensor, weight: Tensor, labels: Tensor, smoothing: float, shares: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """Three sums of the loss of the logits `states @ weight.T`: smoothed, with each row weighted by its share;
    smoothed; and plain. Only the first has a gradient.

    The target puts `1 - smoothing` on the label and spreads the rest evenly over all ids but PAD.
    """
    shares = states.new_ones(len(states)) if shares is None else shares
    kind = states.device.type
    autocast = torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind)
    dtype = torch.get_autocast_dtype(kind) if autocast else weight.dtype  # of the products
    if dtype == torch.float16:
        # The fused form takes the gradient before the loss scale is known, and fp16 would round most of it to 0.
        losses, nll = _losses((states @ weight.T).log_softmax(1, dtype=weight.dtype), labels, smoothing)
        return (losses * shares).sum(), losses.detach().sum(), nll.detach().sum()
    fused: Callable[..., tuple[Tensor, Tensor, Tensor]] = _ProjectedCrossEntropy.apply
    return fused(states.to(dtype), weight, labels, shares, smoothing, torch.is_grad_enabled())


def _losses(log_probs: Tensor, labels: Tensor, smoothing: float) -> tuple[Tensor, Tensor]:
    """Smoothed and plain, each [rows]."""
    nll = -log_probs.gather(1, labels[:, None]).squeeze(1)
    spread = (log_probs[:, PAD] - log_probs.sum(1)) / (log_probs.size(1) - 1)
    return (1 - smoothing) * nll + smoothing * spread, nll


class _ProjectedCrossEntropy(torch.autograd.Function):
    """The logits, [tokens, vocabulary], are by far the largest tensor of an update. This makes a chunk of
    them at a time, and takes its loss and its gradient (probabilities minus target) before the next.

    Products have the precision of the states; the softmax and all sums have that of the weight.
    """

    @staticmethod
    def forward(
        ctx: Any, states: Tensor, weight: Tensor, labels: Tensor, shares: Tensor, smoothing: float, with_gradient: bool
    ) -> tuple[Tensor, Tensor, Tensor]:
        floor = smoothing / (len(weight) - 1)  # what the target gives every id but PAD
        projection = weight.to(states.dtype)
        losses, nll = weight.new_empty(2, len(states))
        states_gradient = torch.empty_like(states)
        weight_gradient = torch.empty_like(weight) if with_gradient and weight.requires_grad else None
        for start in range(0, len(states), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            log_probs = (states[rows] @ projection.T).to(weight.dtype)  # [rows, vocabulary]
            torch.log_softmax(log_probs, 1, out=log_probs)
            losses[rows], nll[rows] = _losses(log_probs, labels[rows], smoothing)
            if not with_gradient:
                continue
            gradient = log_probs.exp_().sub_(floor)
            gradient[:, PAD] += floor
            gold, share = labels[rows, None], shares[rows, None].to(states.dtype)  # [rows, 1]
            gradient = gradient.scatter_add_(1, gold, gradient.new_full(gold.shape, smoothing - 1)).to(states.dtype)
            torch.mm(gradient, projection, out=states_gradient[rows]).mul_(share)
            if weight_gradient is not None:
                _add_product(weight_gradient, gradient.T, states[rows] * share, first=start == 0)
        ctx.save_for_backward(states_gradient, weight_gradient)
        unweighted = losses.sum(), nll.sum()
        ctx.mark_non_differentiable(*unweighted)
        return (losses * shares).sum(), *unweighted

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        states_gradient, weight_gradient = ctx.saved_tensors
        if weight_gradient is not None:  # or the weight is frozen
            weight_gradient.mul_(upstream[0])
        return states_gradient * upstream[0], weight_gradient, None, None, None, None


def _add_product(total: Tensor, left: Tensor, right: Tensor, first: bool) -> None:
    if left.dtype == total.dtype:
        total.addmm_(left, right, beta=0 if first else 1)
    else:
        (total.copy_ if first else total.add_)(left @ right)
