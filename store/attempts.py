"""Claims and leases. An attempt's number is its right to write: once the job has moved on, it is void."""

from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from tolmach.store import history, jobs, models
from tolmach.store.database import now
from tolmach.store.tables import Attempt, Document, Job, Outcome


@dataclass(frozen=True)
class Claim:
    job_id: str
    attempt: int


class ClaimLost(Exception):
    """The job has been taken from this attempt, which must end its processes and write nothing more."""


def claim(db: Session, worker: str, lease_seconds: float) -> Claim | None:
    """Start the oldest queued job. Of workers that race for one, exactly one gets it."""
    queued = Job.state == "queued"
    oldest = select(Job.id).where(queued).order_by(Job.created_at).limit(1).with_for_update(skip_locked=True)
    job = db.scalar(
        update(Job)
        .where(Job.id == oldest.scalar_subquery(), queued)
        .values(state="running", attempt=Job.attempt + 1)
        .returning(Job)
    )
    if job is None:
        return None
    expiry = now(db) + timedelta(seconds=lease_seconds)
    db.add(Attempt(job_id=job.id, number=job.attempt, worker=worker, lease_expires_at=expiry))
    history.rewind(db, job)
    return Claim(job.id, job.attempt)


def renew(db: Session, held: Claim, lease_seconds: float) -> Job:
    """Extend the lease and lock the job. Every transaction of a worker starts with this.

    A lease that has run out can still be renewed, as long as it has not been reaped.
    """
    job = jobs.lock(db, held.job_id)
    if job.state != "running" or job.attempt != held.attempt:
        raise ClaimLost
    _current(db, job).lease_expires_at = now(db) + timedelta(seconds=lease_seconds)
    return job


def finish(db: Session, job: Job, outcome: Outcome, result: Document | None = None, error: str | None = None) -> None:
    """End the current attempt of a locked job. A request to cancel wins over anything but success."""
    attempt = _current(db, job)
    attempt.outcome = "cancelled" if job.cancel_requested and outcome != "succeeded" else outcome
    attempt.finished_at, job.eta_seconds = now(db), None
    if attempt.outcome == "interrupted" or attempt.outcome == "lost":
        job.state = "queued"
        return
    job.state, job.finished_at = attempt.outcome, attempt.finished_at
    if job.state == "failed":
        job.error = error
    elif job.state == "succeeded":
        job.result, job.fraction = result, 1.0
        models.seal(db, job)


def reap(db: Session, max_attempts: int) -> None:
    """Take jobs from workers whose leases have run out, and queue them again or give them up."""
    current = (Attempt.job_id == Job.id) & (Attempt.number == Job.attempt)
    expired = select(Job.id).join(Attempt, current).where(Job.state == "running", Attempt.lease_expires_at < now(db))
    for job_id in db.scalars(expired.order_by(Job.id)).all():
        job = jobs.lock(db, job_id)
        if job.state != "running" or _current(db, job).lease_expires_at >= now(db):
            continue  # its worker, or another reconciler, was quicker
        job.lost_attempts += 1
        if job.lost_attempts < max_attempts:
            finish(db, job, "lost")
        else:
            error = f"The job lost its worker {job.lost_attempts} times. Check the workers' logs, then resume it."
            finish(db, job, "failed", error=error)


def _current(db: Session, job: Job) -> Attempt:
    return db.get_one(Attempt, (job.id, job.attempt), populate_existing=True)
