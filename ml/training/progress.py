"""How far a run has come. A checkpoint stores this, so that a later attempt goes on from the same place."""

from pydantic import BaseModel

from tolmach.ml.recipes.training import TrainingSettings
from tolmach.ml.training.batches import Position

_SIGNS = {"bleu": 1, "loss": -1}  # times the score, more is better
_MIN_TRAINING_PER_VALIDATION = 3  # seconds for each second, where the budget is time


class Best(BaseModel):
    step: int
    metric: str
    score: float
    metrics: dict[str, float]
    signature: str


class Validated(BaseModel):
    """Where the last validation ended, and how long it took."""

    step: int = 0
    fraction: float = 0.0
    seconds: float = 0.0
    duration: float = 0.0


class Progress(BaseModel):
    step: int = 0  # updates made
    position: Position = Position()
    seconds: float = 0.0
    fraction: float = 0.0  # of the budget, as of the last update
    validated: Validated = Validated()
    best: Best | None = None

    @property
    def finished(self) -> bool:
        return self.fraction == 1 and self.validated.step == self.step

    def shares(self, budget: TrainingSettings) -> dict[str, float]:
        """How much of each limit is used."""
        shares = {}
        if budget.max_updates:
            shares["max_updates"] = self.step / budget.max_updates
        if budget.max_epochs:
            shares["max_epochs"] = self.position.epochs_done / budget.max_epochs
        if budget.max_minutes:
            # Time is set aside for the last validation, which counts too.
            total = 60 * budget.max_minutes
            shares["max_minutes"] = self.seconds / max(total - self.validated.duration, total / 2)
        return shares

    def advance(self, position: Position, seconds: float, budget: TrainingSettings) -> None:
        self.step += 1
        self.position = position
        self.seconds = seconds
        self.fraction = min(1.0, max(self.fraction, *self.shares(budget).values()))

    def validation_due(self, settings: TrainingSettings) -> bool:
        last = self.validated
        if self.step == last.step:
            return False
        if self.fraction == 1:
            return True
        if settings.validate_every:
            return self.step % settings.validate_every == 0
        # Otherwise slow validations would fall due one after another, and use up the time by themselves.
        if settings.max_minutes and self.seconds - last.seconds < _MIN_TRAINING_PER_VALIDATION * last.duration:
            return False
        count = settings.num_validations or 1
        return int(self.fraction * count) > int(last.fraction * count)

    def note_validation(self, duration: float) -> None:
        self.seconds += duration
        self.validated = Validated(step=self.step, fraction=self.fraction, seconds=self.seconds, duration=duration)

    def offer(self, candidate: Best) -> None:
        """Keep the better of the two. On a tie the newer wins."""
        sign = _SIGNS[candidate.metric]
        if self.best is None or sign * candidate.score >= sign * self.best.score:
            self.best = candidate

    def eta_seconds(self) -> float | None:
        return self.seconds * (1 - self.fraction) / self.fraction if self.fraction else None
