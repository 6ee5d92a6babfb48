import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import func, select

from tests.store.memories.rows import add_memory, change, listed, made_up_entries, put
from tests.store.rows import add_project
from tolmach.ml.core.matching import similarity
from tolmach.ml.core.memory import Entry
from tolmach.ml.translation.memory.index import IndexedMemory
from tolmach.store import tenancy
from tolmach.store.installation import Store
from tolmach.store.memories import entries
from tolmach.store.memories.index import StoredMemory


@pytest.fixture
def memories(store):
    """A function that returns a stored memory of some entries, and one in the process."""
    return lambda filling: (StoredMemory(store, add_memory(store, filling=filling).id), IndexedMemory(iter(filling)))


def edited(entry, generator):
    words = entry.source.split()
    for _ in range(len(words) // 5):
        words[generator.randrange(len(words))] = f"w{generator.randrange(30)}"
    return " ".join(words)


def best_similarity(source, candidates):
    return max((similarity(source.split(), entry.source.split()) for entry in candidates), default=0)


def test_exact_entries_come_by_text_and_then_by_pattern_each_first_in_their_context(memories):
    filling = [Entry("7 files", "tree", "tree"), Entry("7 files", "list", "list"), Entry("8 files", "8", "tree")]
    filling += [Entry(f"{number} files", str(number)) for number in range(10, 20)]
    queries = [("7 files", "tree"), ("7 files", "menu"), ("9  files", "list"), ("7 Files", ""), ("7 files" * 9999, "")]
    newest = ["19", "18", "17", "16"]
    expected = [["tree", "list", "8", *newest], ["list", *newest], ["list", *newest], [], []]
    for memory in memories(filling):
        assert [[entry.target for entry in exact] for exact in memory.exact_entries(queries * 2)] == expected * 2
        assert (memory.exact_entries([]), memory.similar_entries([])) == ([], [])


def test_the_database_gives_the_candidates_that_a_job_gets_alone_or_in_a_batch(memories):
    filling, generator = made_up_entries(1000), random.Random(1)
    sources = [edited(entry, generator) for entry in filling[::7]]
    stored, indexed = memories(filling)
    candidates = stored.similar_entries(sources)
    assert candidates == indexed.similar_entries(sources)
    assert candidates[-1:] == stored.similar_entries(sources[-1:])
    assert all(0 < len(some) <= 48 and some == sorted(some, key=filling.index, reverse=True) for some in candidates)


@pytest.mark.parametrize("vocabulary_size", [2000, 30], ids=["with rare words", "with only common words"])
def test_the_best_match_is_among_the_candidates(vocabulary_size):
    filling, generator = made_up_entries(3000, vocabulary_size), random.Random(1)
    sources = [edited(entry, generator) for entry in filling[::50]]
    pairs = zip(sources, IndexedMemory(filling).similar_entries(sources), strict=True)
    assert sum(best_similarity(source, some) == best_similarity(source, filling) for source, some in pairs) >= 57


def test_an_entry_for_a_rare_word_is_a_candidate_beside_many_better_matches():
    rare = Entry("Rebasing rewrites history, so never rebase what others have already pulled from you", "")
    filling = [rare, *(Entry(f"could not open the file w{number}", "") for number in range(60))]
    assert rare in IndexedMemory(filling).similar_entries(["could not rebase the file w7"])[0]


def test_entries_that_differ_from_a_source_only_in_its_rarest_word_are_found_however_many_they_are(memories):
    filling = [Entry(f"could not open w{number} for reading", "") for number in range(600)]
    for memory in memories(filling):
        for source in ("could not open it for reading", "could not open w for writing"):
            assert best_similarity(source, memory.similar_entries([source])[0]) == best_similarity(source, filling)


def test_any_text_is_only_text(memories):
    sources = [
        'a" OR "b',
        "NEAR(a b) AND *",
        "'); DROP TABLE memories; --",
        "%(memory)s :limit {1,2} \\",
        "ファイルを開く",
    ]
    filling = [Entry(source, "target") for source in [*sources, "word " * 2000]]
    for memory in memories(filling):
        for entry, candidates in zip(filling, memory.similar_entries([e.source + "!" for e in filling]), strict=True):
            assert entry in candidates
        assert memory.similar_entries(["", " ", "\0", "\ud800", "unknown " * 100_000]) == [[]] * 5
        assert memory.exact_entries([("", ""), ("\0", "\0"), ("\ud800", "\ud800")]) == [[]] * 3


def test_another_process_sees_each_change_at_its_next_look_up(store):
    row = add_memory(store)
    other_store = Store(store.settings)
    memory = StoredMemory(other_store, row.id)

    def look_up():
        return memory.exact_entries([("Open a file", "")])[0], memory.similar_entries(["Open the file"])[0]

    with closing(other_store.database), ThreadPoolExecutor(1) as thread:  # which has no current project
        assert thread.submit(look_up).result() == ([], [])
        for entry in (Entry("Open a file", "Datei offen"), Entry("Open a file", "Datei öffnen")):
            put(store, row, [entry])
            assert thread.submit(look_up).result() == ([entry], [entry])
        change(store, row, entries.remove, [listed(store, row)[0].id])
        assert thread.submit(look_up).result() == ([], [])


@pytest.mark.parametrize("store", ["postgres"], indirect=True)
def test_a_look_up_outlives_a_lost_connection(store):
    entry = Entry("Open", "Öffnen")
    memory = StoredMemory(store, add_memory(store, filling=[entry]).id)
    backend = store.database.look_up(lambda connection: connection.scalar(select(func.pg_backend_pid())))
    with store.transaction() as db:
        assert db.scalar(select(func.pg_terminate_backend(backend, 30_000)))
    assert memory.exact_entries([("Open", "")]) == [[entry]]


def test_a_memory_answers_the_same_whatever_others_hold_and_only_in_its_project(store):
    filling = made_up_entries(100)
    row, queries = add_memory(store, filling=filling), [(entry.source, "") for entry in filling]

    def answers():
        memory = StoredMemory(store, row.id)
        return memory.exact_entries(queries) + memory.similar_entries([source for source, _ in queries])

    before = answers()
    add_memory(store, "second", [Entry(filling[0].source, "foreign", str(number)) for number in range(200)])
    add_project(store, "other")
    with tenancy.within("other"):
        add_memory(store, filling=[Entry(entry.source, "foreign") for entry in filling])
        assert not any(answers())
    assert answers() == before
