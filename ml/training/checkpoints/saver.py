"""Saving a run's state as checkpoints, and going on from one."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from tolmach.ml.training.checkpoints.checkpoint import PROGRESS, Checkpoint, CheckpointMetadata
from tolmach.ml.training.checkpoints.manager import CheckpointManager
from tolmach.ml.training.distributed.process_group import ProcessGroup
from tolmach.ml.training.progress import ProgressT

# Begins a checkpoint at this path with what all the run's checkpoints share, such as the recipe and the tokenizer. It
# yields a draft folder for the other files, and the checkpoint appears, complete, when the block ends.
CreateCheckpoint = Callable[[Path, CheckpointMetadata], AbstractContextManager[Path]]


class Checkpointable(Protocol[ProgressT]):
    """The part of a `Learner` that the saver needs."""

    progress_class: type[ProgressT]

    def save_state(self, folder: Path, step: int) -> None:
        """Write the tensors that resuming needs into a checkpoint's draft folder."""

    def load_state(self, checkpoint: Checkpoint) -> None:
        """Restore what `save_state` has written."""


@dataclass(frozen=True)
class Saver:
    """Writes and reads the checkpoints of one run. Every process calls it, and the main one writes."""

    checkpoint_manager: CheckpointManager  # only the main process's knows of any checkpoint
    process_group: ProcessGroup
    create_checkpoint: CreateCheckpoint

    def save(
        self, learner: Checkpointable[ProgressT], progress: ProgressT, metadata: CheckpointMetadata | None = None
    ) -> None:
        """Write a checkpoint from which the run can go on. Without `metadata`, it has no score."""

        def write() -> None:
            with self.new_checkpoint(metadata or CheckpointMetadata(step=progress.step)) as folder:
                learner.save_state(folder, progress.step)
                (folder / PROGRESS).write_text(progress.model_dump_json(indent=2))

        progress.saved = progress.now()
        self.process_group.run_on_main(write)

    def restore(self, learner: Checkpointable[ProgressT], path: str) -> ProgressT:
        """Load a checkpoint into the learner, and return its progress. `path` is relative to the attempt's folder."""
        checkpoint = Checkpoint(self.checkpoint_manager.folder / path)
        learner.load_state(checkpoint)
        progress = learner.progress_class.model_validate_json(checkpoint.verified(PROGRESS).read_bytes())
        progress.saved = progress.now()  # which agents of earlier releases did not store
        return progress

    @contextmanager
    def new_checkpoint(self, metadata: CheckpointMetadata) -> Iterator[Path]:
        """Yield the draft folder of a checkpoint, and then hand it to the manager. Only the main process may call."""
        path = self.checkpoint_manager.new_path(metadata)
        with self.create_checkpoint(self.checkpoint_manager.folder / path, metadata) as folder:
            yield folder
        self.checkpoint_manager.add(path)
