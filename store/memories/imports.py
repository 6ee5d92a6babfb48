"""Fillings of memories from corpora and uploads, and the leases under which workers carry out the large ones.

Each batch of entries is committed together with the import's progress, so another worker can go on where one was lost.
"""

from collections.abc import Collection, Iterable, Sequence
from itertools import groupby

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session, aliased

from tolmach.ml.core.memory_digests import Hasher
from tolmach.ml.core.memory_entries import SignedEntry, SourcedEntry
from tolmach.store import links
from tolmach.store.errors import NotFound
from tolmach.store.links import Blocked
from tolmach.store.memories import entries
from tolmach.store.sql import locks
from tolmach.store.sql.database import now
from tolmach.store.sql.leases import Leases
from tolmach.store.tables import Corpus, File, JsonObject, Key, MemoryEntry, MemoryImport, TranslationMemory

OUTDATED = "outdated"  # the cause under which a report counts what `write` returns
UNFINISHED = MemoryImport.state == "importing"
WAITING = UNFINISHED & MemoryImport.lease_expires_at.is_(None)  # for a worker to claim it
LEASES = Leases(
    MemoryImport,
    token=("id", "attempt"),
    held=UNFINISHED & MemoryImport.lease_expires_at.is_not(None),
    released={"lease_expires_at": None},
)


def create(
    db: Session,
    memory: TranslationMemory,
    key: Key,
    corpora: Iterable[Corpus],
    files: Iterable[File],
    options: JsonObject,
) -> MemoryImport:
    """Add an import that waits to be carried out. The caller holds `locks.prevent_deletions`."""
    row = MemoryImport(
        memory_id=memory.id,
        corpora={corpus.id: corpus.name for corpus in corpora},
        files={file.id: file.name for file in files},
        options=options,
        key_id=key.id,
        created_at=now(db),  # by the clock of the entries, since its own count as written then
    )
    db.add(row)
    db.flush()
    return row


def of_memory(memory: TranslationMemory) -> Select[MemoryImport]:
    """Select a memory's imports, the newest first."""
    return select(MemoryImport).filter_by(memory_id=memory.id).order_by(MemoryImport.created_at.desc(), MemoryImport.id)


def get(db: Session, memory: TranslationMemory, import_id: str) -> MemoryImport:
    """Return the memory's import that has this id, or raise `NotFound`."""
    row = db.scalar(of_memory(memory).filter_by(id=import_id))
    if row is None:
        raise NotFound(f"The memory {memory.name!r} has no import {import_id!r}.")
    return row


def claim(db: Session, lease_seconds: float) -> MemoryImport | None:
    """Lease the oldest waiting import of the project that has the fewest under way, or return None if none waits."""
    sibling = aliased(MemoryImport)
    is_under_way = (sibling.state == "importing") & sibling.lease_expires_at.is_not(None)
    num_under_way = select(func.count(sibling.id)).where(sibling.project == MemoryImport.project, is_under_way)
    in_turn = select(MemoryImport.id).where(WAITING).order_by(num_under_way.scalar_subquery(), MemoryImport.created_at)
    oldest = in_turn.limit(1).with_for_update(skip_locked=True)
    available = (MemoryImport.id == oldest.scalar_subquery()) & WAITING
    return LEASES.claim(db, available, lease_seconds, attempt=MemoryImport.attempt + 1)


def write(db: Session, row: MemoryImport, batch: Sequence[SourcedEntry]) -> int:
    """Put some of an import's entries into its memory. None replaces what has been written since it was asked for.

    Return how many are outdated, which means that the memory has another translation that is newer or comes later.
    """
    memory, author = db.get_one(TranslationMemory, row.memory_id), db.get_one(Key, row.key_id)
    num_written = 0
    for corpus_id, group in groupby(batch, key=lambda sourced: sourced.corpus_id):
        new_entries = (sourced.entry for sourced in group)
        num_written += entries.put(db, memory, new_entries, author, corpus_id, as_of=row.created_at)
    return 0 if num_written == len(batch) else _count_outdated(db, memory, [sourced.entry for sourced in batch])


def _count_outdated(db: Session, memory: TranslationMemory, given: Sequence[SignedEntry]) -> int:
    """Return for how many of these entries the memory has another target."""
    hasher = Hasher(memory.id)
    identities = [hasher.digests(entry.source, entry.context).literal_in_context for entry in given]
    # The digests are salted with the memory's id, so they need no condition on that.
    stored = select(MemoryEntry.literal_in_context, MemoryEntry.target)
    targets = dict(db.execute(stored.where(MemoryEntry.literal_in_context.in_(identities))).all())
    return sum(targets[identity] != entry.target for identity, entry in zip(identities, given, strict=True))


def finish(db: Session, row: MemoryImport, error: str | None = None) -> None:
    """End a leased import, as failed if there is an error. Do nothing if the lease has been lost."""
    locks.prevent_deletions(db)
    if LEASES.release(db, row, state="failed" if error else "done", error=error, finished_at=now(db)):
        _settle_memory(db, row.memory_id, has_failed=bool(error))


def reap(db: Session, max_attempts: int) -> None:
    """Let the imports whose leases have run out wait for another worker, or fail them after `max_attempts`."""
    if db.scalar(select(MemoryImport.id).where(LEASES.expired(db)).limit(1)) is None:
        return  # as a rule, so that no deletion has to wait for the lock
    locks.prevent_deletions(db)
    error = f"The import lost its worker {max_attempts} times. Check the workers' logs, then fill the memory again."
    for row in LEASES.reap(db, MemoryImport.attempt >= max_attempts, state="failed", error=error, finished_at=now(db)):
        _settle_memory(db, row.memory_id, has_failed=True)
    LEASES.reap(db, MemoryImport.attempt < max_attempts)


def needed_file_ids(db: Session) -> set[str]:
    """Return the ids of the uploads that unfinished imports read."""
    return {file_id for files in db.scalars(select(MemoryImport.files).where(UNFINISHED)) for file_id in files}


def require_unread(db: Session, subject: str, source_id: str) -> None:
    """Refuse to delete or erase a corpus or an upload while an import reads it. `subject` is what to call it."""
    for row in db.scalars(select(MemoryImport).where(UNFINISHED)):
        if source_id in row.corpora or source_id in row.files:
            link = links.to_memory(db.get_one(TranslationMemory, row.memory_id).name)
            raise Blocked(f"The {link} is being filled from {subject}. Wait until that has ended.", link)


def of_files(db: Session, file_ids: Collection[str]) -> list[MemoryImport]:
    """Return the imports that have read any of these uploads."""
    return [row for row in db.scalars(select(MemoryImport)) if not row.files.keys().isdisjoint(file_ids)]


def _settle_memory(db: Session, memory_id: str, has_failed: bool) -> None:
    """Give a memory that has waited for its first import the outcome of that. One that is ready stays so."""
    memory = db.get_one(TranslationMemory, memory_id)
    entries.lock(db, memory)
    if memory.state == "importing":
        memory.state = "failed" if has_failed else "ready"
