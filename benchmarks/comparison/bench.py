"""What every part of the comparison is given, and what it gives back."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Bench:
    data: Path
    workshop: Path  # for environments and models, which later runs use again
    rounds: int  # of each speed
    scale: float  # of every budget


@dataclass(frozen=True)
class Row:
    measure: str
    values: Sequence[float]  # one for each round or seed
    must: float | None = None
    aim: float | None = None
    lower_is_better: bool = False

    @property
    def verdict(self) -> str:
        if self.must is None:
            return ""
        sign, median = -1 if self.lower_is_better else 1, statistics.median(self.values)
        if sign * median < sign * self.must:
            return "missed"
        return "aim reached" if self.aim is not None and sign * median >= sign * self.aim else "reached"

    def cells(self) -> list[str]:
        spread = f"{_short(min(self.values))} to {_short(max(self.values))}" if len(self.values) > 1 else ""
        limits = ["" if limit is None else f"{limit:g}" for limit in (self.must, self.aim)]
        return [self.measure, _short(statistics.median(self.values)), spread, *limits, self.verdict]


@dataclass(frozen=True)
class Findings:
    rows: list[Row]
    details: dict[str, Any] = field(default_factory=dict)


def ratios(ours: Sequence[float], theirs: Sequence[float]) -> list[float]:
    """Round by round, so that both sides saw the same mood of the machine."""
    return [one / other for one, other in zip(ours, theirs, strict=True)]


def _short(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.2f}"
