"""Documents to translate, and the leases under which API processes translate them."""

from datetime import timedelta
from typing import Any

from sqlalchemy import Select, delete, func, select, update
from sqlalchemy.orm import Session

from tolmach.store import keys
from tolmach.store.database import now
from tolmach.store.errors import NotFound
from tolmach.store.tables import DocumentTask, Key

KEPT_FOR = timedelta(days=7)
_UNFINISHED = DocumentTask.state.in_(["queued", "translating"])


def get(db: Session, document_id: str, key: Key) -> DocumentTask:
    """Only the key that has sent a document sees it, and an admin's."""
    found = db.get(DocumentTask, document_id)
    if found is None or not (found.key_id == key.id or keys.allows(key, "admin")):
        raise _missing(document_id)
    return found


def get_by_secret(db: Session, document_id: str, secret: str) -> DocumentTask:
    """A secret may travel in a link, so it ends with its key, and on time even if its document is still there."""
    query = select(DocumentTask).filter_by(id=document_id, secret_digest=keys.digest(secret)).join(Key)
    if found := db.scalar(query.where(Key.revoked_at.is_(None), DocumentTask.created_at >= now(db) - KEPT_FOR)):
        return found
    raise _missing(document_id)


def newest_first(key_id: str | None) -> Select[DocumentTask]:
    """Select the documents that one key has sent, or with None those of all keys."""
    query = select(DocumentTask).order_by(DocumentTask.created_at.desc(), DocumentTask.id)
    return query.filter_by(key_id=key_id) if key_id else query


def _missing(document_id: str) -> NotFound:
    return NotFound(f"You have no document with the id {document_id!r}. Each is deleted after {KEPT_FOR.days} days.")


def unfinished(db: Session) -> int:
    return db.execute(select(func.count()).where(_UNFINISHED)).scalar_one()


def claim(db: Session, lease_seconds: float) -> DocumentTask | None:
    """Take the oldest that nobody has, or whose lease has run out."""
    moment = now(db)
    free = _UNFINISHED & (DocumentTask.lease_expires_at.is_(None) | (DocumentTask.lease_expires_at < moment))
    # Read first, because on SQLite even a write that changes nothing waits for its turn.
    if (oldest := db.scalar(select(DocumentTask.id).where(free).order_by(DocumentTask.created_at).limit(1))) is None:
        return None
    lease = {"attempt": DocumentTask.attempt + 1, "lease_expires_at": moment + timedelta(seconds=lease_seconds)}
    taken = update(DocumentTask).where(DocumentTask.id == oldest, free).values(state="translating", **lease)
    return db.scalar(taken.returning(DocumentTask))


def write_if_held(db: Session, claimed: DocumentTask, **values: Any) -> bool:
    """False if it has been deleted, or taken by another process."""
    held = update(DocumentTask).filter_by(id=claimed.id, attempt=claimed.attempt, state="translating")
    return db.scalar(held.values(**values).returning(DocumentTask.id)) is not None


def fail_unfinished(db: Session, key: Key, error: str) -> None:
    """Fail a key's documents that wait or are being translated. A process that holds one stops at its next write."""
    db.execute(
        update(DocumentTask).where(DocumentTask.key_id == key.id, _UNFINISHED).values(state="failed", error=error)
    )


def delete_expired(db: Session) -> list[str]:
    expired = delete(DocumentTask).where(DocumentTask.created_at < now(db) - KEPT_FOR, ~_UNFINISHED)
    return list(db.scalars(expired.returning(DocumentTask.id)))
