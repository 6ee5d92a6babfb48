"""Label-smoothed cross-entropy, fused with the output projection."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from tolmach.ml.data.tokenizers.special_ids import PAD
from tolmach.ml.nn.products import product, product_dtype, rounded_up, summed_outer_products, uses_onednn

CHUNK_ROWS = 512


def projected_cross_entropy(
    states: Tensor, weight: Tensor, labels: Tensor, smoothing: float, shares: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """Three sums of the loss of the logits `states @ weight.T`: smoothed, with each row weighted by its share;
    smoothed; and plain. Only the first has a gradient.

    The target puts `1 - smoothing` on the label and spreads the rest evenly over all ids but PAD.
    """
    shares = states.new_ones(len(states)) if shares is None else shares
    if (dtype := product_dtype(weight)) == torch.float16:
        # The fused form takes the gradient before the loss scale is known, and fp16 would round most of it to 0.
        logits = (states @ weight.T).to(weight.dtype)
        losses, nll = _losses(logits.logsumexp(1), *_parts(logits, labels), smoothing)
        return (losses * shares).sum(), losses.detach().sum(), nll.detach().sum()
    fused: Callable[..., tuple[Tensor, Tensor, Tensor]] = _ProjectedCrossEntropy.apply
    return fused(states.to(dtype), weight, labels, shares, smoothing, torch.is_grad_enabled())


def _parts(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """The label's logit, and the mean of all but PAD's. Each is [rows]."""
    return logits.gather(1, labels[:, None]).squeeze(1), (logits.sum(1) - logits[:, PAD]) / (logits.size(1) - 1)


def _losses(log_sums: Tensor, of_labels: Tensor, means: Tensor, smoothing: float) -> tuple[Tensor, Tensor]:
    """Smoothed and plain, each [rows]."""
    nll = log_sums - of_labels
    return (1 - smoothing) * nll + smoothing * (log_sums - means), nll


class _ProjectedCrossEntropy(torch.autograd.Function):
    """The logits, [tokens, vocabulary], are by far the largest tensor of an update. This makes a chunk of
    them at a time, and takes its loss and its gradient (probabilities minus target) before the next.

    The large tensors have the precision of the states; the losses and the weight's gradient have that of the weight.
    """

    @staticmethod
    def forward(
        ctx: Any, states: Tensor, weight: Tensor, labels: Tensor, shares: Tensor, smoothing: float, with_gradient: bool
    ) -> tuple[Tensor, Tensor, Tensor]:
        floor = smoothing / (len(weight) - 1)  # what the target gives every id but PAD
        projection, count = weight.to(states.dtype), len(states)
        if uses_onednn(states, states.dtype):
            states, labels, shares = (rounded_up(rows, rows.dtype) for rows in (states, labels, shares))
        losses, nll = weight.new_empty(2, len(states))
        states_gradient = torch.empty_like(states)
        weight_gradient = torch.zeros_like(weight) if with_gradient and weight.requires_grad else None
        for start in range(0, len(states), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            logits = product(states[rows], projection.T)  # [rows, vocabulary]
            largest, parts = logits.amax(1), _parts(logits, labels[rows])
            probabilities = torch.softmax(logits, 1, out=logits)
            # The largest probability never underflows, so this spares a second pass of exponentials.
            log_sums = largest - probabilities.amax(1).to(weight.dtype).log()
            losses[rows], nll[rows] = _losses(log_sums, *parts, smoothing)
            if not with_gradient:
                continue
            gradient = probabilities.sub_(floor)
            gradient[:, PAD] += floor
            # Not by `scatter_`, which on a CPU would copy all of a bfloat16 tensor twice.
            gradient[torch.arange(len(gradient), device=gradient.device), labels[rows]] -= 1 - smoothing
            share = shares[rows, None].to(states.dtype)  # [rows, 1]
            torch.mul(product(gradient, projection), share, out=states_gradient[rows])
            if weight_gradient is not None:
                weight_gradient += summed_outer_products(gradient, states[rows] * share)
        ctx.save_for_backward(states_gradient[:count], weight_gradient)
        unweighted = losses[:count].sum(), nll[:count].sum()
        ctx.mark_non_differentiable(*unweighted)
        return (losses * shares).sum(), *unweighted

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        states_gradient, weight_gradient = ctx.saved_tensors
        if weight_gradient is not None:  # or the weight is frozen
            weight_gradient.mul_(upstream[0])
        return states_gradient * upstream[0], weight_gradient, None, None, None, None
