"""Corpora, and the leases under which workers import them."""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

from sqlalchemy import delete, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from tolmach.store import files, trash
from tolmach.store.artifacts import Artifacts, corpus_root
from tolmach.store.errors import Conflict, Invalid, NotFound
from tolmach.store.sql.database import advisory_lock, insert_if_absent, now
from tolmach.store.suggestions import nearest_or
from tolmach.store.tables import Corpus, Job

WAITING = (Corpus.state == "importing") & Corpus.lease_expires_at.is_(None)


def create(
    db: Session,
    name: str,
    file_ids: Sequence[str],
    source_language: str,
    target_language: str | None,
    options: dict[str, Any] | None = None,
) -> Corpus:
    """Until the import has detected them, the source language may be empty and the target language None."""
    advisory_lock(db, "pins")  # or a file could be deleted this moment
    for file_id in file_ids:
        files.get(db, file_id)
    _delete_failed(db, name)
    corpus = Corpus(
        name=name,
        file_ids=list(file_ids),
        source_language=source_language,
        target_language=target_language,
        options=options or {},
    )
    db.add(corpus)
    try:
        db.flush()
    except IntegrityError:
        raise _taken(name) from None
    return corpus


def require_free(db: Session, name: str) -> None:
    if db.scalar(select(Corpus.id).where(Corpus.name == name, Corpus.state != "failed")):
        raise _taken(name)


def adopt(db: Session, job: Job, storage_key: str, source_language: str, target_language: str, size: int) -> str:
    """Make a corpus of a job's output, and return its name. If that has been taken meanwhile, it gets another."""
    facts = {"source_language": source_language, "target_language": target_language, "size": size, "file_ids": []}
    _delete_failed(db, job.name)
    for name in (job.name, f"{job.name[:50]}-{job.id}"):
        insert_if_absent(db, Corpus, name=name, state="ready", job_id=job.id, storage_key=storage_key, **facts)
        if get(db, name).job_id == job.id:
            return name
    raise _taken(job.name)


def _delete_failed(db: Session, name: str) -> None:
    """Free the name of a failed import, and whatever its attempts have left on disk."""
    failed = delete(Corpus).where(Corpus.name == name, Corpus.state == "failed")
    trash.add(db, map(corpus_root, db.scalars(failed.returning(Corpus.id))))


def _taken(name: str) -> Conflict:
    return Conflict(f"A corpus named {name!r} exists, and a corpus never changes. Choose another name.")


def get(db: Session, name: str) -> Corpus:
    if (corpus := db.scalar(select(Corpus).where(Corpus.name == name))) is None:
        advice = nearest_or(
            "Add it under Corpora, or with `tolmach corpus add`.", name, db.scalars(select(Corpus.name))
        )
        raise NotFound(f"There is no corpus named {name!r}. {advice}")
    return corpus


def get_ready(db: Session, name: str) -> Corpus:
    corpus = get(db, name)
    if corpus.state == "importing":
        raise Conflict(f"The corpus {name!r} is still being imported. Try again when it is ready.")
    if corpus.state == "failed":
        raise Invalid(f"The corpus {name!r} could not be imported: {corpus.error}")
    return corpus


def folder(db: Session, name: str, artifacts: Artifacts) -> Path:
    corpus = get_ready(db, name)
    assert corpus.storage_key is not None  # set together with the state
    return artifacts.path(corpus.storage_key)


def claim(db: Session, lease_seconds: float) -> Corpus | None:
    """Take the oldest import that no worker has."""
    oldest = select(Corpus.id).where(WAITING).order_by(Corpus.created_at).limit(1).with_for_update(skip_locked=True)
    return db.scalar(
        update(Corpus)
        .where(Corpus.id == oldest.scalar_subquery(), WAITING)
        .values(attempt=Corpus.attempt + 1, lease_expires_at=now(db) + timedelta(seconds=lease_seconds))
        .returning(Corpus)
    )


def write_if_held(db: Session, claimed: Corpus, **values: Any) -> bool:
    """Change the row, unless the import has been taken from the worker that claimed it."""
    held = update(Corpus).where(
        Corpus.id == claimed.id,
        Corpus.attempt == claimed.attempt,
        Corpus.state == "importing",
        Corpus.lease_expires_at.is_not(None),
    )
    return db.scalar(held.values(**values).returning(Corpus.id)) is not None


def reap(db: Session, max_attempts: int) -> None:
    """Free the imports whose leases have run out, or give them up."""
    expired = update(Corpus).where(Corpus.state == "importing", Corpus.lease_expires_at < now(db))
    error = f"The import lost its worker {max_attempts} times. Check the workers' logs, then add the corpus again."
    db.execute(expired.where(Corpus.attempt >= max_attempts).values(state="failed", error=error))
    db.execute(expired.values(lease_expires_at=None))
