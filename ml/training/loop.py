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
    validate: Callable[[], Validation]
    saver: Saver
    monitor: Monitor

    def run(self, progress: Progress, stop: threading.Event) -> None:
        """Train until the budget is spent or `stop` is set. Either way, the last update is in a checkpoint."""
        settings = self.trainer.settings
        batches = self.batches_from(progress.position)
        origin = time.monotonic() - progress.seconds  # earlier attempts count
        stopping = False
        while progress.fraction < 1 and not stopping:
            started = time.monotonic()
            batch, position = next(batches)
            number = progress.step + 1
            update = self.trainer.update(batch, number, learning_rate(settings, number, progress.fraction))
            progress.advance(position, time.monotonic() - origin, settings)
            self.monitor.updated(progress, update, time.monotonic() - started)

            stopping = stop.is_set()
            if progress.validation_due(settings):
                self.saver.save(self.trainer, progress, self._score(progress))
            elif stopping or (settings.checkpoint_every and number % settings.checkpoint_every == 0):
                self.saver.save(self.trainer, progress, score=None)

    def _score(self, progress: Progress) -> float:
        started = time.monotonic()
        validation = self.validate()
        if not all(map(math.isfinite, validation.metrics.values())):
            raise diverged(progress.step)
        metric = self.trainer.settings.selection_metric
        score = validation.metrics[metric]
        progress.offer(
            Best(
                step=progress.step,
                metric=metric,
                score=score,
                metrics=validation.metrics,
                signature=validation.signature,
            )
        )
        progress.validated_fraction = progress.fraction
        progress.validation_seconds = time.monotonic() - started
        progress.seconds += progress.validation_seconds
        self.monitor.validated(progress, validation)
        return score
