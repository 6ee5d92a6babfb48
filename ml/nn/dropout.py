"""Dropout that is cheap on a CPU."""

from functools import lru_cache

import torch
from torch import Tensor, nn

_MIN_POOL_SIZE = 2**22


class Dropout(nn.Module):
    """On a CPU, stock dropout draws a random number per element, on one thread: a fifth of a small model's
    update. This draws one per call: the mask is a window, at a random place, on a long pool of independent
    coin flips. It needs no memory of its own either.
    """

    def __init__(self, rate: float, inplace: bool = False) -> None:
        super().__init__()
        self.rate = rate
        self.inplace = inplace

    def forward(self, states: Tensor) -> Tensor:
        if not self.training or self.rate == 0:
            return states
        if states.device.type != "cpu":
            return nn.functional.dropout(states, self.rate)
        count = states.numel()
        # At least twice the window, so that there are always millions of places for it.
        pool = _pool(self.rate, max(_MIN_POOL_SIZE, 2 << (count - 1).bit_length()), states.dtype)
        start = int(torch.randint(len(pool) - count, ()))
        mask = pool[start : start + count].view(states.shape)
        return states.mul_(mask) if self.inplace else states * mask


@lru_cache(maxsize=8)
def _pool(rate: float, size: int, dtype: torch.dtype) -> Tensor:
    """0 or 1 / (1 - rate). The same in every process, so that the seed alone decides a mask."""
    flips = torch.empty(size, dtype=dtype).bernoulli_(1 - rate, generator=torch.Generator().manual_seed(0))
    return flips.div_(1 - rate)
