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

from sqlalchemy import ColumnElement, Select, bindparam, func, select, union_all, update
from sqlalchemy.orm import Session

from tolmach.store.tables import CurvePoint

_LOWEST_LEVEL = 5  # smaller bins hold too few points to be worth marking
TOP_LEVEL = 63  # of a point that every reader gets


class Point(NamedTuple):
    """One point of the curve `name`. Its value is None if it is not finite."""

    name: str
    step: int
    value: float | None
    time: datetime


def last_step(db: Session, job_id: str) -> int | None:
    """Return the highest step of any of the job's curves, or None if they have no points."""
    return db.scalar(select(func.max(CurvePoint.step)).where(CurvePoint.job_id == job_id))


def mark(db: Session, job_id: str, previous_end: int, end: int) -> None:
    """Mark the bins that have been completed by the curves' growing from the step `previous_end` to `end`."""
    same_row = [CurvePoint.job_id == job_id, CurvePoint.step == bindparam("at"), CurvePoint.name == bindparam("of")]
    # From the level above their highest differing bit on, both steps lie in one bin.
    for level in range(_LOWEST_LEVEL, (previous_end ^ end).bit_length()):
        candidates = _select_points(job_id, _bin_start(previous_end, level), _bin_start(end, level) - 1)
        if level > _LOWEST_LEVEL:
            candidates = candidates.where(_has_level_of_at_least(level - 1))
        if outline := _downsample(map(Point._make, db.execute(candidates)), level):
            raising = update(CurvePoint).where(*same_row, CurvePoint.level < level).values(level=level)
            db.connection().execute(raising, [{"at": point.step, "of": point.name} for point in outline])


def read(db: Session, job_id: str, names: Sequence[str], first: int, last: int | None, bins: int | None) -> list[Point]:
    """Return the points of the named curves, or without names of all, from step `first` to `last`, in their order.

    With `bins`, the range grows to at most so many whole bins, and only each bin's outline is returned.
    """
    end = last_step(db, job_id) or 0
    last = end if last is None else min(last, end)
    if first > last:
        return []
    level = 0
    while bins and (last >> level) - (first >> level) >= bins:
        level += 1
    in_range = _select_points(job_id, _bin_start(first, level), _bin_start(last, level) + (1 << level) - 1)
    if names:
        in_range = in_range.where(CurvePoint.name.in_(names))
    queries = [in_range]
    if level >= _LOWEST_LEVEL:
        # The last bin is not marked yet. It is made of a marked one of each lower level, or none, and a few steps.
        queries = [in_range.where(_has_level_of_at_least(level))]
        for lower in range(_LOWEST_LEVEL - 1, level):
            has_level = CurvePoint.level == (lower if lower >= _LOWEST_LEVEL else 0)
            queries.append(in_range.where(has_level, CurvePoint.step >= _bin_start(end, lower + 1)))
    return _downsample(map(Point._make, db.execute(union_all(*queries))), level)


def _select_points(job_id: str, first: int, last: int) -> Select[str, int, float | None, datetime]:
    columns = select(CurvePoint.name, CurvePoint.step, CurvePoint.value, CurvePoint.time)
    return columns.where(CurvePoint.job_id == job_id, CurvePoint.step.between(first, last))


def _has_level_of_at_least(level: int) -> ColumnElement[bool]:
    # The levels are listed one by one, because after a range of levels the index is of no use for the steps.
    return CurvePoint.level.in_(list(range(level, TOP_LEVEL + 1)))


def _bin_start(step: int, level: int) -> int:
    return step >> level << level


def _downsample(points: Iterable[Point], level: int) -> list[Point]:
    """Return the first, last, lowest and highest point of each curve in each bin, by step and then by name."""
    bins = defaultdict(list)
    for point in sorted(points, key=lambda point: point.step):
        bins[point.name, point.step >> level].append(point)
    outline = set()
    for members in bins.values():
        outline |= {members[0], members[-1]}
        finite = [point for point in members if point.value is not None]
        if finite:
            outline.add(min(finite, key=lambda point: point.value or 0))
            outline.add(max(finite, key=lambda point: point.value or 0))
        if len(finite) < len(members):  # a value that is not finite is the greatest spike of all
            outline.add(next(point for point in members if point.value is None))
    return sorted(outline, key=lambda point: (point.step, point.name))
