"""Cheap summaries of what can change. A summary that differs from the last says that it is time to read again."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from tolmach.store.job import downsampling
from tolmach.store.sql.database import now
from tolmach.store.tables import (
    Allocation,
    Checkpoint,
    Corpus,
    DocumentTask,
    Glossary,
    Job,
    Key,
    Metric,
    Model,
    Samples,
    Version,
    Worker,
)


def summaries(db: Session) -> dict[str, object]:
    """By topic. There is `job:ID` for each running job."""
    states = select(Job.state, func.count()).group_by(Job.state)
    corpora = select(Corpus.state, func.count(), func.max(Corpus.created_at)).group_by(Corpus.state)
    # A version changes only while its job runs, and the end of a job is news under `jobs`.
    versions = select(Version.job_id, Version.checkpoint_id).join(Job).where(Job.state == "running")
    workers = select(Worker.id, Worker.stopping, Worker.lease_expires_at >= now(db))
    held = select(Allocation.job_id, Allocation.attempt, Allocation.node).where(~Allocation.released)
    progress = select(Job.id, Job.attempt, Job.step, Job.fraction, Job.best_score, Job.cancel_requested)
    return {
        "jobs": (set(db.execute(states)), db.scalar(select(func.max(Job.finished_at)))),
        "corpora": set(db.execute(corpora)),
        "models": (
            set(db.execute(select(Model.name, Model.last_version, Model.served_version, Model.chosen_at))),
            set(db.execute(versions)),
            db.scalar(select(func.count()).select_from(Version)),
        ),
        "workers": (set(db.execute(workers)), set(db.execute(held))),
        "glossaries": db.execute(select(func.count(), func.max(Glossary.created_at))).one(),
        "documents": db.execute(select(func.count(), func.max(DocumentTask.created_at))).one(),
        "keys": db.execute(select(func.count(), func.max(Key.revoked_at))).one(),
        **{f"job:{job.id}": (job, _outputs(db, job.id)) for job in db.execute(progress.where(Job.state == "running"))},
    }


def _outputs(db: Session, job_id: str) -> object:
    step = downsampling.last_step(db, job_id)
    points = select(func.count()).where(Metric.job_id == job_id, Metric.step == step)  # a validation adds to its step
    samples = select(func.max(Samples.step)).where(Samples.job_id == job_id)
    saved = select(Checkpoint.id, Checkpoint.score, Checkpoint.best).where(Checkpoint.job_id == job_id)
    return step, db.scalar(points), db.scalar(samples), set(db.execute(saved))
