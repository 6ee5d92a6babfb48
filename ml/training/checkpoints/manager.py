"""Which checkpoints a run has, which is the best, and which it no longer needs.

It deletes nothing, because its process may have lost the job without knowing. It reports `Pruned`, and whoever
started the process acts on that.
"""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.events import Pruned, Report, Saved
from tolmach.ml.training.checkpoints.checkpoint import (
    FOR_SERVING,
    FOR_TRAINING,
    IF_IT_HAS_THEM,
    PROGRESS,
    TRAINER,
    WEIGHTS,
    Checkpoint,
    CheckpointMetadata,
    DamagedCheckpoint,
)
from tolmach.ml.training.settings import CheckpointSettings

CHECKPOINTS = "checkpoints"  # within an attempt's folder

log = logging.getLogger(__name__)


class CheckpointManager:
    """Keeps track of the best and the newest checkpoints of a run, and reports each change as an event."""

    def __init__(self, folder: Path, settings: CheckpointSettings, report: Report) -> None:
        self.folder = folder  # the attempt's, which all paths are relative to
        self._settings = settings
        self._report = report
        self._kept: dict[str, CheckpointMetadata] = {}  # by path, the oldest first

    def reopen(self, paths: Sequence[str]) -> str | None:
        """Take over the checkpoints of earlier attempts. Return the newest from which training can go on, if any.

        Raise `InputError` if there is none but one has a score, because starting afresh would prune a model that may
        be in service.
        """
        servable = {}
        for path in paths:
            if metadata := self._verified_metadata(path, FOR_SERVING):
                servable[path] = metadata
        oldest_first = sorted(servable, key=lambda path: _order_of_saving(servable[path]))
        not_averaged = [path for path in oldest_first if not servable[path].averaged]
        resume_from = next(
            (path for path in reversed(not_averaged) if self._verified_metadata(path, FOR_TRAINING)), None
        )
        if resume_from is not None:
            for path in oldest_first:
                if servable[path].step <= servable[resume_from].step:  # later steps will be made again
                    self._keep(path, servable[path])
            self._keep(resume_from, servable[resume_from])  # in place of any twin that it cannot go on from
        elif scored := [path for path in oldest_first if servable[path].score is not None]:
            raise InputError(
                f"No checkpoint has a whole {TRAINER} and {PROGRESS}, so the job cannot go on. Restore those, or "
                f"start a new job. {Path(scored[-1]).name} can still be served."
            )
        self._report(self._prune(paths))
        return resume_from

    def new_path(self, metadata: CheckpointMetadata) -> str:
        """Return the path at which to write a new checkpoint."""
        path = f"{CHECKPOINTS}/{'average' if metadata.averaged else 'step'}-{metadata.step}"
        # A step is saved twice if it turns out to be the last only after it was saved without a score.
        return f"{path}-scored" if path in self._kept else path

    def add(self, path: str) -> None:
        """Report a checkpoint that has just been written, and then any that it makes surplus."""
        checkpoint = Checkpoint(self.folder / path)
        metadata = checkpoint.metadata()
        earlier_paths = list(self._kept)
        self._keep(path, metadata)
        self._report(
            Saved(
                path=path,
                best=self._ranking()[:1] == [path],
                weights_sha256=checkpoint.manifest.sha256[WEIGHTS],
                **metadata.model_dump(include={"step", "averaged", "metric", "score"}),
            )
        )
        # One that was deleted by hand must not take the place of one that is there.
        self._kept = {path: metadata for path, metadata in self._kept.items() if (self.folder / path).is_dir()}
        pruned = self._prune(earlier_paths)
        if pruned.dropped:
            self._report(pruned)

    def best(self) -> CheckpointMetadata:
        """Return the metadata of the checkpoint with the best score. There must be one with a score."""
        return self._kept[self._ranking()[0]]

    def paths_to_average(self) -> list[str]:
        """Return the best checkpoints whose weights are whole, unless they are fewer than two or their mean exists."""
        if any(metadata.averaged for metadata in self._kept.values()):
            return []
        best = self._ranking()[: self._settings.keep_best]
        paths = [path for path in best if self._verified_metadata(path, [WEIGHTS])]
        return paths if len(paths) > 1 else []

    def _keep(self, path: str, metadata: CheckpointMetadata) -> None:
        """Keep a checkpoint as the newest, in place of any other of the same step."""
        for kept_path, kept in list(self._kept.items()):
            if (kept.step, kept.averaged) == (metadata.step, metadata.averaged):
                del self._kept[kept_path]
        self._kept[path] = metadata

    def _ranking(self) -> list[str]:
        """Return the checkpoints that have a score, the best first. On a tie the newer wins."""
        scored = [path for path, metadata in self._kept.items() if metadata.score is not None]
        return sorted(scored, key=lambda path: (self._kept[path].signed_score, self._kept[path].step), reverse=True)

    def _prune(self, known_paths: Iterable[str]) -> Pruned:
        """Forget all but the best and the newest checkpoints. Return the event that drops the rest of `known_paths`."""
        best = self._ranking()[: self._settings.keep_best]
        newest = [path for path, metadata in self._kept.items() if not metadata.averaged][-self._settings.keep_last :]
        self._kept = {path: metadata for path, metadata in self._kept.items() if path in best or path in newest}
        return Pruned(dropped=[path for path in known_paths if path not in self._kept], best=best[0] if best else None)

    def _verified_metadata(self, path: str, files: Iterable[str]) -> CheckpointMetadata | None:
        """Return a checkpoint's metadata, or None if one of these files, or of its optional ones, is damaged."""
        try:
            checkpoint = Checkpoint(self.folder / path)
            optional_files = [name for name in IF_IT_HAS_THEM if name in checkpoint.manifest.sha256]
            for name in (*files, *optional_files):
                checkpoint.verified(name)
            return checkpoint.metadata()
        except DamagedCheckpoint as damage:
            log.warning("%s It will not be used.", damage)
            return None


def _order_of_saving(metadata: CheckpointMetadata) -> tuple[int, bool, bool]:
    """Return a key for sorting. Within one step, an unscored checkpoint comes first, and an average last."""
    return metadata.step, metadata.averaged, metadata.score is not None
