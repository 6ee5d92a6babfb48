"""The interface of what the trainer minimises. A new method of training is a new objective, never a new loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Generic, TypeVar

from torch import Tensor

BatchT = TypeVar("BatchT")


@dataclass(frozen=True)
class Loss:
    """An objective's value on one batch. It holds sums, never means: the trainer divides once, for the whole update."""

    total: Tensor  # what is minimised
    count: int  # what was summed over: for translation, real target tokens
    examples: int  # how many the batch has: for translation, sentence pairs
    terms: dict[str, Tensor]  # for the curves, which show each divided by the count


@dataclass(frozen=True)
class ValidationResult:
    """What a callback is told of a validation."""

    signed_score: float  # of the selection metric, with the sign that makes higher better
    epoch: int  # of the last update, from 0
    # Within this context the model has the weights that were scored, which may be a moving average.
    scored_weights: Callable[[], AbstractContextManager[None]]


class Callback:
    """A part of the objective that is told how the run goes on, and may keep state in its checkpoints.

    Every process calls it with the same arguments. By default, each method only passes the call on to the `children`.
    """

    @property
    def children(self) -> Sequence["Callback"]:
        """The callbacks that this one is made of."""
        return ()

    def on_update_start(self, update: int) -> None:
        """Prepare for the batches of this update, which counts from 1."""
        for child in self.children:
            child.on_update_start(update)

    def on_validation(self, result: ValidationResult) -> None:
        """Take note of a validation's score."""
        for child in self.children:
            child.on_validation(result)

    def state_dict(self) -> dict[str, Tensor]:
        """Return what a checkpoint must hold of it, under names that no other callback uses."""
        return {name: tensor for child in self.children for name, tensor in child.state_dict().items()}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        """Go on from a checkpoint. `state` has the tensors of all the objective's callbacks."""
        for child in self.children:
            child.load_state_dict(state)


class Objective(Callback, ABC, Generic[BatchT]):
    """What a trainer minimises: a function from a batch to its loss."""

    @property
    @abstractmethod
    def term_names(self) -> tuple[str, ...]:
        """The names in every `Loss.terms`, which a process without a batch must know too."""

    @abstractmethod
    def __call__(self, batch: BatchT) -> Loss:
        """Run the model on a batch, and return its loss."""

    def enter_stage(self, update: int) -> bool:
        """Begin a new stage of training if one starts at this update, and return whether one has.

        A stage may set weights from data. The trainer then shares the main process's weights, and starts optimiser and
        moving average afresh. This is called before `on_update_start`.
        """
        return False
