"""What every part of the comparison is given, and what it gives back."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Bench:
    """The settings of one run of the comparison."""

    data: Path
    workshop: Path  # the folder for environments and models, which later runs use again
    rounds: int  # how often each speed is measured
    scale: float  # a factor on every budget of time


@dataclass(frozen=True)
class Row:
    """One figure of the table, with the bound that it must reach and the one that it aims at, if it has them."""

    measure: str
    values: Sequence[float]  # one for each round or seed
    must: float | None = None
    aim: float | None = None
    lower_is_better: bool = False

    @property
    def verdict(self) -> str:
        """Whether the median has reached the bounds, or an empty text if there are none."""
        if self.must is None:
            return ""
        sign = -1 if self.lower_is_better else 1
        median = statistics.median(self.values)
        if sign * median < sign * self.must:
            return "missed"
        return "aim reached" if self.aim is not None and sign * median >= sign * self.aim else "reached"

    def cells(self) -> list[str]:
        spread = f"{_short(min(self.values))} to {_short(max(self.values))}" if len(self.values) > 1 else ""
        limits = ["" if limit is None else f"{limit:g}" for limit in (self.must, self.aim)]
        return [self.measure, _short(statistics.median(self.values)), spread, *limits, self.verdict]


@dataclass(frozen=True)
class Findings:
    """What one part has measured: its rows of the table, and further details for the JSON file."""

    rows: list[Row]
    details: dict[str, Any] = field(default_factory=dict)


def ratios(numerators: Sequence[float], denominators: Sequence[float]) -> list[float]:
    """Return the ratio in each round, so that both sides were measured under the same load of the machine."""
    return [numerator / denominator for numerator, denominator in zip(numerators, denominators, strict=True)]


def _short(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.2f}"
