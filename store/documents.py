"""Documents to translate, and the leases under which API processes translate them.

A document is charged in the transaction that adds it, and refunded in the one in which it fails or is given up.
"""

from contextlib import suppress
from datetime import timedelta
from typing import Any

from sqlalchemy import Select, delete, func, select, update
from sqlalchemy.orm import Session, aliased

from tolmach.store import trash
from tolmach.store.artifacts import document_key
from tolmach.store.auth import keys, usage
from tolmach.store.errors import NotFound
from tolmach.store.installation import Store
from tolmach.store.sql.database import now
from tolmach.store.tables import DocumentTask, Key

KEPT_FOR = timedelta(days=7)
UNFINISHED = DocumentTask.state.in_(["queued", "translating"])


def add(db: Session, task: DocumentTask) -> None:
    """Queue a document, and count its characters towards its key's month."""
    db.add(task)
    db.flush()
    usage.add(db, task.key_id, _month(task), 1, task.characters)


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


def unfinished_by_key(db: Session) -> dict[str, int]:
    counts = select(DocumentTask.key_id, func.count()).where(UNFINISHED).group_by(DocumentTask.key_id)
    return dict(db.execute(counts).all())


def claim(db: Session, lease_seconds: float, only_of_idle_keys: bool = False) -> DocumentTask | None:
    """Take a document that nobody has: the oldest of the key that has the fewest in translation, in any process."""
    moment, other = now(db), aliased(DocumentTask)
    free = UNFINISHED & (DocumentTask.lease_expires_at.is_(None) | (DocumentTask.lease_expires_at < moment))
    num_translating = (
        select(func.count(other.id))
        .where(other.key_id == DocumentTask.key_id, other.state == "translating", other.lease_expires_at >= moment)
        .scalar_subquery()
    )
    candidates = select(DocumentTask.id).where(free).order_by(num_translating, DocumentTask.created_at)
    if only_of_idle_keys:
        candidates = candidates.where(num_translating == 0)
    # Read first, because on SQLite even a write that changes nothing waits for its turn.
    if (next_id := db.scalar(candidates.limit(1))) is None:
        return None
    lease = {"attempt": DocumentTask.attempt + 1, "lease_expires_at": moment + timedelta(seconds=lease_seconds)}
    taken = update(DocumentTask).where(DocumentTask.id == next_id, free).values(state="translating", **lease)
    return db.scalar(taken.returning(DocumentTask))


def write_if_held(db: Session, claimed: DocumentTask, **values: Any) -> bool:
    """Change a claimed document's row, unless it has ended, been deleted or been taken by another process.

    Returns whether it was changed. One that fails thereby is refunded.
    """
    held = update(DocumentTask).filter_by(id=claimed.id, attempt=claimed.attempt, state="translating")
    is_held = db.scalar(held.values(**values).returning(DocumentTask.id)) is not None
    if is_held and values.get("state") == "failed":
        _refund(db, claimed, claimed.characters)
    return is_held


def fail_unfinished(db: Session, key: Key, error: str) -> None:
    """Fail and refund a key's unfinished documents. A process that holds one stops at its next write."""
    failing = update(DocumentTask).where(DocumentTask.key_id == key.id, UNFINISHED).values(state="failed", error=error)
    for task in sorted(db.scalars(failing.returning(DocumentTask)), key=_month):  # in the order that the meter locks
        _refund(db, task, task.characters)


def remove(db: Session, document_id: str) -> None:
    """Delete a document, and put its files into the trash. Of an unfinished one, the part not done is refunded."""
    row = delete(DocumentTask).filter_by(id=document_id)
    # Its progress is read as it is deleted, so that no other transaction can refund it too.
    unfinished = row.where(UNFINISHED).returning(DocumentTask).execution_options(populate_existing=True)
    if task := db.scalar(unfinished):
        due = usage.charge_if_abandoned(task.characters, task.attempt > 0, task.fraction)
        _refund(db, task, task.characters - due)
    db.execute(row)
    trash.add(db, [document_key(document_id)])


def delete_expired(db: Session) -> None:
    """Delete the documents that have ended and are past their time, and put their files into the trash."""
    expired = delete(DocumentTask).where(DocumentTask.created_at < now(db) - KEPT_FOR, ~UNFINISHED)
    trash.add(db, map(document_key, db.scalars(expired.returning(DocumentTask.id))))


def remove_abandoned_folders(store: Store) -> None:
    """Remove folders that have no row and are older than any document is kept. Release 0.1.0 could leave such."""
    with store.transaction() as db:
        known = set(db.scalars(select(DocumentTask.id)))
        oldest_kept = (now(db) - KEPT_FOR).timestamp()
    for folder in store.artifacts.root.glob(document_key("*")):
        with suppress(FileNotFoundError):
            if folder.name not in known and folder.stat().st_mtime < oldest_kept:
                store.artifacts.remove([document_key(folder.name)])


def _refund(db: Session, task: DocumentTask, characters: int) -> None:
    usage.refund(db, task.key_id, _month(task), characters)


def _month(task: DocumentTask) -> str:
    return f"{task.created_at:%Y-%m}"
