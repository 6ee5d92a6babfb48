"""Long curves in few points, with their spikes (M4: Jugel et al., 2014).

At level L, a bin is 2^L steps. A curve is drawn faithfully from each bin's first, last, lowest and highest point.
Those are among the same points of the bin's two halves, so one number in each row, the highest level that needs
it, lets a reader fetch about as many rows as it draws.

A bin is marked when the first point beyond it arrives. Marks are never taken back: a rewind may leave too many,
which costs a few rows and loses none.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Select, bindparam, func, select, union_all, update
from sqlalchemy.orm import Session

from tolmach.store.tables import Metric

_LOWEST_LEVEL = 5  # smaller bins hold too few points to be worth marking
TOP_LEVEL = 63  # of a point that every reader gets


class Point(NamedTuple):
    name: str
    step: int
    value: float | None
    time: datetime


def last_step(db: Session, job_id: str) -> int | None:
    return db.scalar(select(func.max(Metric.step)).where(Metric.job_id == job_id))


def mark(db: Session, job_id: str, earlier: int, step: int) -> None:
    """Mark the bins that have been completed since the curves ended at `earlier`, now that they end at `step`."""
    same_row = [Metric.job_id == job_id, Metric.step == bindparam("at"), Metric.name == bindparam("of")]
    for level in range(_LOWEST_LEVEL, (earlier ^ step).bit_length()):
        candidates = _points(job_id, _start(earlier, level), _start(step, level) - 1)
        if level > _LOWEST_LEVEL:
            candidates = candidates.where(Metric.level.in_(_levels(level - 1)))
        if needed := _thin(map(Point._make, db.execute(candidates)), level):
            raised = update(Metric).where(*same_row, Metric.level < level).values(level=level)
            db.connection().execute(raised, [{"at": point.step, "of": point.name} for point in needed])


def read(db: Session, job_id: str, names: Sequence[str], first: int, last: int | None, bins: int | None) -> list[Point]:
    """In the order of their steps. With `bins`, the range grows to whole bins, of which there are at most so many."""
    end = last_step(db, job_id) or 0
    last, level = end if last is None else min(last, end), 0
    if first > last:
        return []
    while bins and (last >> level) - (first >> level) >= bins:
        level += 1
    wanted = _points(job_id, _start(first, level), _start(last, level) + (1 << level) - 1)
    if names:
        wanted = wanted.where(Metric.name.in_(names))
    parts = [wanted]
    if level >= _LOWEST_LEVEL:
        # The last bin is not marked yet. It is made of a marked one of each lower level, or none, and a few steps.
        parts = [wanted.where(Metric.level.in_(_levels(level)))]
        for lower in range(_LOWEST_LEVEL - 1, level):
            marked = Metric.level == (lower if lower >= _LOWEST_LEVEL else 0)
            parts.append(wanted.where(marked, Metric.step >= _start(end, lower + 1)))
    return _thin(map(Point._make, db.execute(union_all(*parts))), level)


def _points(job_id: str, first: int, last: int) -> Select[str, int, float | None, datetime]:
    columns = select(Metric.name, Metric.step, Metric.value, Metric.time)
    return columns.where(Metric.job_id == job_id, Metric.step.between(first, last))


def _levels(lowest: int) -> list[int]:
    """One by one, because the index is of no use for steps after a range of levels."""
    return list(range(lowest, TOP_LEVEL + 1))


def _start(step: int, level: int) -> int:
    return step >> level << level


def _thin(points: Iterable[Point], level: int) -> list[Point]:
    bins = defaultdict(list)
    for point in sorted(points, key=lambda point: point.step):
        bins[point.name, point.step >> level].append(point)
    kept = set()
    for members in bins.values():
        kept |= {members[0], members[-1]}
        if finite := [point for point in members if point.value is not None]:
            kept |= {extreme(finite, key=lambda point: point.value or 0) for extreme in (min, max)}
        if len(finite) < len(members):  # a value that is not finite is the greatest spike of all
            kept.add(next(point for point in members if point.value is None))
    return sorted(kept, key=lambda point: (point.step, point.name))
