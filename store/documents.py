"""Documents to translate, and the leases under which API processes translate them.

A document is charged in the transaction that adds it, and refunded in the one in which it fails or is deleted.
"""

from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import Select, delete, func, select, update
from sqlalchemy.orm import Session, aliased

from tolmach.store import tenancy, trash
from tolmach.store.artifacts import document_key
from tolmach.store.auth import keys, usage
from tolmach.store.errors import NotFound
from tolmach.store.installation import Store
from tolmach.store.sql.database import now
from tolmach.store.sql.leases import Leases
from tolmach.store.tables import DocumentTask, Key, TranslationMemory

RETENTION = timedelta(days=7)
UNFINISHED = DocumentTask.state.in_(["queued", "translating"])
_LEASES = Leases(
    DocumentTask,
    token=("id", "attempt"),
    held=(DocumentTask.state == "translating") & DocumentTask.lease_expires_at.is_not(None),
    released={"lease_expires_at": None},
)


def add(db: Session, task: DocumentTask) -> None:
    """Queue a document, and count its characters towards its key's month."""
    db.add(task)
    db.flush()
    usage.add(db, task.key_id, _month(task), 1, task.characters)


def get(db: Session, document_id: str, key: Key) -> DocumentTask:
    """Return a document to the key that has sent it, or to an admin's. Raise `NotFound` for any other key."""
    task = db.get(DocumentTask, document_id)
    if task is None or not (task.key_id == key.id or keys.allows(key, "admin")):
        raise _not_found(document_id)
    return task


def require_exists(db: Session, document_id: str) -> None:
    """Raise `NotFound` if a document has been deleted."""
    if db.get(DocumentTask, document_id) is None:
        raise _not_found(document_id)


def memory_names(db: Session, tasks: Iterable[DocumentTask]) -> dict[str | None, str]:
    """Return the names of these documents' memories by their ids. A deleted memory has none."""
    memory_ids = {task.memory_id for task in tasks if task.memory_id}
    names = select(TranslationMemory.id, TranslationMemory.name).where(TranslationMemory.id.in_(memory_ids))
    return {row.id: row.name for row in db.execute(names)} if memory_ids else {}


def get_by_secret(db: Session, document_id: str, secret: str) -> DocumentTask:
    """Return a document of any project to whoever has its secret, or raise `NotFound`.

    A secret may travel in a link, so it ends with its key, and on time even if its document is still there.
    """
    query = select(DocumentTask).filter_by(id=document_id, secret_digest=keys.digest(secret)).join(Key)
    with tenancy.across_projects():
        task = db.scalar(query.where(keys.valid(), DocumentTask.created_at >= now(db) - RETENTION))
    if task is None:
        raise _not_found(document_id)
    return task


def newest_first(key_id: str | None) -> Select[DocumentTask]:
    """Select the documents that one key has sent, or with None those of all keys."""
    query = select(DocumentTask).order_by(DocumentTask.created_at.desc(), DocumentTask.id)
    return query.filter_by(key_id=key_id) if key_id else query


def unfinished(db: Session) -> list[DocumentTask]:
    """Return the documents that are queued or being translated."""
    return list(db.scalars(select(DocumentTask).where(UNFINISHED)))


def unfinished_by_key(db: Session) -> dict[str, int]:
    """Return the number of documents that are queued or being translated, by the id of their key."""
    counts = select(DocumentTask.key_id, func.count()).where(UNFINISHED).group_by(DocumentTask.key_id)
    return dict(db.execute(counts).all())


def claim(db: Session, lease_seconds: float, only_of_idle_keys: bool = False) -> DocumentTask | None:
    """Lease a document that nobody has: the oldest of the key that has the fewest in translation, in any process.

    No reconciler runs beside the API, so a document whose lease has run out is claimed without being reaped first.
    """
    moment, sibling = now(db), aliased(DocumentTask)
    available = UNFINISHED & (DocumentTask.lease_expires_at.is_(None) | (DocumentTask.lease_expires_at < moment))
    num_translating = (
        select(func.count(sibling.id))
        .where(
            sibling.key_id == DocumentTask.key_id, sibling.state == "translating", sibling.lease_expires_at >= moment
        )
        .scalar_subquery()
    )
    candidates = select(DocumentTask.id).where(available).order_by(num_translating, DocumentTask.created_at)
    if only_of_idle_keys:
        candidates = candidates.where(num_translating == 0)
    # Read first, because on SQLite even a write that changes nothing waits for the write lock.
    next_id = db.scalar(candidates.limit(1))
    if next_id is None:
        return None
    still_available = (DocumentTask.id == next_id) & available
    return _LEASES.claim(db, still_available, lease_seconds, state="translating", attempt=DocumentTask.attempt + 1)


def renew(db: Session, claimed: DocumentTask, lease_seconds: float, **values: object) -> bool:
    """Extend the lease of a claimed document and set its values. A document that fails thereby is refunded.

    Return False, and change nothing, if it has ended, been deleted or been claimed by another process.
    """
    is_held = _LEASES.renew(db, claimed, lease_seconds, **values)
    if is_held and values.get("state") == "failed":
        _refund(db, claimed, claimed.characters)
    return is_held


def release(db: Session, claimed: DocumentTask, **values: object) -> bool:
    """End the lease of a claimed document and set its values. It refunds, and returns, as `renew` does."""
    is_held = _LEASES.release(db, claimed, **values)
    if is_held and values.get("state") == "failed":
        _refund(db, claimed, claimed.characters)
    return is_held


def fail_unfinished(db: Session, key: Key, error: str) -> None:
    """Fail and refund a key's unfinished documents. A process that holds one stops at its next write."""
    failing = update(DocumentTask).where(DocumentTask.key_id == key.id, UNFINISHED).values(state="failed", error=error)
    for task in sorted(db.scalars(failing.returning(DocumentTask)), key=_month):  # in the order that the meter locks
        _refund(db, task, task.characters)


def remove(db: Session, document_id: str) -> None:
    """Delete a document with its segments, and put its files into the trash. Refund any part that is not done."""
    removal = delete(DocumentTask).filter_by(id=document_id)
    # Its progress is read as it is deleted, so that no other transaction can refund it too.
    task = db.scalar(removal.where(UNFINISHED).returning(DocumentTask).execution_options(populate_existing=True))
    if task is not None:
        charge = usage.charge_if_abandoned(task.characters, task.attempt > 0, task.fraction)
        _refund(db, task, task.characters - charge)
    db.execute(removal)
    trash.add(db, [document_key(document_id)])


def delete_expired(db: Session) -> None:
    """Delete the documents that have ended and are older than `RETENTION`, and put their files into the trash."""
    expired = delete(DocumentTask).where(DocumentTask.created_at < now(db) - RETENTION, ~UNFINISHED)
    trash.add(db, map(document_key, db.scalars(expired.returning(DocumentTask.id))))


def remove_abandoned_folders(store: Store) -> None:
    """Remove folders that have no row and are older than any document is kept. Release 0.1.0 could leave such."""
    with store.transaction() as db:
        document_ids = set(db.scalars(select(DocumentTask.id)))
        oldest_kept = (now(db) - RETENTION).timestamp()
    for folder in store.artifacts.root.glob(document_key("*")):
        with suppress(FileNotFoundError):
            if folder.name not in document_ids and folder.stat().st_mtime < oldest_kept:
                store.artifacts.remove([document_key(folder.name)])


def _not_found(document_id: str) -> NotFound:
    return NotFound(f"You have no document with the id {document_id!r}. Each is deleted after {RETENTION.days} days.")


def _refund(db: Session, task: DocumentTask, characters: int) -> None:
    usage.refund(db, task.key_id, _month(task), characters)


def _month(task: DocumentTask) -> str:
    """Return the month that the document was charged to."""
    return f"{task.created_at:%Y-%m}"
