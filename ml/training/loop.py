"""The one training loop. Every process of a team runs it, and takes the same turns."""

import logging
import math
from contextlib import closing
from dataclasses import dataclass
from typing import Generic

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.metrics.table import get_metric
from tolmach.ml.training import failures
from tolmach.ml.training.checkpoints.saver import Saver
from tolmach.ml.training.distributed.process_group import Clock
from tolmach.ml.training.micro_batches import B, MicroBatches, MicroBatchLoader
from tolmach.ml.training.monitor import Monitor
from tolmach.ml.training.objectives.objective import ValidationResult
from tolmach.ml.training.optimization.schedule import Schedule
from tolmach.ml.training.progress import ModelProgress
from tolmach.ml.training.trainer import SkipReason, Trainer, UpdateStatistics
from tolmach.ml.training.validation.validator import Validation, Validator

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Loop(Generic[B]):
    trainer: Trainer[B]
    schedule: Schedule
    windows: MicroBatchLoader[B]
    validate: Validator
    saver: Saver
    monitor: Monitor

    def run(self, progress: ModelProgress, clock: Clock) -> bool:
        """Train to the end, and return True, or until a stop. Either way, the last update is in a checkpoint."""
        settings = self.trainer.settings
        with closing(self.windows.from_position(progress.position)) as windows:
            while not progress.finished and not clock.must_stop():
                if not progress.validation_due(settings):
                    self._update(progress, next(windows), clock)
                if progress.validation_due(settings):
                    self._score(progress, clock)
                elif progress.checkpoint_due(settings):
                    self.saver.save(progress)
        if progress.step > progress.saved.step:
            self.saver.save(progress)
        return progress.finished and self._try_average(progress, clock)

    def try_largest_batches(self) -> None:
        """So that a size that is too large fails now, and not after hours."""
        fit = all(self.trainer.fits(batch) for batch in self.windows.largest())
        if not all(self.trainer.process_group.gather(fit)):
            raise failures.batch_too_large()

    def _update(self, progress: ModelProgress, window: MicroBatches[B], clock: Clock) -> None:
        started = clock.seconds
        self.trainer.begin(progress.step + 1)
        outcome = self.trainer.update(window.batches, window.seeds, self.schedule.rate(progress))
        if isinstance(outcome, UpdateStatistics):
            progress.step, progress.skips_in_a_row = progress.step + 1, 0
            self.trainer.average.follow(progress.step, window.end.epoch + 1)
        progress.advance(
            window.end, clock.tick(), self.trainer.settings, 1 + bool(self.saver.recipe.checkpoints.average_best)
        )
        if not isinstance(outcome, UpdateStatistics):
            self._skipped(progress, outcome)
        self._mind_floor(progress)
        self.monitor.updated(progress, outcome, clock.seconds - started)

    def _skipped(self, progress: ModelProgress, cause: SkipReason) -> None:
        log.info("Skipped the batches of update %d: %s.", progress.step + 1, cause.replace("_", " "))
        progress.skips[cause] = progress.skips.get(cause, 0) + 1
        progress.skips_in_a_row += cause != "overflow"
        nothing_learned = progress.stop_reason is not None and progress.step == 0
        if progress.skips_in_a_row >= self.trainer.settings.max_skips or nothing_learned:
            if cause == "out_of_memory":
                raise failures.out_of_memory(progress.step + 1, progress.skips_in_a_row)
            raise failures.diverged(progress.step + 1)

    def _mind_floor(self, progress: ModelProgress) -> None:
        if not progress.stop_reason and self.schedule.below_floor(progress):
            progress.stop_reason = "min_learning_rate"

    def _score(self, progress: ModelProgress, clock: Clock) -> None:
        """If it is stopped, the validation is still due, and the next attempt begins with it."""
        with self.trainer.average.in_model():
            validation = self._checked_validation(progress, clock)
        if validation is None:
            return
        if progress.baseline_due:
            progress.baseline_base_domain = validation.base_domain
        progress.note_validation(validation.metrics, clock.tick(), self.trainer.settings)
        self._mind_floor(progress)
        if validation.complete:
            progress.completely_validated = progress.step
        elif progress.stop_reason:  # it has turned out to be the last, so it is due again, in full
            return
        self._tell_objective(progress, validation)
        self.monitor.validated(progress, validation)
        self.saver.save(progress, validation)

    def _tell_objective(self, progress: ModelProgress, validation: Validation) -> None:
        if (metric := resolved_value(self.trainer.settings.selection_metric)) in validation.metrics:
            epoch = progress.position.epoch - int(progress.earlier_epochs)
            appraisal = ValidationResult(
                get_metric(metric).signed(validation.metrics[metric]), epoch, self.trainer.average.in_model
            )
            self.trainer.objective.validated(appraisal)

    def _try_average(self, progress: ModelProgress, clock: Clock) -> bool:
        """Score the mean of the best checkpoints, which the saver keeps if it beats them. False if stopped."""
        if not self.saver.load_mean_of_best():
            return True
        if (validation := self._checked_validation(progress, clock)) is None:
            return False
        progress.seconds = clock.tick()
        self.monitor.averaged(progress, validation)
        self.saver.offer_mean(progress, validation)
        return True

    def _checked_validation(self, progress: ModelProgress, clock: Clock) -> Validation | None:
        validation = self.validate(progress, clock)
        if validation and not all(map(math.isfinite, validation.metrics.values())):
            raise failures.diverged(progress.step)
        return validation
