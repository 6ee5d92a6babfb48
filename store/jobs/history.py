"""A job's curves and sample translations.

Adding the same thing twice is harmless, so a worker that cannot tell whether its commit went through records it again.
"""

from collections.abc import Mapping
from datetime import datetime

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from tolmach.store.jobs import downsampling
from tolmach.store.sql.database import insert_if_absent
from tolmach.store.tables import CurvePoint, Job, JsonObject, Samples


def add_metrics(db: Session, job: Job, step: int, values: Mapping[str, float | None], time: datetime) -> None:
    """Add a point to each of the curves that `values` names. None stands for a value that is not finite."""
    job.step = max(job.step, step)
    previous_end = downsampling.last_step(db, job.id) or 0
    level = downsampling.TOP_LEVEL if step < previous_end else 0  # a late point's bins may have been marked without it
    for name, value in values.items():
        insert_if_absent(db, CurvePoint, job_id=job.id, step=step, name=name, value=value, time=time, level=level)
    if step > previous_end:
        downsampling.mark(db, job.id, previous_end, step)


def add_samples(db: Session, job: Job, step: int, samples: list[JsonObject]) -> None:
    """Add the sample outputs of one validation."""
    insert_if_absent(db, Samples, job_id=job.id, step=step, samples=samples)


def metrics(db: Session, job_id: str, from_step: int = 0) -> list[CurvePoint]:
    """Return the points of all the job's curves from a step on, by step and then by name."""
    points = select(CurvePoint).where(CurvePoint.job_id == job_id, CurvePoint.step >= from_step)
    return list(db.scalars(points.order_by(CurvePoint.step, CurvePoint.name)))


def curve(db: Session, job_id: str, name: str) -> list[float]:
    """Return the finite values of one curve, in the order of their steps."""
    values = db.scalars(select(CurvePoint.value).filter_by(job_id=job_id, name=name).order_by(CurvePoint.step))
    return [value for value in values if value is not None]


def rewind(db: Session, job: Job, step: int) -> None:
    """Forget the progress, points and samples that came after the step, because the next attempt makes them again."""
    if step < job.step:
        job.fraction = job.fraction * step / job.step
        job.step = step
    db.execute(delete(CurvePoint).where(CurvePoint.job_id == job.id, CurvePoint.step > step))
    db.execute(delete(Samples).where(Samples.job_id == job.id, Samples.step > step))
