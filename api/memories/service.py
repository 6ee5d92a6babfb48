"""Describing, choosing and deleting memories, and writing their entries and suggestions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, date, timedelta
from itertools import groupby

from sqlalchemy import select
from sqlalchemy.orm import Session

from tolmach.api.deletion import deletion_transaction
from tolmach.api.memories import access
from tolmach.api.memories.schemas import (
    EditingDay,
    EntryChange,
    EntryView,
    MemoryImportView,
    MemorySummary,
    MemoryView,
    ReviewedEntry,
    SuggestionView,
    WaitingSuggestion,
    WrittenEntries,
)
from tolmach.api.memories.selection import are_rivals
from tolmach.ml.core.memory import Entry
from tolmach.ml.core.memory_entries import SignedEntry
from tolmach.store import dependents
from tolmach.store.auth import audit, idempotency, keys
from tolmach.store.errors import Forbidden, NotFound
from tolmach.store.installation import Store
from tolmach.store.memories import entries, imports, memories, reviews, suggestions
from tolmach.store.memories.reviews import Review
from tolmach.store.projects import storage
from tolmach.store.sql import locks
from tolmach.store.sql.database import now
from tolmach.store.tables import Key, MemoryEntry, MemorySuggestion, TranslationMemory


def describe(db: Session, key: Key, memory: TranslationMemory) -> MemoryView:
    """Describe a memory. Its latest import, which names files and may quote them, is only for a key that may read."""
    latest = db.scalar(imports.of_memory(memory).limit(1)) if keys.allows(key, "read") else None
    return MemoryView(
        **dict(MemorySummary.model_validate(memory)),
        default=memory.chosen_at is not None,
        key_default=memory.id in key.memories,
        may_write=access.may_write(db, key, memory),
        may_choose_default=keys.allows(key, "train") and not key.models,
        suggestions=suggestions.count(db, memory),
        changed_at=memory.changed_at,
        error=latest.error if latest and memory.state == "failed" else None,
        latest_import=MemoryImportView.model_validate(latest) if latest else None,
    )


def set_default(store: Store, key: Key, name: str, is_default: bool) -> MemoryView:
    """Make a memory the default of its language pair in place of any other, or stop it from being that."""
    if key.models:
        raise Forbidden(
            "A default answers for every key, so a key for certain models cannot choose one. Name the memory in your "
            "requests, or ask an admin."
        )
    with store.transaction() as db:
        locks.prevent_deletions(db)
        locks.advisory_lock(db, "default memories")
        memory = memories.get_ready(db, name)
        if is_default:
            for other in memories.pair_defaults(db):
                if are_rivals(memory, other):
                    other.chosen_at = None
        memory.chosen_at = now(db) if is_default else None
        audit.note(db, key, "memory.default", name)
        return describe(db, key, memory)


def delete(store: Store, key: Key, name: str) -> None:
    """Delete a memory with all its text, unless a job or an unfinished document needs it."""
    with deletion_transaction(store, key, "memory.delete", name) as db:
        memory = memories.get(db, name)
        access.require_write(db, key, memory)
        dependents.require_memory_unneeded(db, memory)
        is_gone = memories.begin_deletion(db, memory)
    if not is_gone:
        memories.finish_deletion(store, memory.id)


def write_entries(store: Store, key: Key, name: str, new_entries: Sequence[ReviewedEntry]) -> WrittenEntries:
    """Add or replace entries, and count those that reviewers have made of a proposed translation."""
    storage.require_room(store, sum(SignedEntry(*new.entry).num_bytes for new in new_entries))
    with _changing(store, key, name, "memory.write") as (db, memory):
        written = entries.put(db, memory, (new.entry for new in new_entries), key)
        reviewed = [Review(new.proposed, new.target, new.origin) for new in new_entries if new.proposed is not None]
        reviews.record_all(db, memory, reviewed)
        return WrittenEntries(written=written, size=memory.size)


def change_entry(store: Store, key: Key, name: str, entry_id: int, change: EntryChange) -> EntryView:
    """Write an entry anew in the key's name. With another source or context, it replaces any entry that has those."""
    storage.require_room(store)
    with _changing(store, key, name, "memory.write") as (db, memory):
        old = _get_entry(db, memory, entry_id)
        written = _put_one(db, memory, change.applied_to(Entry(old.source, old.target, old.context)), key)
        if written.id != entry_id:
            entries.remove(db, memory, [entry_id])
        return written


def delete_entry(store: Store, key: Key, name: str, entry_id: int) -> None:
    """Remove one entry."""
    with _changing(store, key, name, "memory.remove") as (db, memory):
        entries.remove(db, memory, [_get_entry(db, memory, entry_id).id])


def suggest(store: Store, key: Key, name: str, entry: Entry) -> SuggestionView:
    """Queue an entry for someone with the scope `train` to accept."""
    storage.require_room(store, SignedEntry(*entry).num_bytes)
    with store.transaction() as db:
        locks.prevent_deletions(db)
        suggestion = suggestions.add(db, memories.get_ready(db, name), entry, key)
        idempotency.record(db)
        return SuggestionView.model_validate(suggestion)


def describe_suggestion(db: Session, memory: TranslationMemory, suggestion: MemorySuggestion) -> WaitingSuggestion:
    """Describe a suggestion, with the translation that it would replace."""
    entry = entries.find(db, memory, suggestion.source, suggestion.context)
    return WaitingSuggestion(**dict(SuggestionView.model_validate(suggestion)), replaces=entry and entry.target)


def accept(store: Store, key: Key, name: str, suggestion_id: str, change: EntryChange) -> EntryView:
    """Make an entry of a suggestion. Its author is whoever has suggested it, unless it is changed."""
    with _changing(store, key, name, "memory.accept") as (db, memory):
        suggestion = suggestions.take(db, memory, suggestion_id)
        suggested = Entry(suggestion.source, suggestion.target, suggestion.context)
        entry = change.applied_to(suggested)
        return _put_one(db, memory, SignedEntry(*entry, author=suggestion.author if entry == suggested else ""), key)


def reject(store: Store, key: Key, name: str, suggestion_id: str) -> None:
    """Throw a suggestion away."""
    with _changing(store, key, name, "memory.reject") as (db, memory):
        suggestions.take(db, memory, suggestion_id)


def editing_by_day(db: Session, name: str, num_days: int) -> list[EditingDay]:
    """Return how much reviewers have edited on those of the last days on which they have reviewed anything."""
    since = now(db).astimezone(UTC).date() - timedelta(days=num_days - 1)
    days = []
    for day, group in groupby(reviews.tallies(db, memories.get(db, name), since), key=lambda tally: tally.day):
        tallies = list(group)
        segments = sum(tally.segments for tally in tallies)
        days.append(
            EditingDay(
                day=date.fromisoformat(day),
                segments=segments,
                from_memory=sum(tally.segments for tally in tallies if tally.origin == "memory"),
                unchanged_share=sum(tally.unchanged for tally in tallies) / segments,
                edit_rate=sum(tally.edits for tally in tallies) / max(sum(tally.words for tally in tallies), 1),
            )
        )
    return days


@contextmanager
def _changing(store: Store, key: Key, name: str, action: audit.Action) -> Iterator[tuple[Session, TranslationMemory]]:
    """Open an audited transaction with a ready memory that the key may change, and that nobody else now changes."""
    with store.transaction() as db:
        locks.prevent_deletions(db)
        memory = memories.get_ready(db, name)
        entries.lock(db, memory)
        access.require_write(db, key, memory)
        yield db, memory
        audit.note(db, key, action, name)


def _get_entry(db: Session, memory: TranslationMemory, entry_id: int) -> MemoryEntry:
    entry = db.scalar(select(MemoryEntry).filter_by(memory_id=memory.id, id=entry_id))
    if entry is None:
        raise NotFound(f"The memory {memory.name!r} has no entry {entry_id}. It may have been deleted.")
    return entry


def _put_one(db: Session, memory: TranslationMemory, entry: Entry | SignedEntry, key: Key) -> EntryView:
    entries.put(db, memory, [entry], key)
    return EntryView.model_validate(entries.find(db, memory, entry.source, entry.context))
