"""Cheap summaries of what can change, from which the API tells its clients that it is time to read again."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from tolmach.store.jobs import downsampling
from tolmach.store.models import loans
from tolmach.store.sql.database import now
from tolmach.store.tables import (
    Allocation,
    Checkpoint,
    Corpus,
    CurvePoint,
    DocumentTask,
    Glossary,
    Job,
    Key,
    Loan,
    MemoryImport,
    MemorySuggestion,
    Model,
    ReviewTally,
    Samples,
    TranslationMemory,
    Version,
    Worker,
)


def summaries(db: Session) -> dict[str, object]:
    """Return for each topic a value that differs from the last one if something in that topic has changed.

    The topics are the lists that clients show, such as `jobs`, and `job:ID` for each running job.
    """
    job_states = select(Job.state, func.count()).group_by(Job.state)
    corpus_states = select(Corpus.state, func.count(), func.max(Corpus.created_at)).group_by(Corpus.state)
    # A version changes only while its job runs, and the end of a job is news under `jobs`.
    versions = select(Version.job_id, Version.checkpoint_id).join(Job).where(Job.state == "running")
    workers = select(Worker.id, Worker.stopping, Worker.lease_expires_at >= now(db))
    allocations = select(Allocation.job_id, Allocation.attempt, Allocation.node).where(~Allocation.released)
    topics: dict[str, object] = {
        "jobs": (set(db.execute(job_states)), db.scalar(select(func.max(Job.finished_at)))),
        "corpora": set(db.execute(corpus_states)),
        "models": (
            set(db.execute(select(Model.name, Model.last_version, Model.served_version, Model.chosen_at))),
            set(db.execute(versions)),
            db.scalar(select(func.count()).select_from(Version)),
            _summary_of_loans(db),
        ),
        "workers": (set(db.execute(workers)), set(db.execute(allocations))),
        "glossaries": set(db.execute(select(Glossary.id, Glossary.revision))),
        "memories": _summary_of_memories(db),
        "documents": db.execute(select(func.count(), func.max(DocumentTask.created_at))).one(),
        "keys": db.execute(select(func.count(), func.max(Key.revoked_at))).one(),
    }
    running = select(Job.id, Job.attempt, Job.step, Job.fraction, Job.best_score, Job.cancel_requested)
    for progress in db.execute(running.where(Job.state == "running")):
        topics[f"job:{progress.id}"] = progress, _summary_of_outputs(db, progress.id)
    return topics


def _summary_of_loans(db: Session) -> object:
    """Return a value that changes with the terms of what the project has lent or borrowed, and with promotions."""
    borrowed = loans.borrowed(db).values()
    both_ways = [*db.scalars(select(Loan)), *borrowed]
    served = [(loan.chosen_at, getattr(loans.served_version(db, loan), "number", None)) for loan in borrowed]
    return {(loan.project, loan.model_name, loan.borrower, loan.access, *loan.shares) for loan in both_ways}, served


def _summary_of_memories(db: Session) -> object:
    """Return a value that changes with the memories, their entries, imports, suggestions and statistics."""
    memory = TranslationMemory
    return (
        set(db.execute(select(memory.id, memory.state, memory.revision, memory.chosen_at))),
        set(db.execute(select(MemoryImport.state, func.count()).group_by(MemoryImport.state))),
        db.execute(select(func.count(), func.max(MemorySuggestion.created_at))).one(),
        db.scalar(select(func.sum(ReviewTally.segments))),
    )


def _summary_of_outputs(db: Session, job_id: str) -> object:
    """Return a value that changes with a job's curves, samples and checkpoints."""
    step = downsampling.last_step(db, job_id)
    # A validation adds points to a step that has some already.
    num_points = select(func.count()).where(CurvePoint.job_id == job_id, CurvePoint.step == step)
    last_sampled = select(func.max(Samples.step)).where(Samples.job_id == job_id)
    checkpoints = select(Checkpoint.id, Checkpoint.score, Checkpoint.best).where(Checkpoint.job_id == job_id)
    return step, db.scalar(num_points), db.scalar(last_sampled), set(db.execute(checkpoints))
