"""The seam between the trainer and what it minimises."""

from dataclasses import dataclass
from typing import Protocol, TypeVar

from torch import Tensor

Batch = TypeVar("Batch")
Batch_contra = TypeVar("Batch_contra", contravariant=True)


@dataclass(frozen=True)
class Loss:
    """Sums, never means: the trainer divides once, by the counts of the whole update."""

    total: Tensor  # what is minimised
    count: int  # what was summed over: for translation, real target tokens
    examples: int
    terms: dict[str, Tensor]  # for the curves, which show them divided by the count


class Objective(Protocol[Batch_contra]):
    @property
    def terms(self) -> tuple[str, ...]:
        """The names in every `Loss.terms`. A process without a batch must know them too."""

    def __call__(self, batch: Batch_contra) -> Loss: ...
