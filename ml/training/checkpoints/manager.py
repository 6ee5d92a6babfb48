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
    Damaged,
)
from tolmach.ml.training.settings import CheckpointSettings

CHECKPOINTS = "checkpoints"  # within an attempt's folder

log = logging.getLogger(__name__)


class CheckpointManager:
    def __init__(self, folder: Path, settings: CheckpointSettings, report: Report) -> None:
        self.folder = folder  # the attempt's, which all paths are relative to
        self._settings = settings
        self._report = report
        self._held: dict[str, CheckpointMetadata] = {}  # by path, the oldest first

    def reopen(self, paths: Sequence[str]) -> str | None:
        """Take over the checkpoints of earlier attempts. Returns the newest one that is whole, to go on from."""
        found = {path: metadata for path in paths if (metadata := self._inspect(path, FOR_SERVING))}
        ordered = sorted(
            found, key=lambda path: (found[path].step, found[path].averaged, found[path].score is not None)
        )
        resumable = (path for path in reversed(ordered) if not found[path].averaged)
        start = next((path for path in resumable if self._inspect(path, FOR_TRAINING)), None)
        if start is None and (scored := [path for path in ordered if found[path].score is not None]):
            raise InputError(  # starting afresh would prune a model that may be in service
                f"No checkpoint has a whole {TRAINER} and {PROGRESS}, so the job cannot go on. Restore those, or "
                f"start a new job. {Path(scored[-1]).name} can still be served."
            )
        for path in ordered:
            if start and found[path].step <= found[start].step:  # later steps will be made again
                self._hold(path, found[path])
        if start:
            self._hold(start, found[start])
        self._report(self._prune(paths))
        return start

    def new_path(self, metadata: CheckpointMetadata) -> str:
        path = f"{CHECKPOINTS}/{'average' if metadata.averaged else 'step'}-{metadata.step}"
        # A step is saved twice if it turns out to be the last only after it was saved without a score.
        return f"{path}-scored" if path in self._held else path

    def add(self, path: str) -> None:
        checkpoint, before = Checkpoint(self.folder / path), list(self._held)
        metadata = checkpoint.metadata()
        self._hold(path, metadata)
        self._report(
            Saved(
                path=path,
                best=self._ranking()[:1] == [path],
                weights_sha256=checkpoint.manifest.sha256[WEIGHTS],
                **metadata.model_dump(include={"step", "averaged", "metric", "score"}),
            )
        )
        # One that was deleted by hand must not take the place of one that is there.
        self._held = {path: metadata for path, metadata in self._held.items() if (self.folder / path).is_dir()}
        if (pruned := self._prune(before)).dropped:
            self._report(pruned)

    def best(self) -> CheckpointMetadata:
        return self._held[self._ranking()[0]]

    def paths_to_average(self) -> list[str]:
        if any(metadata.averaged for metadata in self._held.values()):
            return []
        paths = [path for path in self._ranking()[: self._settings.keep_best] if self._inspect(path, [WEIGHTS])]
        return paths if len(paths) > 1 else []

    def _hold(self, path: str, metadata: CheckpointMetadata) -> None:
        """In place of any other of the same step."""
        moment = metadata.step, metadata.averaged
        self._held = {p: s for p, s in self._held.items() if (s.step, s.averaged) != moment} | {path: metadata}

    def _ranking(self) -> list[str]:
        """The scored ones, the best first. On a tie the newer wins."""
        scored = [path for path, metadata in self._held.items() if metadata.score is not None]
        return sorted(scored, key=lambda path: (self._held[path].signed_score, self._held[path].step), reverse=True)

    def _prune(self, known: Iterable[str]) -> Pruned:
        best = self._ranking()[: self._settings.keep_best]
        last = [path for path, metadata in self._held.items() if not metadata.averaged][-self._settings.keep_last :]
        kept = {*best, *last}
        self._held = {path: metadata for path, metadata in self._held.items() if path in kept}
        return Pruned(dropped=[path for path in known if path not in kept], best=best[0] if best else None)

    def _inspect(self, path: str, files: Iterable[str]) -> CheckpointMetadata | None:
        try:
            checkpoint = Checkpoint(self.folder / path)
            for name in (*files, *(own for own in IF_IT_HAS_THEM if own in checkpoint.manifest.sha256)):
                checkpoint.verified(name)
            return checkpoint.metadata()
        except Damaged as damage:
            log.warning("%s It will not be used.", damage)
            return None
