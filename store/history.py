"""What a job has produced so far: metrics, samples and checkpoints."""

from collections.abc import Mapping
from datetime import datetime

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from tolmach.store import models
from tolmach.store.database import insert_if_absent
from tolmach.store.tables import Checkpoint, Document, Job, Metric, Samples, new_id

# A worker that could not tell whether its commit went through records the same things again, which is harmless.


def add_metrics(db: Session, job: Job, step: int, values: Mapping[str, float | None], time: datetime) -> None:
    for name, value in values.items():
        insert_if_absent(db, Metric, job_id=job.id, step=step, name=name, value=value, time=time)


def add_samples(db: Session, job: Job, step: int, samples: list[Document]) -> None:
    insert_if_absent(db, Samples, job_id=job.id, step=step, samples=samples)


def add_checkpoint(db: Session, checkpoint: Checkpoint) -> None:
    """One that was saved unscored, because its validation was interrupted, keeps its id when the score comes."""
    same_job = Checkpoint.job_id == checkpoint.job_id
    if checkpoint.best:
        db.execute(update(Checkpoint).where(same_job).values(best=False))
    checkpoint.id = db.scalar(select(Checkpoint.id).where(same_job, Checkpoint.step == checkpoint.step)) or new_id()
    db.merge(checkpoint)
    db.flush()
    if checkpoint.best:
        models.follow_best(db, checkpoint)


def last_checkpoint(db: Session, job_id: str) -> Checkpoint | None:
    return db.scalar(select(Checkpoint).where(Checkpoint.job_id == job_id).order_by(Checkpoint.step.desc()).limit(1))


def metrics(db: Session, job_id: str, from_step: int = 0) -> list[Metric]:
    points = select(Metric).where(Metric.job_id == job_id, Metric.step >= from_step)
    return list(db.scalars(points.order_by(Metric.step, Metric.name)))


def rewind(db: Session, job: Job) -> None:
    """Forget what came after the last checkpoint, because the next attempt does those steps again."""
    checkpoint = last_checkpoint(db, job.id)
    step = checkpoint.step if checkpoint else 0
    if step < job.step:
        job.step, job.fraction = step, job.fraction * step / job.step
    db.execute(delete(Metric).where(Metric.job_id == job.id, Metric.step > step))
    db.execute(delete(Samples).where(Samples.job_id == job.id, Samples.step > step))
