"""Memories and their entries as bare rows."""

import random

from sqlalchemy import select

from tolmach.ml.core.memory import Entry
from tolmach.store.memories import entries
from tolmach.store.tables import Key, TranslationMemory


def add_memory(store, name="ui", filling=()):
    with store.transaction() as db:
        memory = TranslationMemory(name=name, source_language="en", target_language="de")
        db.add(memory)
    put(store, memory, filling)
    return memory


def change(store, memory, action, *arguments, **options):
    """Call a function of `entries` on the memory in a transaction of its own, and return its result."""
    with store.transaction() as db:
        return action(db, db.get(TranslationMemory, memory.id), *arguments, **options)


def put(store, memory, new_entries, **options):
    with store.transaction() as db:
        author = db.scalar(select(Key).filter_by(is_operator=True))
        return entries.put(db, db.get(TranslationMemory, memory.id), new_entries, author, **options)


def listed(store, memory, text=None):
    with store.snapshot() as db:
        return db.scalars(entries.search(memory, text)).all()


def made_up_entries(count, vocabulary_size=2000, seed=0):
    """Return entries with distinct sources, whose words are as unevenly common as a language's."""
    generator = random.Random(seed)
    words, weights = (
        [f"w{rank}" for rank in range(vocabulary_size)],
        [1 / (1 + rank) for rank in range(vocabulary_size)],
    )
    pool = iter(generator.choices(words, weights, k=30 * count))
    sources = {}
    while len(sources) < count:
        sources[" ".join(next(pool) for _ in range(generator.randint(5, 14)))] = None
    return [Entry(source, source.upper()) for source in sources]
