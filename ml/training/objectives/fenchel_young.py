"""Fenchel-Young losses (Blondel et al., 2020): cross-entropy at an alpha of 1, and above that the entmax losses.

For a target q, the loss is `conjugate(z) - q . z - entropy(q)`, and its gradient is p - q. The `entmax` package has
it only for a q that is one token.
"""

import torch
from torch import Tensor

from tolmach.ml.nn.mapping import probabilities


def entropy(shares: Tensor, alpha: float) -> Tensor:
    """Of each row: Shannon's at an alpha of 1, and otherwise Tsallis's."""
    if alpha == 1:
        return -torch.xlogy(shares, shares).sum(-1)
    return (1 - shares.pow(alpha).sum(-1)) / (alpha * (alpha - 1))


def conjugate(logits: Tensor, alpha: float, barred: Tensor | None = None) -> Tensor:
    """[rows], the largest `p . z + entropy(p)`. Its gradient is the p that reaches it, which is the mapping's."""
    allowed = logits if barred is None else logits.masked_fill(barred, -torch.inf)
    if alpha == 1:
        return allowed.logsumexp(-1)
    best = probabilities(allowed.detach(), alpha)
    return (best * logits).sum(-1) + entropy(best, alpha)


def loss_on_labels(logits: Tensor, labels: Tensor, alpha: float, barred: Tensor | None = None) -> Tensor:
    return conjugate(logits, alpha, barred) - logits.gather(1, labels[:, None]).squeeze(1)


def loss_on_distribution(logits: Tensor, shares: Tensor, alpha: float, barred: Tensor | None = None) -> Tensor:
    """At an alpha of 1 this is KL(shares || softmax). Unlike KL, it stays finite for a sparse mapping."""
    return conjugate(logits, alpha, barred) - (shares * logits).sum(-1) - entropy(shares, alpha)
