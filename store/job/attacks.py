"""What a job can take over from an earlier attack."""

from sqlalchemy.orm import Session

from tolmach.store.errors import Invalid
from tolmach.store.job import jobs
from tolmach.store.model import checkpoints
from tolmach.store.tables import Checkpoint, Job


def finished(db: Session, job_id: str) -> Job:
    """Only such a job's checkpoints and artifacts never change, so nothing needs to be pinned."""
    job = jobs.get(db, job_id)
    if job.kind != "attack":
        raise Invalid(f"Job {job.id} is of the kind {job.kind!r}. Name an attack.")
    if job.state != "succeeded":
        raise Invalid(f"Attack {job.id} is in the state {job.state}. Name one that has succeeded.")
    return job


def agent(db: Session, job: Job) -> Checkpoint | None:
    return next((checkpoint for checkpoint in checkpoints.in_use(db, job.id) if checkpoint.best), None)
