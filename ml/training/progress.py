"""How far a run has come. A checkpoint stores this, so that a later attempt goes on from the same place."""

from pydantic import BaseModel

from tolmach.ml.recipes.training import TrainingSettings
from tolmach.ml.training.batches import Position

_SIGNS = {"bleu": 1, "loss": -1}  # times the score, more is better


class Best(BaseModel):
    step: int
    metric: str
    score: float
    metrics: dict[str, float]
    signature: str


class Progress(BaseModel):
    step: int = 0  # updates made
    position: Position = Position()
    seconds: float = 0.0
    fraction: float = 0.0  # of the budget, as of the last update
    validated_fraction: float = 0.0
    validation_seconds: float = 0.0  # of the last one
    best: Best | None = None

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
            shares["max_minutes"] = self.seconds / max(total - self.validation_seconds, total / 2)
        return shares

    def advance(self, position: Position, seconds: float, budget: TrainingSettings) -> None:
        self.step += 1
        self.position = position
        self.seconds = seconds
        self.fraction = min(1.0, max(self.fraction, *self.shares(budget).values()))

    def validation_due(self, settings: TrainingSettings) -> bool:
        if settings.validate_every:
            return self.step % settings.validate_every == 0 or self.fraction == 1
        count = settings.num_validations or 1
        return int(self.fraction * count) > int(self.validated_fraction * count)

    def offer(self, candidate: Best) -> None:
        """Keep the better of the two. On a tie the newer wins."""
        sign = _SIGNS[candidate.metric]
        if self.best is None or sign * candidate.score >= sign * self.best.score:
            self.best = candidate

    def eta_seconds(self) -> float | None:
        return self.seconds * (1 - self.fraction) / self.fraction if self.fraction else None
