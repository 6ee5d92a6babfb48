"""From scores to probabilities: softmax at an alpha of 1, and above that entmax (Peters et al., 2019), under which
most have none at all."""

from typing import cast

import torch
from torch import Tensor

_BISECTIONS = 30


def probabilities(scores: Tensor, alpha: float) -> Tensor:
    """Over the last axis, in at least float32. A score of -inf gets 0, and as under softmax, a row that has
    overflowed is all NaN."""
    scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
    if alpha == 1:
        return scores.softmax(-1)
    import entmax  # here, because the usual network needs only torch

    # Only the best are sorted. The library doubles their number for the rows whose support fills it.
    rows, best = scores.reshape(-1, scores.size(-1)), 512 if scores.size(-1) > 2048 else 32
    broken = ~rows.detach().amax(1, keepdim=True).isfinite()  # the library would index out of range
    rows = rows.masked_fill(broken, 0)
    with torch.autocast(scores.device.type, enabled=False):
        if alpha in (1.5, 2):
            found = (entmax.sparsemax if alpha == 2 else entmax.entmax15)(rows, dim=-1, k=best)
        else:
            found = entmax.entmax_bisect(rows, alpha, dim=-1, n_iter=_BISECTIONS * scores.element_size() // 4)
    return (cast(Tensor, found) + torch.where(broken, torch.nan, 0)).view(scores.shape)


def log_probabilities(scores: Tensor, alpha: float) -> Tensor:
    """-inf where there is no probability, and no gradient from there."""
    if alpha == 1:
        return scores.log_softmax(-1, dtype=torch.promote_types(scores.dtype, torch.float32))
    found = probabilities(scores, alpha)
    return found.where(found != 0, 1).log().masked_fill(found == 0, -torch.inf)
