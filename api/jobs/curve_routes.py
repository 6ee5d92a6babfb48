"""Jobs' curves."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query

from tolmach.api.auth import model_access
from tolmach.api.auth.dependencies import MayRead, StoreDep
from tolmach.api.http.schemas import MAX_INTEGER, Label, View
from tolmach.store.job import downsampling, jobs
from tolmach.store.tables import Metric

router = APIRouter(tags=["jobs"])

Names = Annotated[list[Label], Query(default_factory=list, max_length=100, description="Only these curves.")]
Step = Annotated[int, Query(ge=0, le=MAX_INTEGER)]
Bins = Annotated[int, Query(ge=1, le=10_000)]


class PointView(View):
    step: int
    value: float | None
    time: datetime


Curves = dict[str, list[PointView]]


def curves(points: Iterable[Metric | downsampling.Point]) -> Curves:
    by_name: Curves = {}
    for point in points:
        by_name.setdefault(point.name, []).append(PointView(step=point.step, value=point.value, time=point.time))
    return by_name


@router.get("/jobs/{id}/metrics")
def get_metrics(
    id: Label,
    store: StoreDep,
    _: MayRead,
    name: Names,
    from_step: Step = 0,
    to_step: Step = MAX_INTEGER,
    bins: Annotated[int | None, Query(ge=1, le=10_000)] = None,
) -> Curves:
    """With `bins`, the steps fall into at most so many, and each keeps its first, last, lowest and highest point."""
    with store.transaction() as db:
        return curves(downsampling.read(db, jobs.get(db, id).id, name, from_step, to_step, bins))


@router.get("/metrics")
def get_many_metrics(
    job: Annotated[list[Label], Query(max_length=100)], store: StoreDep, key: MayRead, name: Names, bins: Bins = 100
) -> dict[str, Curves]:
    """The thinned curves of several jobs, by job."""
    with store.transaction() as db:
        for job_id in job:
            model_access.require_job(db, key, job_id)
        return {id: curves(downsampling.read(db, jobs.get(db, id).id, name, 0, None, bins)) for id in job}
