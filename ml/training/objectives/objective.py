"""The seam between the trainer and what it minimises."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Generic, TypeVar

from torch import Tensor

Batch = TypeVar("Batch")


@dataclass(frozen=True)
class Loss:
    """Sums, never means: the trainer divides once, by the counts of the whole update."""

    total: Tensor  # what is minimised
    count: int  # what was summed over: for translation, real target tokens
    examples: int
    terms: dict[str, Tensor]  # for the curves, which show them divided by the count


@dataclass(frozen=True)
class ValidationResult:
    """A validation's."""

    merit: float  # more is better
    epoch: int  # of the last update, from 0
    scored_weights: Callable[[], AbstractContextManager[None]]  # within it, the model has those: any moving average


class Callback:
    """It may change as the run goes on. Every process tells it the same, and by default it only tells its parts."""

    @property
    def parts(self) -> Sequence["Callback"]:
        return ()

    def begin(self, update: int) -> None:
        """Before the batches of this update, which counts from 1."""
        for part in self.parts:
            part.begin(update)

    def validated(self, appraisal: ValidationResult) -> None:
        for part in self.parts:
            part.validated(appraisal)

    def state(self) -> dict[str, Tensor]:
        """What a checkpoint must hold of it."""
        return {name: tensor for part in self.parts for name, tensor in part.state().items()}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        for part in self.parts:
            part.restore(state)


class Objective(Callback, ABC, Generic[Batch]):
    @property
    @abstractmethod
    def terms(self) -> tuple[str, ...]:
        """The names in every `Loss.terms`. A process without a batch must know them too."""

    def enter_stage(self, update: int) -> bool:
        """Before `begin`, it may set weights from data. True if optimiser and moving average must then start afresh."""
        return False

    @abstractmethod
    def __call__(self, batch: Batch) -> Loss: ...
