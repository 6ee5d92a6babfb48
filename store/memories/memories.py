"""Creating, finding and deleting translation memories."""

import time

from sqlalchemy import delete, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from tolmach.store import deletion, segments, trash
from tolmach.store.errors import Conflict, Invalid, NotFound, with_suggestion
from tolmach.store.installation import Store
from tolmach.store.jobs import snapshots
from tolmach.store.memories import entries
from tolmach.store.sql import locks
from tolmach.store.tables import File, Key, MemoryImport, MemorySuggestion, ReviewTally, TranslationMemory

MAX_DELETED_AT_ONCE = 10_000  # entries. On SQLite, all other writers wait for the transaction.
_PAUSE_SECONDS = 0.11  # SQLite's waiting writers try again only ten times a second


def create(db: Session, name: str, source_language: str, target_language: str) -> TranslationMemory:
    """Add an empty memory, in place of one whose first import has failed. Raise `Conflict` if its name is taken."""
    if failed := db.scalar(select(TranslationMemory).filter_by(name=name, state="failed")):
        entries.lock(db, failed)
        if failed.state == "failed":  # still, now that it is locked
            entries.remove_all(db, failed)
            failed.source_language, failed.target_language, failed.state = source_language, target_language, "ready"
            return failed
    memory = TranslationMemory(name=name, source_language=source_language, target_language=target_language)
    db.add(memory)
    try:
        db.flush()
    except IntegrityError:
        raise Conflict(f"A memory named {name!r} exists. Add entries to that, or choose another name.") from None
    return memory


def get(db: Session, name: str) -> TranslationMemory:
    """Return the memory of this name, in whatever state, or raise `NotFound`."""
    memory = db.scalar(select(TranslationMemory).filter_by(name=name))
    if memory is None:
        advice = with_suggestion("`tolmach memories` lists them.", name, db.scalars(select(TranslationMemory.name)))
        raise NotFound(f"There is no memory named {name!r}. {advice}")
    return memory


def get_ready(db: Session, name: str) -> TranslationMemory:
    """Return the memory of this name, and refuse one that is being deleted, or whose first import is not done."""
    memory = get(db, name)
    require_idle(memory)
    if memory.state == "failed":
        raise Invalid(f"The memory {name!r} could not be imported. Fill it again, or name another.")
    return memory


def require_idle(memory: TranslationMemory) -> None:
    """Raise `Conflict` while a memory waits for its first import, or is being deleted."""
    if memory.state == "importing":
        raise Conflict(f"The memory {memory.name!r} is still being imported. Try again when it is ready.")
    if memory.state == "deleting":
        raise Conflict(f"The memory {memory.name!r} is being deleted. If that has been interrupted, delete it again.")


def find(db: Session, memory_id: str) -> TranslationMemory | None:
    """Return the memory that has this id, or None if it has been deleted."""
    return db.get(TranslationMemory, memory_id)


def pair_defaults(db: Session) -> list[TranslationMemory]:
    """Return the memories that are the defaults of their language pairs, the latest choice first."""
    chosen = select(TranslationMemory).where(TranslationMemory.chosen_at.is_not(None))
    return list(db.scalars(chosen.order_by(TranslationMemory.chosen_at.desc())))


def key_defaults(db: Session, key: Key) -> list[TranslationMemory]:
    """Return the memories that are a key's defaults now, in the order in which they were given."""
    memory_ids = db.scalar(select(Key.memories).filter_by(id=key.id)) or []  # the row in hand may be older
    return [memory for memory_id in memory_ids if (memory := find(db, memory_id))]


def begin_deletion(db: Session, memory: TranslationMemory) -> bool:
    """Take a memory out of use, and delete all of it but the entries of a large one. Return whether it is all gone.

    Its suggestions, statistics and imports go, with the uploads that only those used, and it is nobody's default any
    more. The caller holds `locks.begin_deletion`, has asked `dependents`, and sweeps the trash after the commit.
    """
    entries.lock(db, memory)
    memory.state, memory.chosen_at = "deleting", None
    imported_files = db.scalars(select(MemoryImport.files).filter_by(memory_id=memory.id))
    file_ids = {file_id for files in imported_files for file_id in files}
    for table in (MemoryImport, MemorySuggestion, ReviewTally):  # a worker that imports stops at its next batch
        db.execute(delete(table).filter_by(memory_id=memory.id))
    file_ids -= {file_id for files in db.scalars(select(MemoryImport.files)) for file_id in files}  # of other memories
    for file in deletion.unused_files(db, File.id.in_(file_ids)):
        deletion.delete_file(db, file)
    for key in db.scalars(select(Key)).all():
        if memory.id in key.memories:
            key.memories = [memory_id for memory_id in key.memories if memory_id != memory.id]
    segments.clear_matches(db, memory.id)
    snapshots.discard_all(db, memory.name)
    if memory.size > MAX_DELETED_AT_ONCE:
        return False
    entries.remove_all(db, memory)
    db.delete(memory)
    return True


def finish_deletion(store: Store, memory_id: str) -> None:
    """Remove the entries of a large memory in many transactions, and then the memory, unless another has by then."""
    while True:
        with store.transaction() as db:
            locks.prevent_deletions(db)
            memory = find(db, memory_id)
            if memory is None or not entries.remove_oldest(db, memory, MAX_DELETED_AT_ONCE):
                break
        let_others_write(store)
    with store.transaction() as db:
        locks.begin_deletion(db)
        if memory := find(db, memory_id):
            begin_deletion(db, memory)
    trash.sweep(store)


def let_others_write(store: Store) -> None:
    """Pause between two long transactions if the database has one writer at a time."""
    if store.database.engine.dialect.name == "sqlite":
        time.sleep(_PAUSE_SECONDS)
