"""A job's curves and sample translations."""

from collections.abc import Mapping
from datetime import datetime

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from tolmach.store.job import downsampling
from tolmach.store.sql.database import insert_if_absent
from tolmach.store.tables import Job, JsonObject, Metric, Samples

# A worker that could not tell whether its commit went through records the same things again, which is harmless.


def add_metrics(db: Session, job: Job, step: int, values: Mapping[str, float | None], time: datetime) -> None:
    job.step = max(job.step, step)
    earlier = downsampling.last_step(db, job.id) or 0
    level = downsampling.TOP_LEVEL if step < earlier else 0  # its bins may have been marked without it
    for name, value in values.items():
        insert_if_absent(db, Metric, job_id=job.id, step=step, name=name, value=value, time=time, level=level)
    if step > earlier:
        downsampling.mark(db, job.id, earlier, step)


def add_samples(db: Session, job: Job, step: int, samples: list[JsonObject]) -> None:
    insert_if_absent(db, Samples, job_id=job.id, step=step, samples=samples)


def metrics(db: Session, job_id: str, from_step: int = 0) -> list[Metric]:
    points = select(Metric).where(Metric.job_id == job_id, Metric.step >= from_step)
    return list(db.scalars(points.order_by(Metric.step, Metric.name)))


def curve(db: Session, job_id: str, name: str) -> list[float]:
    points = db.scalars(select(Metric.value).filter_by(job_id=job_id, name=name).order_by(Metric.step))
    return [value for value in points if value is not None]


def rewind(db: Session, job: Job, step: int) -> None:
    """Forget what came after the step, because the next attempt does that again."""
    if step < job.step:
        job.step, job.fraction = step, job.fraction * step / job.step
    db.execute(delete(Metric).where(Metric.job_id == job.id, Metric.step > step))
    db.execute(delete(Samples).where(Samples.job_id == job.id, Samples.step > step))
