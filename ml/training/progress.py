"""How far a run has come. Every checkpoint stores this, so that a later attempt goes on from the same place.

The fields' names are the keys of a checkpoint's progress.json.
"""

from collections.abc import Mapping
from typing import TypeVar

from pydantic import BaseModel

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.metrics.table import MetricName, get_metric
from tolmach.ml.training.micro_batches import DataPosition
from tolmach.ml.training.optimization.settings import Plateau
from tolmach.ml.training.settings import RunSettings
from tolmach.ml.training.trainer import SkipReason, UpdateStatistics

# Under a budget of minutes, a run trains for at least this many seconds for each second that it validates. Otherwise
# slow validations would fall due one after another, and use up the time by themselves.
_MIN_TRAINING_PER_VALIDATION = 3


class Moment(BaseModel):
    """A point in a run, by each of the measures of `RunProgress`."""

    step: int = 0
    fraction: float = 0.0
    seconds: float = 0.0


class RunProgress(BaseModel):
    """What the loop knows of any run, whatever it trains."""

    step: int = 0  # updates made
    seconds: float = 0.0  # across attempts
    fraction: float = 0.0  # of the budget, as of the last update
    stop_reason: str | None = None  # set once there are no more updates to make
    saved: Moment = Moment()  # of the last checkpoint

    @property
    def finished(self) -> bool:
        """Whether the loop has nothing left to do."""
        return self.stop_reason is not None

    @property
    def has_unsaved_updates(self) -> bool:
        """Whether there has been an update since the last checkpoint."""
        return self.step > self.saved.step

    def now(self) -> Moment:
        """Return the present point in the run."""
        return Moment(step=self.step, fraction=self.fraction, seconds=self.seconds)

    def eta_seconds(self) -> float | None:
        """Return the time left at the pace so far, or None before there is a pace."""
        return self.seconds * (1 - self.fraction) / self.fraction if self.fraction else None

    def spend_budget(self, spent_by_limit: Mapping[str, float]) -> None:
        """Record the share that is spent of each limit. The first limit to be used up becomes the `stop_reason`."""
        self.fraction = min(1.0, max(self.fraction, *spent_by_limit.values()))
        if self.fraction == 1:
            self.stop_reason = max(spent_by_limit, key=spent_by_limit.__getitem__)

    def checkpoint_due(self, every_updates: int | None, every_minutes: float) -> bool:
        """Return whether there is something new to save, and either interval says that it is time."""
        due_by_updates = every_updates is not None and self.step % every_updates == 0
        due_by_time = self.seconds - self.saved.seconds >= 60 * every_minutes
        return self.has_unsaved_updates and (due_by_updates or due_by_time)


ProgressT = TypeVar("ProgressT", bound=RunProgress)


class Stagnation(BaseModel):
    """A metric's best score, and the number of validations in a row that have not beaten it."""

    best: float | None = None
    length: int = 0

    def record(self, metric: MetricName, scores: Mapping[MetricName, float]) -> None:
        """Count a validation, unless it has not measured the metric, as happens before the first decoding."""
        if metric not in scores:
            return
        signed = get_metric(metric).signed
        if self.best is None or signed(scores[metric]) > signed(self.best):
            self.best = scores[metric]
            self.length = 0
        else:
            self.length += 1


class ModelProgress(RunProgress):
    """The progress of a model's training."""

    position: DataPosition = DataPosition()
    tokens: int = 0  # target tokens learned from, or images
    skips: dict[str, int] = {}  # skipped updates, by reason
    skips_in_a_row: int = 0

    validated: Moment = Moment()  # of the last validation
    validation_seconds: float = 0.0  # that it took
    completely_validated: int = 0  # the last step at which every metric was measured
    early_stopping: Stagnation = Stagnation()
    plateau: Stagnation = Stagnation()
    plateaus: int = 0  # times that the schedule `plateau` has lowered the rate

    # Since the last point of the curves:
    unreported: list[UpdateStatistics] = []
    unreported_seconds: float = 0.0

    # Only in a run that tunes. Its baseline is a validation before the first update.
    baseline_due: bool = False
    baseline_score: float | None = None
    baseline_base_domain: dict[MetricName, float] = {}  # the baseline's scores on the base's own validation pairs
    earlier_updates: int = 0  # of the base, if its schedule goes on
    earlier_epochs: float = 0.0  # of the base, if its place in the data goes on

    @property
    def finished(self) -> bool:
        """Whether the last update has been made, and then been validated by every metric."""
        return self.stop_reason is not None and self.completely_validated == self.step

    @property
    def epochs(self) -> float:
        """This run's passes over the data."""
        return self.position.epochs_done - self.earlier_epochs

    def record_update(self, statistics: UpdateStatistics) -> None:
        """Count an update that has changed the weights."""
        self.step += 1
        self.skips_in_a_row = 0
        self.tokens += statistics.count
        self.unreported.append(statistics)

    def record_skip(self, reason: SkipReason) -> None:
        """Count a skipped update. An overflow is routine under fp16, so it does not count towards `skips_in_a_row`."""
        self.skips[reason] = self.skips.get(reason, 0) + 1
        if reason != "overflow":
            self.skips_in_a_row += 1

    def advance(self, position: DataPosition, seconds: float, budget: RunSettings, final_validations: int = 1) -> None:
        """Move on in data and time, and see how much of the budget is spent.

        A budget of minutes keeps back time for the `final_validations`, but never more than half of itself.
        """
        self.position = position
        self.seconds = seconds
        spent_by_limit = {}
        if budget.max_updates:
            spent_by_limit["max_updates"] = self.step / budget.max_updates
        if budget.max_epochs:
            spent_by_limit["max_epochs"] = self.epochs / budget.max_epochs
        if budget.max_minutes:
            total_seconds = 60 * budget.max_minutes
            training_seconds = max(total_seconds - final_validations * self.validation_seconds, total_seconds / 2)
            spent_by_limit["max_minutes"] = seconds / training_seconds
        self.spend_budget(spent_by_limit)

    def validation_due(self, settings: RunSettings) -> bool:
        """Return whether to validate now: before a tuning's first update, after the last, or at the set interval."""
        if self.baseline_due or self.stop_reason:
            return not self.finished
        if self.step == self.validated.step:
            return False
        if settings.validate_every:
            return self.step % settings.validate_every == 0
        seconds_trained = self.seconds - self.validated.seconds
        if settings.max_minutes and seconds_trained < _MIN_TRAINING_PER_VALIDATION * self.validation_seconds:
            return False
        num_validations = settings.num_validations or 1
        return int(self.fraction * num_validations) > int(self.validated.fraction * num_validations)

    def record_validation(self, scores: Mapping[MetricName, float], seconds: float, settings: RunSettings) -> None:
        """Count a validation that has ended at `seconds`. It may lower the rate on a plateau, or stop the run early."""
        self.validation_seconds = seconds - self.seconds
        self.seconds = seconds
        self.validated = self.now()
        selection_metric = resolved_value(settings.selection_metric)
        if self.baseline_due:
            self.baseline_due = False
            self.baseline_score = scores[selection_metric]
            if self.early_stopping.best is not None or self.plateau.best is not None:
                return  # the base's run has counted this score already
        if isinstance(settings.schedule, Plateau):
            self.plateau.record(settings.schedule.metric or selection_metric, scores)
            if self.plateau.length > settings.schedule.patience:
                self.plateaus += 1
                self.plateau.length = 0
        if settings.early_stopping:
            self.early_stopping.record(settings.early_stopping.metric or selection_metric, scores)
            if self.early_stopping.length >= settings.early_stopping.patience and self.epochs >= 1:
                self.stop_reason = self.stop_reason or "early_stopping"
