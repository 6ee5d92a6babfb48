"""The mappings from scores to probabilities.

At an alpha of 1 the mapping is softmax. Above that it is entmax (Peters et al., 2019), which gives most entries a
probability of exactly 0. At 2 it is sparsemax.
"""

import torch
from torch import Tensor

_FLOAT32_BISECTIONS = 30


def probabilities(scores: Tensor, alpha: float) -> Tensor:
    """Return softmax or entmax over the last axis, in at least float32.

    A score of -inf gets 0. As under softmax, a row that has overflowed comes out all NaN.
    """
    scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
    if alpha == 1:
        return scores.softmax(-1)
    rows = scores.reshape(-1, scores.size(-1))
    has_overflowed = ~rows.detach().amax(1, keepdim=True).isfinite()  # the library would index out of range
    with torch.autocast(scores.device.type, enabled=False):
        mapped = _entmax(rows.masked_fill(has_overflowed, 0), alpha)
    return (mapped + torch.where(has_overflowed, torch.nan, 0)).view(scores.shape)


def log_probabilities(scores: Tensor, alpha: float) -> Tensor:
    """Return the logarithm of `probabilities`. Where that is -inf, no gradient flows back."""
    if alpha == 1:
        return scores.log_softmax(-1, dtype=torch.promote_types(scores.dtype, torch.float32))
    mapped = probabilities(scores, alpha)
    return mapped.where(mapped != 0, 1).log().masked_fill(mapped == 0, -torch.inf)


def _entmax(rows: Tensor, alpha: float) -> Tensor:
    """Return entmax of each row: exactly for an alpha of 1.5 or 2, and otherwise by bisection."""
    import entmax  # here, because the usual network needs only torch

    mapped: Tensor
    if alpha in (1.5, 2):
        # Only the best scores are sorted. The library doubles their number for the rows whose support fills it.
        num_sorted = 512 if rows.size(-1) > 2048 else 32
        exact_mapping = entmax.sparsemax if alpha == 2 else entmax.entmax15
        mapped = exact_mapping(rows, dim=-1, k=num_sorted)
    else:
        mapped = entmax.entmax_bisect(rows, alpha, dim=-1, n_iter=_FLOAT32_BISECTIONS * rows.element_size() // 4)
    return mapped
