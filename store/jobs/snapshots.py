"""Where the copies of a memory's entries are that jobs have made, so that deletion and erasure can find them.

A job that translates with a memory has a snapshot of it, which it shares with its children. A tuning copies entries
into corpora. Each copy records the corpora that its entries had come from.
"""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from tolmach.store import trash
from tolmach.store.artifacts import job_root
from tolmach.store.jobs import inputs
from tolmach.store.tables import Corpus, Job, JobInputRow

_READS_A_MEMORY = inputs.has_input(JobInputRow.type == "memory")


def folder_key(job_id: str) -> str:
    """Return the storage key of the folder with a job's snapshot, and with any draft of that."""
    return f"{job_root(job_id)}/memory"


def snapshot_key(job: Job) -> str:
    """Return the storage key of the snapshot that a job reads. That of a gate's evaluation is its parent's."""
    return f"{folder_key(job.parent_id or job.id)}/snapshot"


def discard_all(db: Session, memory_name: str) -> None:
    """Put every snapshot of a memory into the trash. The caller has made sure that no job may still run with it."""
    job_ids = db.scalars(select(Job.id).where(inputs.reads("memory", memory_name), Job.parent_id.is_(None)))
    trash.add(db, map(folder_key, job_ids))


def jobs_with_text_of(db: Session, corpus_id: str) -> list[Job]:
    """Return the jobs whose snapshot has, or has had, entries that came from this corpus."""
    origins = db.execute(select(Job.id, Job.memory_corpus_ids).where(_READS_A_MEMORY))
    holder_ids = [job_id for job_id, corpus_ids in origins if corpus_id in corpus_ids]
    return list(db.scalars(select(Job).where(_READS_A_MEMORY, func.coalesce(Job.parent_id, Job.id).in_(holder_ids))))


def corpora_with_text_of(db: Session, corpus_id: str) -> list[Corpus]:
    """Return the corpora that tunings have taken from memories, and that have entries which came from this corpus."""
    return [corpus for corpus in db.scalars(select(Corpus)) if corpus_id in corpus.memory_corpus_ids]
