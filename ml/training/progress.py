"""How far a run has come. A checkpoint stores this, so that a later attempt goes on from the same place."""

from collections.abc import Mapping

from pydantic import BaseModel

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.metrics.table import MetricName, get_metric
from tolmach.ml.training.micro_batches import DataPosition
from tolmach.ml.training.optimization.settings import Plateau
from tolmach.ml.training.settings import RunSettings
from tolmach.ml.training.trainer import UpdateStatistics

_MIN_TRAINING_PER_VALIDATION = 3  # seconds for each second, where the budget is time


class Moment(BaseModel):
    step: int = 0
    fraction: float = 0.0
    seconds: float = 0.0


class Stagnation(BaseModel):
    """Validations in a row without strict improvement."""

    best: float | None = None
    length: int = 0

    def note(self, metric: MetricName, metrics: Mapping[MetricName, float]) -> None:
        if metric not in metrics:  # before the first decoding
            return
        signed = get_metric(metric).signed
        if self.best is None or signed(metrics[metric]) > signed(self.best):
            self.best, self.length = metrics[metric], 0
        else:
            self.length += 1


class ModelProgress(BaseModel):
    step: int = 0  # updates made
    position: DataPosition = DataPosition()
    seconds: float = 0.0
    tokens: int = 0  # target tokens learned from, or images
    fraction: float = 0.0  # of the budget, as of the last update
    stop_reason: str | None = None  # once there are no more updates to make
    # Of a run that tunes:
    baseline_due: bool = False  # the validation before the first update
    baseline_score: float | None = None
    baseline_base_domain: dict[MetricName, float] = {}
    earlier_updates: int = 0  # of its base, for the schedule
    earlier_epochs: float = 0.0  # where in the data it began

    saved: Moment = Moment()
    validated: Moment = Moment()
    completely_validated: int = 0  # the last step at which every metric was measured
    validation_seconds: float = 0.0  # of the last one
    unreported: list[UpdateStatistics] = []  # since the last point of the curves
    unreported_seconds: float = 0.0
    skips: dict[str, int] = {}  # by cause
    skips_in_a_row: int = 0
    early_stopping: Stagnation = Stagnation()
    plateau: Stagnation = Stagnation()
    plateaus: int = 0  # times that the rate was lowered

    @property
    def finished(self) -> bool:
        return self.stop_reason is not None and self.completely_validated == self.step

    @property
    def epochs(self) -> float:
        return self.position.epochs_done - self.earlier_epochs

    def now(self) -> Moment:
        return Moment(step=self.step, fraction=self.fraction, seconds=self.seconds)

    def advance(self, position: DataPosition, seconds: float, budget: RunSettings, last_validations: int = 1) -> None:
        """After a window, whether it made an update or not. Time is set aside for the validations at the end."""
        self.position, self.seconds = position, seconds
        shares = {}
        if budget.max_updates:
            shares["max_updates"] = self.step / budget.max_updates
        if budget.max_epochs:
            shares["max_epochs"] = self.epochs / budget.max_epochs
        if budget.max_minutes:
            total = 60 * budget.max_minutes
            shares["max_minutes"] = seconds / max(total - last_validations * self.validation_seconds, total / 2)
        self.fraction = min(1.0, max(self.fraction, *shares.values()))
        if self.fraction == 1:
            self.stop_reason = max(shares, key=shares.__getitem__)

    def validation_due(self, settings: RunSettings) -> bool:
        last = self.validated
        if self.baseline_due or self.stop_reason:
            return not self.finished
        if self.step == last.step:
            return False
        if settings.validate_every:
            return self.step % settings.validate_every == 0
        # Otherwise slow validations would fall due one after another, and use up the time by themselves.
        too_soon = self.seconds - last.seconds < _MIN_TRAINING_PER_VALIDATION * self.validation_seconds
        if settings.max_minutes and too_soon:
            return False
        count = settings.num_validations or 1
        return int(self.fraction * count) > int(last.fraction * count)

    def checkpoint_due(self, settings: RunSettings) -> bool:
        by_updates = bool(settings.checkpoint_every and self.step % settings.checkpoint_every == 0)
        by_time = self.seconds - self.saved.seconds >= 60 * settings.checkpoint_minutes
        return self.step > self.saved.step and (by_updates or by_time)

    def note_validation(self, metrics: Mapping[MetricName, float], seconds: float, settings: RunSettings) -> None:
        self.validation_seconds, self.seconds = seconds - self.seconds, seconds
        self.validated = self.now()
        selecting = resolved_value(settings.selection_metric)
        if self.baseline_due:
            self.baseline_due, self.baseline_score = False, metrics[selecting]
            if self.early_stopping.best is not None or self.plateau.best is not None:
                return  # the base's run has counted this score already
        if isinstance(schedule := settings.schedule, Plateau):
            self.plateau.note(schedule.metric or selecting, metrics)
            if self.plateau.length > schedule.patience:
                self.plateaus, self.plateau.length = self.plateaus + 1, 0
        if rule := settings.early_stopping:
            self.early_stopping.note(rule.metric or selecting, metrics)
            if self.early_stopping.length >= rule.patience and self.epochs >= 1:
                self.stop_reason = self.stop_reason or "early_stopping"

    def eta_seconds(self) -> float | None:
        return self.seconds * (1 - self.fraction) / self.fraction if self.fraction else None
