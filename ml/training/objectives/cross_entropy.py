"""Label-smoothed cross-entropy, fused with the output projection.

The logits, [tokens, vocabulary], are by far the largest tensor of an update. The fused form makes a chunk of them at a
time, and takes the chunk's loss and its gradient before it goes on to the next.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from tolmach.ml.data.tokenizers.special_ids import PAD
from tolmach.ml.nn.products import pad_rows, product, product_dtype, summed_outer_products, uses_onednn

CHUNK_ROWS = 512


def projected_cross_entropy(
    states: Tensor, weight: Tensor, labels: Tensor, smoothing: float, token_weights: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the cross-entropy of the logits `states @ weight.T`, summed over the tokens in three ways.

    The first sum is smoothed and weighted by `token_weights`, and is the only one with a gradient. The second is
    smoothed and unweighted, and the third is the plain negative log-likelihood. Smoothing puts `1 - smoothing` on the
    label and spreads the rest evenly over all ids but PAD. `states` is [tokens, width], `weight` [vocabulary, width].
    """
    if token_weights is None:
        token_weights = states.new_ones(len(states))
    dtype = product_dtype(weight)
    if dtype == torch.float16:
        # The fused form takes the gradient before the loss scale is known, and fp16 would round most of it to 0.
        logits = (states @ weight.T).to(weight.dtype)
        losses, nll = _token_losses(logits.logsumexp(1), *_label_and_mean_logits(logits, labels), smoothing)
        return (losses * token_weights).sum(), losses.detach().sum(), nll.detach().sum()
    fused: Callable[..., tuple[Tensor, Tensor, Tensor]] = _ProjectedCrossEntropy.apply
    return fused(states.to(dtype), weight, labels, token_weights, smoothing, torch.is_grad_enabled())


def _label_and_mean_logits(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Return each row's logit of its label, and the mean of all its logits but PAD's."""
    label_logits = logits.gather(1, labels[:, None]).squeeze(1)
    return label_logits, (logits.sum(1) - logits[:, PAD]) / (logits.size(1) - 1)


def _token_losses(
    log_sum_exps: Tensor, label_logits: Tensor, mean_logits: Tensor, smoothing: float
) -> tuple[Tensor, Tensor]:
    """Return each row's smoothed loss and its negative log-likelihood."""
    nll = log_sum_exps - label_logits
    return (1 - smoothing) * nll + smoothing * (log_sum_exps - mean_logits), nll


class _ProjectedCrossEntropy(torch.autograd.Function):
    """Computes the gradients in the forward pass, so that the backward pass has only to scale them.

    The large tensors have the precision of the states. The losses and the weight's gradient have that of the weight.
    """

    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        weight: Tensor,
        labels: Tensor,
        token_weights: Tensor,
        smoothing: float,
        with_gradient: bool,
    ) -> tuple[Tensor, Tensor, Tensor]:
        num_tokens = len(states)
        smoothing_per_id = smoothing / (len(weight) - 1)  # what the target gives every id but PAD
        projection = weight.to(states.dtype)
        if uses_onednn(states, states.dtype):  # the added rows have a weight of 0
            states, labels, token_weights = (pad_rows(rows, rows.dtype) for rows in (states, labels, token_weights))
        losses, nll = weight.new_empty(2, len(states))
        states_gradient = torch.empty_like(states)
        weight_gradient = torch.zeros_like(weight) if with_gradient and weight.requires_grad else None
        for start in range(0, len(states), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            logits = product(states[rows], projection.T)  # [rows, vocabulary]
            max_logits = logits.amax(1)
            label_logits, mean_logits = _label_and_mean_logits(logits, labels[rows])
            probabilities = torch.softmax(logits, 1, out=logits)
            # The largest probability never underflows, so this spares a second pass of exponentials.
            log_sum_exps = max_logits - probabilities.amax(1).to(weight.dtype).log()
            losses[rows], nll[rows] = _token_losses(log_sum_exps, label_logits, mean_logits, smoothing)
            if not with_gradient:
                continue
            # The logits' gradient is the probabilities minus the smoothed target.
            gradient = probabilities.sub_(smoothing_per_id)
            gradient[:, PAD] += smoothing_per_id
            # Not by `scatter_`, which on a CPU would copy all of a bfloat16 tensor twice.
            gradient[torch.arange(len(gradient), device=gradient.device), labels[rows]] -= 1 - smoothing
            row_weights = token_weights[rows, None].to(states.dtype)  # [rows, 1]
            torch.mul(product(gradient, projection), row_weights, out=states_gradient[rows])
            if weight_gradient is not None:
                weight_gradient += summed_outer_products(gradient, states[rows] * row_weights)
        ctx.save_for_backward(states_gradient[:num_tokens], weight_gradient)
        unweighted_sums = losses[:num_tokens].sum(), nll[:num_tokens].sum()
        ctx.mark_non_differentiable(*unweighted_sums)
        return (losses * token_weights).sum(), *unweighted_sums

    @staticmethod
    def backward(ctx: Any, *output_gradients: Tensor) -> tuple[Tensor | None, ...]:
        scale = output_gradients[0]
        states_gradient, weight_gradient = ctx.saved_tensors
        if weight_gradient is not None:  # a frozen weight has none
            weight_gradient.mul_(scale)
        return states_gradient * scale, weight_gradient, None, None, None, None
