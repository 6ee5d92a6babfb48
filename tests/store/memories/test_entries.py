from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import delete, select

from tests.store.memories.rows import add_memory, change, listed, made_up_entries, put
from tests.store.rows import do
from tolmach.ml.core.memory import MAX_ENTRY_CHARACTERS, Entry
from tolmach.ml.core.memory_digests import Hasher
from tolmach.ml.core.memory_entries import SignedEntry
from tolmach.store.errors import Invalid, NotFound
from tolmach.store.memories import entries
from tolmach.store.memories.index import StoredMemory
from tolmach.store.tables import MemoryEntry, MemoryTerm, TranslationMemory

LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)


def targets(store, memory):
    return [entry.target for entry in listed(store, memory)]


def assert_counts_are_right(store, memory):
    with store.snapshot() as db:
        rows = db.execute(select(MemoryEntry.terms, MemoryEntry.sampled).filter_by(memory_id=memory.id)).all()
        counts = db.execute(select(MemoryTerm.term, MemoryTerm.entries).filter_by(memory_id=memory.id)).all()
        row, texts = db.get(TranslationMemory, memory.id), "".join(map("".join, entries.current(db, memory)))
    assert (row.size, row.bytes) == (len(rows), len(texts.encode()))
    assert dict(counts) == Counter(term for terms, sampled in rows if sampled for term in terms)


def test_an_entry_replaces_the_one_of_its_source_and_context_and_becomes_the_newest(store):
    memory = add_memory(store, filling=[Entry("Café", "1"), Entry("Café", "2", "menu"), Entry("café", "3")])
    first = change(store, memory, entries.find, "Café")
    assert put(store, memory, [Entry("Café", "4"), Entry("Cafe\u0301", "5")]) == 1
    assert targets(store, memory) == ["5", "3", "2"]
    assert listed(store, memory)[0].id == first.id
    assert change(store, memory, entries.find, "Café", "toolbar") is None
    assert_counts_are_right(store, memory)


def test_the_last_of_many_long_entries_of_one_source_wins(store):
    memory = add_memory(store, filling=[Entry(letter * 9000, str(number)) for number, letter in enumerate("abc" * 10)])
    assert targets(store, memory) == ["29", "28", "27"]
    assert_counts_are_right(store, memory)


def test_an_import_keeps_its_authors_and_times_and_undoes_no_correction(store):
    asked_at = datetime.now(UTC)
    memory = add_memory(store, filling=[Entry("Open", "corrected"), Entry("Close", "corrected")])
    imported = [
        Entry("Open", "undated"),
        SignedEntry("Close", "from the future", authored_at=asked_at + timedelta(days=1)),
        SignedEntry("Save", "newer", "", "Anna", LONG_AGO + timedelta(days=1)),
        SignedEntry("Save", "older", "", "Ben", LONG_AGO),
        Entry("Quit", "first"),
    ]
    assert put(store, memory, imported, corpus_id="c", as_of=asked_at) == 2
    put(store, memory, [Entry("Quit", "second")], corpus_id="c", as_of=asked_at)
    assert targets(store, memory) == ["corrected", "corrected", "second", "newer"]
    saved = listed(store, memory)[-1]
    assert (saved.author, saved.updated_at, saved.corpus_id) == ("Anna", LONG_AGO + timedelta(days=1), "c")


def test_a_gain_is_a_target_that_has_arrived_since_however_old_it_says_it_is(store):
    memory = add_memory(store, filling=[Entry("a", "same"), Entry("b", "old"), Entry("c", "untouched")])
    moment = change(store, memory, lambda _, row: row.changed_at)
    put(store, memory, [Entry("a", "same"), Entry("b", "new"), SignedEntry("d", "imported", authored_at=LONG_AGO)])
    with store.snapshot() as db:
        assert [entry.source for entry in entries.current(db, memory)] == ["d", "c", "a", "b"]
        assert [entry.source for entry in entries.current(db, memory, moment)] == ["d", "b"]


def test_what_cannot_be_stored_is_refused_and_a_deleted_memory_is_not_found(store):
    memory = add_memory(store)
    for entry in (Entry("a\0", "b"), Entry("a", "b" * (MAX_ENTRY_CHARACTERS + 1)), Entry("a", "b", "\ud800")):
        with pytest.raises(Invalid):
            put(store, memory, [Entry("fine", "gut"), entry])
    assert targets(store, memory) == []
    with store.transaction() as db:
        row = db.get(TranslationMemory, memory.id)
        do(store, lambda other_db: other_db.execute(delete(TranslationMemory)))
        with pytest.raises(NotFound):
            entries.remove_all(db, row)


def test_a_search_ignores_case_and_takes_every_sign_literally(store):
    texts = [
        "Änderung",
        "ФАЙЛ",
        "100%",
        "a_b",
        "a*b",
        "[a]",
        "a?b",
        "a\\d",
        "a.b",
        "it's",
        "(?i)",
        "a^b$",
        "a{2}",
        "axb",
    ]
    memory = add_memory(store, filling=[Entry(f"source {n}", f"<{text}>", f"key{n}") for n, text in enumerate(texts)])
    for text in texts:
        assert [entry.target for entry in listed(store, memory, text.swapcase())] == [f"<{text}>"]
    assert [len(listed(store, memory, text)) for text in ("SOURCE 1", "KEY2", "", "\0")] == [5, 1, len(texts), 0]


def test_removing_entries_keeps_the_counts_and_spares_other_memories(store):
    filling = made_up_entries(200)
    memory, other = add_memory(store, filling=filling[:100]), add_memory(store, "other", filling[:100])
    put(store, memory, filling[100:], corpus_id="c")
    put(store, memory, filling[-1:])  # now it is its corrector's
    ids = [entry.id for entry in listed(store, memory)[-40:] + listed(store, other)]
    assert change(store, memory, entries.remove, [*ids, 2**70]) == 40
    assert do(store, entries.remove_from_corpus, "c") == {"ui": 99}
    assert [entry.source for entry in listed(store, memory)][::-1] == [e.source for e in filling[40:100] + filling[-1:]]
    assert_counts_are_right(store, memory)
    assert change(store, memory, entries.remove_oldest, 11) == 11
    assert listed(store, memory)[-1].source == filling[51].source
    assert change(store, memory, entries.remove_all) == 50
    for row in (memory, other):
        assert_counts_are_right(store, row)
    assert len(listed(store, other)) == 100


@pytest.mark.parametrize("store", ["sqlite"], indirect=True)
def test_a_purge_leaves_neither_the_words_nor_the_terms_of_a_removed_entry(store):
    memory = add_memory(store, filling=made_up_entries(20))
    put(store, memory, [Entry("Quetzalcoatl", "Gefiederte")], corpus_id="c")
    (term,), _ = Hasher(memory.id).words_and_pairs(["quetzalcoatl"])
    traces = [b"Quetzalcoatl", b"Gefiederte", f"{term:x}"[3:].encode()]  # the index shares the terms' first letters

    def traces_on_disk():
        assert store.database.purge_deleted_rows()
        content = b"".join(path.read_bytes() for path in store.settings.home.glob("tolmach.db*"))
        return [trace for trace in traces if trace in content]

    assert traces_on_disk() == traces
    do(store, entries.remove_from_corpus, "c")
    assert traces_on_disk() == []


def test_writers_at_once_lose_and_miscount_nothing(store):
    memory, filling = add_memory(store), made_up_entries(240)

    def write(writer):
        for start in range(0, 200, 40):
            put(store, memory, filling[start : start + 40][:: 1 if writer % 2 else -1])
            put(store, memory, filling[200:], corpus_id="c")
            do(store, entries.remove_from_corpus, "c")

    with ThreadPoolExecutor(4) as pool:
        for writing in [pool.submit(copy_context().run, write, writer) for writer in range(4)]:
            writing.result()
    assert_counts_are_right(store, memory)
    exact = StoredMemory(store, memory.id).exact_entries([(entry.source, "") for entry in filling])
    assert exact == [[entry] for entry in filling[:200]] + [[]] * 40
