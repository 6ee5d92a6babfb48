"""Writing, removing and listing the entries of a translation memory.

Every writer first locks the memory's row, and holds it until its transaction ends. Writers to one memory therefore take
turns, which keeps its `size` and the counts of its terms right. `sql/locks.py` gives the order of the locks.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from sqlalchemy import ColumnElement, Select, case, delete, or_, select, update
from sqlalchemy.orm import Session

from tolmach.ml.core.matching import match_words
from tolmach.ml.core.memory import MAX_ENTRY_CHARACTERS, Entry
from tolmach.ml.core.memory_digests import Digests, Hasher, is_sampled, stored_length
from tolmach.ml.core.memory_entries import SignedEntry
from tolmach.store.errors import Invalid, NotFound
from tolmach.store.sql.bulk import insert_rows, large_cache
from tolmach.store.sql.database import now
from tolmach.store.sql.substrings import contains
from tolmach.store.tables import Key, MemoryEntry, MemoryTerm, TranslationMemory

_ROWS_AT_ONCE = 2000
_CHARACTERS_AT_ONCE = 200_000  # of sources: Postgres ends a transaction that is silent while many more are hashed
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_TEXTS = (MemoryEntry.source, MemoryEntry.target, MemoryEntry.context)
_TICK = timedelta(microseconds=1)


def put(
    db: Session,
    memory: TranslationMemory,
    entries: Iterable[Entry | SignedEntry],
    author: Key,
    corpus_id: str | None = None,
    as_of: datetime | None = None,
) -> int:
    """Add entries, or replace those with the same source and context unless they are newer. Return how many it wrote.

    An entry's time is its own, or else `as_of`, or else now. An import passes the time at which it was asked for, so
    that it replaces no correction that has been made since. Of two equally new entries, the later one wins.
    """
    lock(db, memory)
    written = 0
    with large_cache(db.connection()):
        for chunk in _chunks_of_entries(entries):
            written += _put_chunk(db, memory, _newest_rows(db, memory, chunk, author, corpus_id, as_of))
    memory.revision += 1
    db.flush()
    return written


def remove(db: Session, memory: TranslationMemory, entry_ids: Collection[int]) -> int:
    """Remove those of these entries that the memory has, and return their number."""
    lock(db, memory)
    ids = [entry_id for entry_id in entry_ids if 0 < entry_id < 2**63]
    return sum(_remove_where(db, memory, MemoryEntry.id.in_(chunk)) for chunk in _chunks(ids))


def remove_oldest(db: Session, memory: TranslationMemory, count: int) -> int:
    """Remove at most so many of a memory's entries, and return their number."""
    lock(db, memory)
    oldest = select(MemoryEntry.id).filter_by(memory_id=memory.id).order_by(MemoryEntry.updated_at, MemoryEntry.id)
    return remove(db, memory, db.scalars(oldest.limit(count)).all())


def remove_all(db: Session, memory: TranslationMemory) -> int:
    """Remove all of a memory's entries, and return their number. The memory's own row can then be deleted.

    On SQLite all other writers wait for it, so first empty a large memory by `remove_oldest`, in many transactions.
    """
    lock(db, memory)
    removed = memory.size
    with large_cache(db.connection()):
        for table in (MemoryEntry, MemoryTerm):
            db.execute(delete(table).filter_by(memory_id=memory.id).execution_options(synchronize_session=False))
    _note_removal(db, memory, removed, memory.bytes)
    return removed


def remove_from_corpus(db: Session, corpus_id: str) -> dict[str, int]:
    """Remove the entries that are from a corpus. Return their number by the name of each memory that had any."""
    memory_ids = select(MemoryEntry.memory_id).filter_by(corpus_id=corpus_id)
    memories = select(TranslationMemory).where(TranslationMemory.id.in_(memory_ids)).order_by(TranslationMemory.id)
    removed = {}
    for memory in db.scalars(memories).all():
        lock(db, memory)
        removed[memory.name] = _remove_where(db, memory, MemoryEntry.corpus_id == corpus_id)
    return removed


def lock(db: Session, memory: TranslationMemory) -> None:
    """Wait for the memory's other writers, and read its row again. Raise `NotFound` if it has been deleted."""
    db.flush()
    # An update locks the row on Postgres, and the database on SQLite.
    touch = update(TranslationMemory).filter_by(id=memory.id).values(size=TranslationMemory.size)
    locked = touch.returning(TranslationMemory.id)
    if db.scalar(locked, execution_options={"synchronize_session": False}) is None:
        raise NotFound(f"The memory {memory.name!r} has been deleted.")
    db.refresh(memory)


def find(db: Session, memory: TranslationMemory, source: str, context: str = "") -> MemoryEntry | None:
    """Return the entry that `put` would replace with one of this source and context."""
    return find_each(db, memory, [Entry(source, "", context)])[0]


def find_each(db: Session, memory: TranslationMemory, entries: Sequence[Entry]) -> list[MemoryEntry | None]:
    """Return for each of a few entries the row that has its source and its context, if there is one."""
    hasher = Hasher(memory.id)
    identities = [hasher.digests(entry.source, entry.context).literal_in_context for entry in entries]
    query = select(MemoryEntry).where(MemoryEntry.literal_in_context.in_(identities), _is_in(memory))
    rows = {row.literal_in_context: row for row in db.scalars(query.execution_options(populate_existing=True))}
    return [rows.get(identity) for identity in identities]


def search(memory: TranslationMemory, text: str | None = None) -> Select[MemoryEntry]:
    """Return the query for the entries whose source, target or context contains a text, the newest first."""
    query = select(MemoryEntry).filter_by(memory_id=memory.id)
    if text:
        query = query.where(or_(*(contains(column, text) for column in _TEXTS)))
    return query.order_by(MemoryEntry.updated_at.desc(), MemoryEntry.id.desc())


def current(db: Session, memory: TranslationMemory, changed_after: datetime | None = None) -> Iterator[Entry]:
    """Yield the entries, the oldest first, or only those that have reached the memory after a moment."""
    query = select(*_TEXTS).filter_by(memory_id=memory.id)
    if changed_after is not None:
        query = query.where(MemoryEntry.stored_at > changed_after)
    query = query.order_by(MemoryEntry.updated_at, MemoryEntry.id)
    for row in db.execute(query.execution_options(yield_per=_ROWS_AT_ONCE)):
        yield Entry(*row)


def _is_in(memory: TranslationMemory) -> ColumnElement[bool]:
    """Return the condition that an entry is the memory's, in a form for which no planner reads all of those."""
    return MemoryEntry.memory_id + "" == memory.id


def _next_moment(db: Session, memory: TranslationMemory) -> datetime:
    """Return the time, but one that is after the memory's last change even if the clock has been put back."""
    moment = now(db)
    return max(moment, memory.changed_at + _TICK) if memory.changed_at else moment


def _newest_rows(
    db: Session,
    memory: TranslationMemory,
    entries: Sequence[Entry | SignedEntry],
    author: Key,
    corpus_id: str | None,
    as_of: datetime | None,
) -> dict[Digests, dict[str, Any]]:
    """Return the columns that a change writes, for the newest entry of each source and context."""
    rows: dict[Digests, dict[str, Any]] = {}
    hasher, start = Hasher(memory.id), _next_moment(db, memory)
    for position, given in enumerate(entries):
        entry = SignedEntry(*given)
        _validate(entry)
        stored_at = start + position * _TICK
        updated_at = min(entry.authored_at or as_of or stored_at, as_of or stored_at, stored_at)
        digests = hasher.digests(entry.source, entry.context)
        if digests in rows and rows[digests]["updated_at"] > updated_at:
            continue
        rows.pop(digests, None)
        rows[digests] = {
            "source": entry.source,
            "target": entry.target,
            "author": entry.author or author.name,
            "context": entry.context,
            "key_id": author.id,
            "corpus_id": corpus_id,
            "updated_at": updated_at,
            "stored_at": stored_at,
        }
    memory.changed_at = start + (len(entries) - 1) * _TICK
    return rows


def _validate(entry: SignedEntry) -> None:
    texts = {"source": entry.source, "target": entry.target, "context": entry.context, "author": entry.author}
    for name, text in texts.items():
        if len(text) > MAX_ENTRY_CHARACTERS:
            raise Invalid(f"An entry's {name} may have {MAX_ENTRY_CHARACTERS:,} characters, but one has {len(text):,}.")
        if unstorable := _UNSTORABLE.search(text):
            raise Invalid(f"An entry's {name} contains U+{ord(unstorable[0]):04X}, which cannot be stored. Remove it.")


def _put_chunk(db: Session, memory: TranslationMemory, rows: Mapping[Digests, dict[str, Any]]) -> int:
    identity = MemoryEntry.literal_in_context
    query = select(identity, MemoryEntry.id, *_TEXTS, MemoryEntry.updated_at, MemoryEntry.stored_at)
    query = query.where(identity.in_([digests.literal_in_context for digests in rows]), _is_in(memory))
    stored = {entry.literal_in_context: entry for entry in db.execute(query)}
    hasher, owner = Hasher(memory.id), {"project": memory.project, "memory_id": memory.id}
    additions: list[dict[str, Any]] = []
    replacements: list[dict[str, Any]] = []
    counts = Counter[int]()
    for digests, row in rows.items():
        entry = stored.get(digests.literal_in_context)
        if entry is None:
            words = match_words(row["source"])
            terms, sampled = hasher.terms(words), is_sampled(row["source"], row["context"])
            indexing = {"terms": terms, "length": stored_length(words), "sampled": sampled}
            additions.append(row | owner | digests._asdict() | indexing)
            if sampled:
                counts.update(terms)
        elif entry.updated_at <= row["updated_at"]:
            stored_at = entry.stored_at if entry.target == row["target"] else row["stored_at"]
            replacements.append(row | {"id": entry.id, "stored_at": stored_at})
            memory.bytes -= _bytes(entry.source, entry.target, entry.context)
    insert_rows(db.connection(), MemoryEntry, additions)
    if replacements:
        db.execute(update(MemoryEntry), replacements, execution_options={"synchronize_session": None})
    _add_to_counts(db, memory, counts)
    memory.size += len(additions)
    memory.bytes += sum(_bytes(row["source"], row["target"], row["context"]) for row in additions + replacements)
    return len(additions) + len(replacements)


def _remove_where(db: Session, memory: TranslationMemory, condition: ColumnElement[bool]) -> int:
    """Remove the memory's entries that meet a condition, and the counts of the terms that no other has."""
    counted_terms = case((MemoryEntry.sampled, MemoryEntry.terms))
    query = select(*_TEXTS, counted_terms).where(condition, _is_in(memory))
    removed, removed_bytes, counts = 0, 0, Counter[int]()
    for source, target, context, terms in db.execute(query.execution_options(yield_per=_ROWS_AT_ONCE)):
        removed += 1
        removed_bytes += _bytes(source, target, context)
        counts.subtract(terms or ())
    with large_cache(db.connection()):
        db.execute(delete(MemoryEntry).where(condition, _is_in(memory)).execution_options(synchronize_session=False))
    _add_to_counts(db, memory, counts)
    for terms in _chunks(counts):
        db.execute(delete(MemoryTerm).filter_by(memory_id=memory.id, entries=0).where(MemoryTerm.term.in_(terms)))
    if removed:
        _note_removal(db, memory, removed, removed_bytes)
    return removed


def _note_removal(db: Session, memory: TranslationMemory, removed: int, removed_bytes: int) -> None:
    memory.changed_at = _next_moment(db, memory)
    memory.size -= removed
    memory.bytes -= removed_bytes
    memory.revision += 1
    db.flush()


def _add_to_counts(db: Session, memory: TranslationMemory, counts: Mapping[int, int]) -> None:
    owner = {"project": memory.project, "memory_id": memory.id}
    rows = [owner | {"term": term, "entries": counts[term]} for term in sorted(counts)]
    addition = "ON CONFLICT (memory_id, term) DO UPDATE SET entries = memory_terms.entries + excluded.entries"
    insert_rows(db.connection(), MemoryTerm, rows, addition)


def _bytes(*texts: str) -> int:
    return len("".join(texts).encode())


def _chunks_of_entries(entries: Iterable[Entry | SignedEntry]) -> Iterator[list[Entry | SignedEntry]]:
    chunk: list[Entry | SignedEntry] = []
    characters = 0
    for entry in entries:
        chunk.append(entry)
        characters += len(entry.source)
        if len(chunk) == _ROWS_AT_ONCE or characters >= _CHARACTERS_AT_ONCE:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk


def _chunks(numbers: Iterable[int]) -> Iterator[list[int]]:
    remaining = iter(numbers)
    while chunk := list(islice(remaining, _ROWS_AT_ONCE)):
        yield chunk
