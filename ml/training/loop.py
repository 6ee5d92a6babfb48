"""The one training loop, for models of every family and for the agents of attacks.

The loop decides when to update, validate, save and stop. What each of those means is up to a `Learner`. Every process
of a job runs the loop, and all take the same branches, because they share one clock and one progress.
"""

from abc import ABC, abstractmethod
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import Generic, TypeVar

from tolmach.ml.core.processes import stop_requests
from tolmach.ml.training.checkpoints.checkpoint import Checkpoint, CheckpointMetadata
from tolmach.ml.training.checkpoints.saver import Saver
from tolmach.ml.training.distributed.process_group import Clock
from tolmach.ml.training.progress import ProgressT

DataT = TypeVar("DataT")  # what one update learns from


def run_training(learner: "Learner[ProgressT, DataT]", saver: Saver, progress: ProgressT) -> bool:
    """Train from `progress` on. Return True at the end of the run, or False if a signal has stopped it first.

    Either way, the last update is in a checkpoint.
    """
    with stop_requests() as stop_request, closing(learner.batches(progress)) as batches:
        clock = Clock(saver.process_group, stop_request, progress.seconds)
        while not progress.finished and not clock.must_stop():
            # A validation comes before any update when a tuning begins, or if the last attempt was stopped during one.
            if not learner.validation_due(progress):
                learner.update(next(batches), progress, clock)
            if learner.validation_due(progress):
                if metadata := learner.validate(progress, clock):
                    saver.save(learner, progress, metadata)
            elif learner.checkpoint_due(progress):
                saver.save(learner, progress)
        if progress.has_unsaved_updates:
            saver.save(learner, progress)
        return progress.finished and learner.finish(progress, clock, saver)


class Learner(ABC, Generic[ProgressT, DataT]):
    """What the loop trains: networks with their optimisers, their data and their validation.

    `ModelLearner` is the one for models, and `AgentLearner` the one for the agents of attacks.
    """

    progress_class: type[ProgressT]

    @abstractmethod
    def batches(self, progress: ProgressT) -> Generator[DataT]:
        """Yield the data of each update, without end, from the place that `progress` has reached."""

    @abstractmethod
    def update(self, batch: DataT, progress: ProgressT, clock: Clock) -> None:
        """Learn from one batch, and record that in `progress`. Set its `stop_reason` if no update should follow."""

    @abstractmethod
    def validation_due(self, progress: ProgressT) -> bool:
        """Return whether the weights must be scored before the next update."""

    @abstractmethod
    def validate(self, progress: ProgressT, clock: Clock) -> CheckpointMetadata | None:
        """Score the weights, and return the metadata of their checkpoint. Return None if validation is still due."""

    @abstractmethod
    def checkpoint_due(self, progress: ProgressT) -> bool:
        """Return whether it is time for a checkpoint between validations."""

    @abstractmethod
    def save_state(self, folder: Path, step: int) -> None:
        """Write the weights, and all else that a resumed run needs, into the folder of a new checkpoint."""

    @abstractmethod
    def load_state(self, checkpoint: Checkpoint) -> None:
        """Restore the weights and all else that `save_state` has written into this checkpoint."""

    def finish(self, progress: ProgressT, clock: Clock, saver: Saver) -> bool:
        """Do any work that follows the last checkpoint. Return False if a signal has stopped it."""
        return True
