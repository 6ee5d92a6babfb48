"""The queue of entries that have been proposed for a memory. None counts until someone has accepted it."""

from sqlalchemy import Select, delete, func, select
from sqlalchemy.orm import Session

from tolmach.ml.core.memory import Entry
from tolmach.store.errors import Conflict, NotFound
from tolmach.store.memories import entries
from tolmach.store.tables import Key, MemorySuggestion, TranslationMemory

MAX_PER_MEMORY = 5000
MAX_PER_KEY = 1000  # in one memory, so that one client leaves room for the others


def add(db: Session, memory: TranslationMemory, entry: Entry, key: Key) -> MemorySuggestion:
    """Queue a suggestion in place of the key's earlier one for that source and context. Raise if the queue is full."""
    entries.lock(db, memory)  # so that the counts hold
    of_key = {"memory_id": memory.id, "key_id": key.id}
    db.execute(delete(MemorySuggestion).filter_by(**of_key, source=entry.source, context=entry.context))
    num_of_key = db.scalar(select(func.count(MemorySuggestion.id)).filter_by(**of_key)) or 0
    if num_of_key >= MAX_PER_KEY or count(db, memory) >= MAX_PER_MEMORY:
        raise Conflict(
            f"A memory holds {MAX_PER_MEMORY:,} suggestions, and {MAX_PER_KEY:,} of one key, and {memory.name!r} has "
            "no room for this one. Try again when someone has accepted or rejected those that are waiting."
        )
    suggestion = MemorySuggestion(**of_key, **entry._asdict(), author=key.name)
    db.add(suggestion)
    db.flush()
    return suggestion


def count(db: Session, memory: TranslationMemory) -> int:
    """Return how many suggestions are waiting."""
    return db.scalar(select(func.count(MemorySuggestion.id)).filter_by(memory_id=memory.id)) or 0


def waiting(memory: TranslationMemory) -> Select[MemorySuggestion]:
    """Select a memory's suggestions, the oldest first."""
    query = select(MemorySuggestion).filter_by(memory_id=memory.id)
    return query.order_by(MemorySuggestion.created_at, MemorySuggestion.id)


def take(db: Session, memory: TranslationMemory, suggestion_id: str) -> MemorySuggestion:
    """Take a suggestion out of the queue, and return it. Of two who try at once, one gets `NotFound`."""
    entries.lock(db, memory)
    suggestion = db.scalar(waiting(memory).filter_by(id=suggestion_id))
    if suggestion is None:
        raise NotFound(f"The memory {memory.name!r} has no suggestion {suggestion_id!r}. It may have been decided on.")
    db.delete(suggestion)
    return suggestion
