"""Fenchel-Young losses (Blondel et al., 2020): cross-entropy at an alpha of 1, and above that the entmax losses.

For logits z and a target distribution q, the loss is `conjugate(z) - q . z - entropy(q)`. Its gradient is p - q, where
p is the model's distribution. The `entmax` package has this loss only for a q that is a single token.

Logits and distributions are [rows, classes], and each function returns [rows]. `banned_mask` is True for the classes
that a row must give no probability.
"""

import torch
from torch import Tensor

from tolmach.ml.nn.mapping import probabilities


def loss_on_labels(logits: Tensor, labels: Tensor, alpha: float, banned_mask: Tensor | None = None) -> Tensor:
    """Return each row's loss for its label, with no probability for the classes in `banned_mask`.

    At an alpha of 1, that is the label's negative log-likelihood.
    """
    return conjugate(logits, alpha, banned_mask) - logits.gather(1, labels[:, None]).squeeze(1)


def loss_on_distribution(logits: Tensor, target: Tensor, alpha: float, banned_mask: Tensor | None = None) -> Tensor:
    """Return each row's loss for a target distribution.

    At an alpha of 1 that is KL(target || softmax). Unlike KL, it stays finite for a sparse model.
    """
    return conjugate(logits, alpha, banned_mask) - (target * logits).sum(-1) - entropy(target, alpha)


def entropy(distributions: Tensor, alpha: float) -> Tensor:
    """Return each row's entropy: Shannon's at an alpha of 1, and otherwise Tsallis's."""
    if alpha == 1:
        return -torch.xlogy(distributions, distributions).sum(-1)
    return (1 - distributions.pow(alpha).sum(-1)) / (alpha * (alpha - 1))


def conjugate(logits: Tensor, alpha: float, banned_mask: Tensor | None = None) -> Tensor:
    """Return the largest `p . z + entropy(p)` over all distributions p. At an alpha of 1, that is log-sum-exp.

    The p that reaches it is the model's distribution, and is also its gradient.
    """
    allowed_logits = logits if banned_mask is None else logits.masked_fill(banned_mask, -torch.inf)
    if alpha == 1:
        return allowed_logits.logsumexp(-1)
    distributions = probabilities(allowed_logits.detach(), alpha)
    return (distributions * logits).sum(-1) + entropy(distributions, alpha)
