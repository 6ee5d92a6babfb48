"""What each turn of the training loop means for a model: an update on micro-batches, or a validation."""

import logging
import math
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Generic

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.errors import InputError
from tolmach.ml.metrics.table import MetricName, get_metric
from tolmach.ml.training.checkpoints.checkpoint import WEIGHTS, Checkpoint, CheckpointMetadata
from tolmach.ml.training.checkpoints.saver import Saver
from tolmach.ml.training.checkpoints.trainer_state import load_trainer, save_trainer
from tolmach.ml.training.checkpoints.weights import load_mean_weights, save_weights
from tolmach.ml.training.distributed.process_group import Clock
from tolmach.ml.training.loop import Learner
from tolmach.ml.training.micro_batches import BatchT, MicroBatches, MicroBatchLoader
from tolmach.ml.training.monitor import Monitor
from tolmach.ml.training.objectives.objective import ValidationResult
from tolmach.ml.training.optimization.schedule import Schedule
from tolmach.ml.training.progress import ModelProgress
from tolmach.ml.training.trainer import SkipReason, Trainer, UpdateStatistics
from tolmach.ml.training.validation.validator import Validation, Validator

_MEMORY_ADVICE = (
    "Lower training.batch_tokens (or batch_sentences) and raise training.accumulation to keep the size of an "
    "update, lower training.max_length, or turn on training.activation_checkpointing."
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ModelLearner(Learner[ModelProgress, MicroBatches[BatchT]], Generic[BatchT]):
    """The `Learner` of a model of any family, which learns by gradient descent on an objective."""

    trainer: Trainer[BatchT]
    schedule: Schedule
    loader: MicroBatchLoader[BatchT]
    validator: Validator
    monitor: Monitor
    average_best: bool = False  # whether to try the mean of the best checkpoints at the end

    progress_class = ModelProgress

    def try_largest_batches(self) -> None:
        """Raise `InputError` if the largest batches do not fit in memory, so that a run fails now and not in hours."""
        has_memory = all(self.trainer.has_memory_for(batch) for batch in self.loader.largest())
        if not all(self.trainer.process_group.gather(has_memory)):
            raise InputError(f"The largest batch does not fit in memory. {_MEMORY_ADVICE}")

    def batches(self, progress: ModelProgress) -> Generator[MicroBatches[BatchT]]:
        return self.loader.from_position(progress.position)

    def update(self, batch: MicroBatches[BatchT], progress: ModelProgress, clock: Clock) -> None:
        started = clock.seconds
        self.trainer.start_update(progress.step + 1)
        outcome = self.trainer.update(batch.batches, batch.seeds, self.schedule.rate(progress))
        if isinstance(outcome, UpdateStatistics):
            progress.record_update(outcome)
            self.trainer.average.update(progress.step, epoch=batch.end.epoch + 1)
        # A skipped update has used its data and its time too.
        final_validations = 2 if self.average_best else 1  # the mean of the best checkpoints is validated too
        progress.advance(batch.end, clock.tick(), self.trainer.settings, final_validations)
        if not isinstance(outcome, UpdateStatistics):
            self._handle_skip(progress, outcome)
        self._stop_at_min_learning_rate(progress)
        self.monitor.report_update(progress, clock.seconds - started)

    def validation_due(self, progress: ModelProgress) -> bool:
        return progress.validation_due(self.trainer.settings)

    def validate(self, progress: ModelProgress, clock: Clock) -> CheckpointMetadata | None:
        with self.trainer.average.swapped_in():
            validation = self._run_validator(progress, clock)
        if validation is None:  # it was stopped, and the next attempt begins with it
            return None
        if progress.baseline_due:
            progress.baseline_base_domain = validation.base_domain
        progress.record_validation(validation.metrics, clock.tick(), self.trainer.settings)
        self._stop_at_min_learning_rate(progress)
        if validation.complete:
            progress.completely_validated = progress.step
        elif progress.stop_reason:  # it has turned out to be the last, so it is due again, with every metric
            return None
        self._notify_objective(progress, validation)
        self.monitor.report_validation(progress, validation)
        return self._metadata(progress, validation)

    def checkpoint_due(self, progress: ModelProgress) -> bool:
        settings = self.trainer.settings
        return progress.checkpoint_due(settings.checkpoint_every, settings.checkpoint_minutes)

    def save_state(self, folder: Path, step: int) -> None:
        if not all(parameter.isfinite().all() for parameter in self.trainer.parameters):
            raise _divergence_error(step)
        save_trainer(self.trainer, folder)

    def load_state(self, checkpoint: Checkpoint) -> None:
        load_trainer(self.trainer, checkpoint)

    def finish(self, progress: ModelProgress, clock: Clock, saver: Saver) -> bool:
        """Score the mean of the best checkpoints, and keep it if it beats them all. Return False if it is stopped."""
        process_group, model, manager = self.trainer.process_group, self.trainer.model, saver.checkpoint_manager
        paths = process_group.run_on_main(manager.paths_to_average) if self.average_best else []
        if not paths:
            return True
        load_mean_weights(model, [manager.folder / path / WEIGHTS for path in paths])
        validation = self._run_validator(progress, clock)
        if validation is None:
            return False
        progress.seconds = clock.tick()
        self.monitor.report_average(progress, validation)
        metadata = self._metadata(progress, validation).model_copy(update={"averaged": True})
        if process_group.is_main and metadata.signed_score > manager.best().signed_score:
            with saver.new_checkpoint(metadata) as folder:
                save_weights(model, folder / WEIGHTS)
        return True

    @property
    def _selection_metric(self) -> MetricName:
        return resolved_value(self.trainer.settings.selection_metric)

    def _handle_skip(self, progress: ModelProgress, reason: SkipReason) -> None:
        """Count a skipped update. Raise `InputError` after too many in a row, or if the run ends without any step."""
        update = progress.step + 1
        log.info("Skipped the batches of update %d: %s.", update, reason.replace("_", " "))
        progress.record_skip(reason)
        learned_nothing = progress.stop_reason is not None and progress.step == 0
        if progress.skips_in_a_row < self.trainer.settings.max_skips and not learned_nothing:
            return
        if reason == "out_of_memory":
            raise InputError(
                f"Training ran out of memory at update {update:,}, {progress.skips_in_a_row} times in a row. "
                f"{_MEMORY_ADVICE}"
            )
        raise _divergence_error(update)

    def _stop_at_min_learning_rate(self, progress: ModelProgress) -> None:
        if not progress.stop_reason and self.schedule.is_below_minimum(progress):
            progress.stop_reason = "min_learning_rate"

    def _run_validator(self, progress: ModelProgress, clock: Clock) -> Validation | None:
        """Validate the model as it is. Raise `InputError` if a score is not finite, and return None if stopped."""
        validation = self.validator(progress, clock)
        if validation and not all(map(math.isfinite, validation.metrics.values())):
            raise _divergence_error(progress.step)
        return validation

    def _notify_objective(self, progress: ModelProgress, validation: Validation) -> None:
        """Tell the objective the score that selects checkpoints, if this validation has measured it."""
        metric = self._selection_metric
        if metric in validation.metrics:
            result = ValidationResult(
                signed_score=get_metric(metric).signed(validation.metrics[metric]),
                epoch=progress.position.epoch - int(progress.earlier_epochs),
                scored_weights=self.trainer.average.swapped_in,
            )
            self.trainer.objective.on_validation(result)

    def _metadata(self, progress: ModelProgress, validation: Validation) -> CheckpointMetadata:
        """Describe the checkpoint of a validation. Without the selection metric it has no scores, and no rank."""
        metric = self._selection_metric
        if metric not in validation.metrics:
            return CheckpointMetadata(step=progress.step)
        return CheckpointMetadata(
            step=progress.step,
            metric=metric,
            score=validation.metrics[metric],
            metrics=validation.metrics,
            signatures=validation.signatures,
            parts=validation.parts,
            diagnostics=validation.diagnostics,
            base_domain=validation.base_domain,
        )


def _divergence_error(update: int) -> InputError:
    return InputError(
        f"Training diverged at update {update:,}: the loss or its gradient is not finite. Lower "
        "training.learning_rate, raise training.warmup_updates, or under fp16 choose another training.precision."
    )
