"""The seam between the trainer and what it minimises."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from torch import Tensor

Batch = TypeVar("Batch")


@dataclass(frozen=True)
class Loss:
    """Sums, never means: the trainer divides once, by the count of the whole update."""

    total: Tensor
    count: int  # what was summed over: for translation, real target tokens
    terms: dict[str, Tensor]  # named sums, for the curves


Objective = Callable[[Batch], Loss]
