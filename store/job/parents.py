"""Jobs that wait for others. Such a parent is `running`, but has no attempt under way and holds no device."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from tolmach.store.job import jobs
from tolmach.store.model import models
from tolmach.store.sql.database import now
from tolmach.store.tables import Job, JsonObject, Key


def begin(job: Job) -> None:
    job.state, job.supervising, job.finished_at = "running", True, None


def waiting_ids(db: Session) -> list[str]:
    return list(db.scalars(select(Job.id).where(Job.state == "running", Job.supervising).order_by(Job.created_at)))


def add_child(db: Session, parent: Job, recipe: JsonObject, resources: JsonObject, role: JsonObject) -> Job:
    child = jobs.create(db, recipe, resources, db.get_one(Key, parent.key_id), None)
    child.parent_id, child.role = parent.id, role
    return child


def succeed(db: Session, job: Job) -> None:
    job.state, job.fraction, job.finished_at = "succeeded", 1.0, now(db)
    models.seal(db, job)


def fail(db: Session, job: Job, error: str) -> None:
    jobs.cancel_children(db, job)
    job.state, job.error, job.finished_at = "failed", error, now(db)
