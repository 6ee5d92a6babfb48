"""Dropout that is cheap on a CPU."""

from functools import lru_cache

import torch
from torch import Tensor, nn

_MIN_POOL_SIZE = 2**22


class Dropout(nn.Module):
    """Dropout that draws one random number for each call on a CPU, and is PyTorch's own on a GPU.

    On a CPU, PyTorch draws a number for each element, on one thread, which takes a fifth of a small model's update.
    Here the mask is a window, at a random offset, on a long pool of independent coin flips. So it needs no memory of
    its own either.
    """

    def __init__(self, rate: float, inplace: bool = False) -> None:
        super().__init__()
        self.rate = rate
        self.inplace = inplace

    def forward(self, states: Tensor) -> Tensor:
        """In training, zero a share `rate` of the states and scale up the rest. Otherwise return them as they are."""
        if not self.training or self.rate == 0:
            return states
        if states.device.type != "cpu":
            return nn.functional.dropout(states, self.rate)
        size = states.numel()
        # At least twice the window, so that there are always millions of offsets for it.
        pool = _pool(self.rate, max(_MIN_POOL_SIZE, 2 << (size - 1).bit_length()), states.dtype)
        start = int(torch.randint(len(pool) - size, ()))
        mask = pool[start : start + size].view(states.shape)
        return states.mul_(mask) if self.inplace else states * mask


@lru_cache(maxsize=8)
def _pool(rate: float, size: int, dtype: torch.dtype) -> Tensor:
    """Return a vector of 0 and 1 / (1 - rate). It is the same in every process, so the seed alone decides a mask."""
    flips = torch.empty(size, dtype=dtype).bernoulli_(1 - rate, generator=torch.Generator().manual_seed(0))
    return flips.div_(1 - rate)
