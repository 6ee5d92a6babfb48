"""The one training loop."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic

from tolmach.ml.objectives.objective import Batch
from tolmach.ml.training.batches import Position
from tolmach.ml.training.monitor import Monitor
from tolmach.ml.training.progress import Best, Progress
from tolmach.ml.training.saving import Saver
from tolmach.ml.training.schedule import learning_rate
from tolmach.ml.training.trainer import Trainer, diverged
from tolmach.ml.training.validation import Validation


@dataclass(frozen=True)
class Loop(Generic[Batch]):
    trainer: Trainer[Batch]
    batches_from: Callable[[Position], Iterator[tuple[Batch, Position]]]
    validate: Callable[[threading.Event], Validation | None]  # None if it was stopped
    saver: Saver
    monitor: Monitor

    def run(self, progress: Progress, stop: threading.Event) -> None:
        """Train until the budget is spent or `stop` is set. Either way, the last update is in a checkpoint."""
        settings = self.trainer.settings
        batches = self.batches_from(progress.position)
        origin = time.monotonic() - progress.seconds  # earlier attempts count
        saved_step = progress.step
        while not progress.finished and not stop.is_set():
            if not progress.validation_due(settings):
                self._update(progress, batches, origin)
            if progress.validation_due(settings):
                if (score := self._score(progress, stop)) is not None:
                    saved_step = self.saver.save(self.trainer, progress, score)
            elif settings.checkpoint_every and progress.step % settings.checkpoint_every == 0:
                saved_step = self.saver.save(self.trainer, progress)
        if progress.step > saved_step:
            self.saver.save(self.trainer, progress)

    def _update(self, progress: Progress, batches: Iterator[tuple[Batch, Position]], origin: float) -> None:
        started, settings, number = time.monotonic(), self.trainer.settings, progress.step + 1
        batch, position = next(batches)
        update = self.trainer.update(batch, number, learning_rate(settings, number, progress.fraction))
        progress.advance(position, time.monotonic() - origin, settings)
        self.monitor.updated(progress, update, time.monotonic() - started)

    def _score(self, progress: Progress, stop: threading.Event) -> float | None:
        """None if it was stopped. The validation is then still due, and the next attempt begins with it."""
        started = time.monotonic()
        if (validation := self.validate(stop)) is None:
            return None
        metric, metrics = self.trainer.settings.selection_metric, validation.metrics
        if not all(map(math.isfinite, metrics.values())):
            raise diverged(progress.step)
        score = metrics[metric]
        progress.offer(
            Best(step=progress.step, metric=metric, score=score, metrics=metrics, signature=validation.signature)
        )
        progress.note_validation(time.monotonic() - started)
        self.monitor.validated(progress, validation)
        return score
