"""The result of a `sweep` job."""

from typing import Literal

from tolmach.ml.tasks.catalog import JobState
from tolmach.ml.tasks.gate.result import GateVerdict
from tolmach.ml.tasks.result import JobResult, ResultPart


class TrialSummary(ResultPart):
    """One trial of a sweep."""

    job: str
    state: JobState | Literal["pruned"]
    values: dict[str, bool | int | float | str]
    """The values that it tried, by the dotted paths of their fields."""
    score: float | None
    """The score of its best checkpoint, or null if it has none."""


class SweepResult(JobResult):
    """The trials of a sweep, and the best of them."""

    metric: str
    best: TrialSummary
    trials: list[TrialSummary]
    gate: GateVerdict | None = None

    def summary(self) -> str:
        values = ", ".join(f"{path} {value}" for path, value in self.best.values.items())
        text = f"The best of {len(self.trials)} trials, with {values}, has a {self.metric} of {self.best.score:.2f}."
        return f"{text}\n{self.gate.summary()}" if self.gate else text
