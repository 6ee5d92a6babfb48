"""A job's checkpoints: which is its best, and when one may go.

A folder is removed only after its row, so no row ever leads to a folder that pruning has taken.
"""

from datetime import UTC, datetime, timedelta

from sqlalchemy import ColumnElement, delete, or_, select, update
from sqlalchemy.orm import Session

from tolmach.store.job import jobs
from tolmach.store.model import models
from tolmach.store.sql.database import advisory_lock, now
from tolmach.store.tables import Checkpoint, Job, Version, new_id

SERVED_LATELY = timedelta(minutes=10)


def add(db: Session, job: Job, checkpoint: Checkpoint, best: bool) -> None:
    """One that is saved again, because its validation was interrupted, keeps its id when the score comes."""
    same = select(Checkpoint.id).filter_by(job_id=job.id, step=checkpoint.step, averaged=checkpoint.averaged)
    checkpoint.id, checkpoint.surplus = db.scalar(same) or new_id(), False
    db.merge(checkpoint)
    job.step, job.lost_attempts = max(job.step, checkpoint.step), 0
    if best:
        choose_best(db, job, checkpoint.storage_key)


def choose_best(db: Session, job: Job, storage_key: str | None) -> None:
    best = db.scalar(select(Checkpoint).filter_by(job_id=job.id, storage_key=storage_key))
    db.execute(update(Checkpoint).filter_by(job_id=job.id, best=True).values(best=False))
    if best:
        db.execute(update(Checkpoint).filter_by(id=best.id).values(best=True))
    job.best_score = best.score if best else None
    models.follow_best(db, job, best)


def in_use(db: Session, job_id: str) -> list[Checkpoint]:
    """Those that the job has not given up, the oldest first."""
    return list(db.scalars(select(Checkpoint).filter_by(job_id=job_id, surplus=False).order_by(Checkpoint.step)))


def storage_keys(db: Session, job_id: str | None = None) -> set[str]:
    """Of one job, or of all."""
    query = select(Checkpoint.storage_key)
    return set(db.scalars(query.filter_by(job_id=job_id) if job_id else query))


def give_up(db: Session, job: Job, keys: list[str]) -> list[str]:
    """The job needs these no longer. Returns those whose folders can be removed after the commit."""
    own = Checkpoint.job_id == job.id
    db.execute(update(Checkpoint).where(own, Checkpoint.storage_key.in_(keys)).values(surplus=True))
    return list({*delete_surplus(db, own), *keys} - storage_keys(db, job.id))


def delete_surplus(db: Session, *among: ColumnElement[bool]) -> list[str]:
    """Delete the rows that were given up and that nobody else needs. Returns their storage keys."""
    unneeded = select(Checkpoint.id).where(
        *among,
        Checkpoint.surplus,
        ~Checkpoint.pinned,
        or_(Checkpoint.served_at.is_(None), Checkpoint.served_at < now(db) - SERVED_LATELY),
        ~select(Version.number).where(Version.checkpoint_id == Checkpoint.id).exists(),
    )
    # A row that is locked is being pinned or served this moment.
    gone = delete(Checkpoint).where(Checkpoint.id.in_(unneeded.with_for_update(skip_locked=True).correlate(None)))
    return list(db.scalars(gone.returning(Checkpoint.storage_key)))


def pin(db: Session, reference: str) -> models.ResolvedModel:
    """Resolve a model that a job names, and keep its checkpoint for as long as that job."""
    advisory_lock(db, "pins")  # two jobs may name the same models in opposite orders
    found = models.resolve(db, reference)
    return found if found.checkpoint.pinned or _mark(db, found.checkpoint, pinned=True) else pin(db, reference)


def release_pins(db: Session) -> None:
    """Of those that wait only for that, and that no job names any more. The caller has the turn for pins."""
    for checkpoint in db.scalars(select(Checkpoint).where(Checkpoint.pinned, Checkpoint.surplus)).all():
        checkpoint.pinned = db.scalar(select(Job.id).where(jobs.mentions(f"@{checkpoint.id}")).limit(1)) is not None


def serve(db: Session, reference: str) -> models.ResolvedModel:
    """Resolve a model that a request names, and keep its checkpoint for a while. Most requests write nothing."""
    found = models.resolve(db, reference)
    noted = found.checkpoint.served_at
    if (noted and datetime.now(UTC) - noted < SERVED_LATELY / 10) or _mark(db, found.checkpoint, served_at=now(db)):
        return found
    return serve(db, reference)


def _mark(db: Session, checkpoint: Checkpoint, **values: object) -> bool:
    """False if it has just been pruned."""
    marked = db.scalar(update(Checkpoint).filter_by(id=checkpoint.id).values(**values).returning(Checkpoint.id))
    if marked is None:
        db.expire_all()
    return marked is not None
