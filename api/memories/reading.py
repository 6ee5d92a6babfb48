"""Reading a memory's entries out: those that are like a source, and all of them as TMX."""

from collections.abc import Iterator
from itertools import chain, islice

from sqlalchemy import literal, select, tuple_

from tolmach.api.memories.schemas import EntryView, MatchView
from tolmach.api.memories.selection import languages_of
from tolmach.ml.core.matching import match_words, similarity
from tolmach.ml.core.memory_entries import SignedEntry
from tolmach.ml.data.formats.tmx_entries import write_tmx
from tolmach.store import tenancy
from tolmach.store.auth import audit
from tolmach.store.errors import NotFound
from tolmach.store.installation import Store
from tolmach.store.memories import entries, memories
from tolmach.store.memories.index import StoredMemory
from tolmach.store.tables import Key, MemoryEntry, TranslationMemory, UtcDateTime

_ENTRIES_AT_ONCE = 1000


def find_matches(store: Store, name: str, source: str, context: str, limit: int) -> list[MatchView]:
    """Return the entries that are most like a source. Among equals, the one that a translation would get is first."""
    with store.snapshot() as db:
        memory = memories.get_ready(db, name)
    index = StoredMemory(store, memory.id)
    (exact,), (similar,) = index.exact_entries([(source, context)]), index.similar_entries([source])
    words = match_words(source)
    similarities = {entry: similarity(words, match_words(entry.source)) for entry in [*exact, *similar]}
    best_first = sorted(filter(similarities.get, similarities), key=lambda entry: -similarities[entry])[:limit]
    with store.snapshot() as db:
        rows = entries.find_each(db, memory, best_first)
    return [
        MatchView(**dict(EntryView.model_validate(row)), similarity=round(similarities[entry], 3))
        for entry, row in zip(best_first, rows, strict=True)
        if row  # unless it has gone meanwhile
    ]


def export_chunks(store: Store, key: Key, name: str) -> Iterator[bytes]:
    """Audit the export of a memory, and return the pieces of its TMX file."""
    with store.transaction() as db:
        memory = memories.get_ready(db, name)
        audit.note(db, key, "memory.export", name)
    pieces = write_tmx(_oldest_first(store, memory), languages_of(memory))
    chunks = iter(lambda: "".join(islice(pieces, _ENTRIES_AT_ONCE)).encode(), b"")
    return chain([next(chunks)], chunks)  # the first is read while the request can still be refused


def _oldest_first(store: Store, memory: TranslationMemory) -> Iterator[SignedEntry]:
    """Yield all entries, without holding a transaction while the client reads.

    One that is corrected meanwhile may come a second time, and is then the newer of the two.
    """
    texts = MemoryEntry.source, MemoryEntry.target, MemoryEntry.context, MemoryEntry.author
    age = MemoryEntry.updated_at, MemoryEntry.id
    all_entries = select(*texts, *age).filter_by(memory_id=memory.id).order_by(*age).limit(_ENTRIES_AT_ONCE)
    query = all_entries
    while True:
        with tenancy.within(memory.project), store.snapshot() as db:
            current = memories.find(db, memory.id)
            if current is None or current.state == "deleting":  # the download breaks off, or it would seem complete
                raise NotFound(f"The memory {memory.name!r} has been deleted during its export.")
            rows = db.execute(query).all()
        for row in rows:
            yield SignedEntry(row.source, row.target, row.context, row.author, row.updated_at)
        if len(rows) < _ENTRIES_AT_ONCE:
            return
        last = rows[-1]
        query = all_entries.where(tuple_(*age) > tuple_(literal(last.updated_at, UtcDateTime), literal(last.id)))
