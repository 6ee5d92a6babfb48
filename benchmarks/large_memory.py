"""How fast and how well a memory of a million entries is searched.

    python benchmarks/large_memory.py DATA HOME [--database-url URL] [--http]

It makes an installation in the folder HOME, on SQLite unless a URL names an empty Postgres database, and fills the
memory `large`. A second run finds that memory and only measures.

Each entry is the head of one real sentence and the tail of another from the same corpus, joined at a word that both
have. The entries are distinct and mostly fluent, and many are near matches of one another. Their targets are cut at the
same relative places, and so have realistic lengths but are no translations.

Half of the queries are held-out sentences of the same corpora, and half are entries with one to three words replaced,
inserted or deleted. A look-up is `exact_entries`, `similar_entries` and the ranking of their answers, or with `--http`
one request. Recall is the share of the queries with a match of 0.7 or more for which the look-up's best match is as
similar as the best of all entries, which brute force finds.
"""

import argparse
import gc
import gzip
import json
import os
import random
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import httpx
import numpy as np
import psutil
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist
from sqlalchemy import func, select

from tolmach.ml.core.matching import literal_key, match_words, similarity
from tolmach.ml.core.memory import Entry
from tolmach.store import tenancy
from tolmach.store.auth import keys
from tolmach.store.installation import Store
from tolmach.store.memories import entries
from tolmach.store.memories.index import StoredMemory
from tolmach.store.settings import ServiceSettings
from tolmach.store.sql import schema
from tolmach.store.sql.database import insert_if_absent
from tolmach.store.tables import Key, MemoryEntry, TranslationMemory

NAME = "large"
THRESHOLD = 0.7
ENTRIES_AT_ONCE = 2000
# Each corpus's share of the entries, and the files of its splits.
CORPORA = [
    (0.35, {"train": "tatoeba/train.{}.gz", "dev": "tatoeba/dev.{}", "test": "tatoeba/test.{}"}),
    (
        0.30,
        {
            "train": "multi30k/raw/train.{}.gz",
            "dev": "multi30k/raw/val.{}.gz",
            "test": "multi30k/raw/test_2016_flickr.{}.gz",
        },
    ),
    (0.25, {"train": "messages/train.{}.gz", "dev": "messages/dev.{}", "test": "messages/test.{}"}),
    (0.10, {"train": "software_docs/train.{}", "dev": "software_docs/dev.{}", "test": "software_docs/test.{}"}),
]

LookUp = Callable[[str], float]  # returns the similarity of the best match that it finds


def read_lines(path: Path) -> list[str]:
    """Return the lines of a file, which may be gzipped."""
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return content.decode().removesuffix("\n").split("\n")


def splices(data: Path, files: str, generator: random.Random) -> Iterator[Entry]:
    """Yield without end the head of one of a corpus's sentences with the tail of another."""
    sides = [[line.split() for line in read_lines(data / files.format(language))] for language in ("en", "de")]
    pairs = [(source, target) for source, target in zip(*sides, strict=True) if source and target]
    places = defaultdict(list)
    for pair in pairs:
        for position, word in enumerate(pair[0]):
            places[word].append((pair, position))
    while True:
        head_source, head_target = generator.choice(pairs)
        end = generator.randrange(len(head_source))
        (tail_source, tail_target), start = generator.choice(places[head_source[end]])
        head = head_target[: end * len(head_target) // len(head_source)]
        tail = tail_target[start * len(tail_target) // len(tail_source) :]
        yield Entry(" ".join(head_source[:end] + tail_source[start:]), " ".join(head + tail))


def distinct_entries(data: Path) -> Iterator[Entry]:
    """Yield entries from all corpora in their shares, with no source twice."""
    generator = random.Random(1)
    streams = [splices(data, files["train"], generator) for _, files in CORPORA]
    seen = set()
    while True:
        (stream,) = generator.choices(streams, [share for share, _ in CORPORA])
        entry = next(entry for entry in stream if literal_key(entry.source) not in seen)
        seen.add(literal_key(entry.source))
        yield entry


def fill(store: Store, memory: TranslationMemory, data: Path, size: int) -> dict[str, float]:
    """Add the entries that the memory lacks, a transaction at a time. Return how long writing them has taken."""
    stream, seconds = islice(distinct_entries(data), memory.size, size), 0.0
    while chunk := list(islice(stream, ENTRIES_AT_ONCE)):
        gc.freeze()  # so that the corpora in this process add nothing to the time of collecting garbage
        began = time.perf_counter()
        with store.transaction() as db:
            entries.put(db, db.get_one(TranslationMemory, memory.id), chunk, db.get_one(Key, keys.OPERATOR_KEY_ID))
        seconds += time.perf_counter() - began
    return {"imported_entries": size - memory.size, "import_seconds": round(seconds, 1)}


def make_queries(store: Store, memory: TranslationMemory, data: Path, split: str, count: int) -> list[str]:
    """Return held-out sentences and edited entries in turn."""
    generator = random.Random(split)
    sentences = [read_lines(data / files[split].format("en")) for _, files in CORPORA]
    held_out = [
        generator.choice(lines) for lines in generator.choices(sentences, [s for s, _ in CORPORA], k=count // 2)
    ]
    vocabulary = " ".join(held_out).split()
    queries = []
    with store.snapshot() as db:
        first_id = db.scalar(select(func.min(MemoryEntry.id)).filter_by(memory_id=memory.id)) or 0
        for sentence in held_out:
            entry_id = first_id + generator.randrange(memory.size)  # an interrupted import may have left a gap there
            source = select(MemoryEntry.source).where(MemoryEntry.id >= entry_id).order_by(MemoryEntry.id).limit(1)
            words = db.scalars(source).one().split()
            for _ in range(generator.randint(1, 3)):
                position = generator.randrange(len(words))
                removed, added = generator.choice([(1, 1), (1, 1), (0, 1), (1, int(len(words) == 1))])
                words[position : position + removed] = generator.choices(vocabulary, k=added)
            queries += [sentence, " ".join(words)]
    return queries


def best_similarities(store: Store, memory: TranslationMemory, queries: Sequence[str]) -> np.ndarray:
    """Compare each query with every entry, and return the similarity of its best match."""
    letters: dict[str, str] = {}  # one character for each word, which is what rapidfuzz compares fastest

    def spelled(source: str) -> str:
        return "".join([letters.setdefault(word, chr(0x10000 + len(letters))) for word in match_words(source)])

    spelled_queries, best = [spelled(query) for query in queries], np.zeros(len(queries))
    with store.snapshot() as db:
        stream = entries.current(db, memory)
        while sources := [spelled(entry.source) for entry in islice(stream, 10_000)]:
            scores = cdist(spelled_queries, sources, scorer=Levenshtein.normalized_similarity)  # [queries, sources]
            best = np.maximum(best, scores.max(axis=1))
    return best


@contextmanager
def in_process(store: Store, memory: TranslationMemory) -> Iterator[tuple[LookUp, psutil.Process]]:
    """Yield a look-up by `StoredMemory`, and this process."""
    stored = StoredMemory(store, memory.id)

    def look_up(source: str) -> float:
        candidates = stored.exact_entries([(source, "")])[0] + stored.similar_entries([source])[0]
        words = match_words(source)
        return max((similarity(words, match_words(entry.source)) for entry in candidates), default=0.0)

    yield look_up, psutil.Process()


@contextmanager
def through_http(store: Store, memory: TranslationMemory) -> Iterator[tuple[LookUp, psutil.Process]]:
    """Start an API, and yield a look-up by a request to it, and its process."""
    home, database_url = store.settings.home, store.database.engine.url.render_as_string(hide_password=False)
    environment = os.environ | {"TOLMACH_HOME": str(home), "TOLMACH_DATABASE_URL": database_url}
    command = [str(Path(sys.executable).with_name("tolmach")), "serve", "--port", "0"]
    (home / "url").unlink(missing_ok=True)
    with subprocess.Popen(command, env=environment, stdout=sys.stderr) as api:
        while not (home / "url").exists() and api.poll() is None:
            time.sleep(0.2)
        url, key = ((home / name).read_text().strip() for name in ("url", "admin.key"))
        client = httpx.Client(base_url=f"{url}/api/v1", headers={"Authorization": f"Bearer {key}"}, timeout=60)

        def look_up(source: str) -> float:
            answer = client.get(f"/memories/{memory.name}/matches", params={"source": source}).raise_for_status()
            return max((match["similarity"] for match in answer.json()["items"]), default=0.0)

        try:
            yield look_up, psutil.Process(api.pid)
        finally:
            client.close()
            api.terminate()


def measure(store: Store, memory: TranslationMemory, queries: Sequence[str], is_http: bool) -> dict[str, float]:
    """Look each query up once. Return the times, the recall, and the memory of the process that looks up."""
    milliseconds, similarities = [], []
    with (through_http if is_http else in_process)(store, memory) as (look_up, process):
        look_up("The first look-up connects to the database.")
        resident_before = process.memory_info().rss
        for query in queries:
            began = time.perf_counter()
            similarities.append(look_up(query))
            milliseconds.append(1000 * (time.perf_counter() - began))
        resident_after = process.memory_info().rss
    best = best_similarities(store, memory, queries)
    has_match, is_found = best >= THRESHOLD - 1e-6, np.array(similarities) >= best - 1e-3
    return {
        "entries": memory.size,
        "queries": len(queries),
        "median_ms": round(statistics.median(milliseconds), 1),
        "95th_percentile_ms": round(np.percentile(milliseconds, 95), 1),
        "slowest_ms": round(max(milliseconds), 1),
        "queries_with_a_match": int(has_match.sum()),
        "recall": round(is_found[has_match].mean(), 3),
        "recall_of_held_out_sentences": round(is_found[0::2][has_match[0::2]].mean(), 3),
        "recall_of_edited_entries": round(is_found[1::2][has_match[1::2]].mean(), 3),
        "resident_mb_before": round(resident_before / 1e6),
        "resident_mb_after": round(resident_after / 1e6),
    }


@tenancy.within(tenancy.DEFAULT_PROJECT)
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("home", type=Path)
    parser.add_argument("--database-url")
    parser.add_argument("--entries", type=int, default=1_000_000)
    parser.add_argument("--queries", type=int, default=1000, help="0 only fills the memory")
    parser.add_argument("--split", choices=["dev", "test"], default="test", help="of the queries")
    parser.add_argument("--http", action="store_true", help="measure through an API, which it starts")
    arguments = parser.parse_args()
    store = Store(ServiceSettings(home=arguments.home, database_url=arguments.database_url))
    schema.migrate(store.database)
    with store.transaction() as db:
        keys.install_operator_key(db, store.settings)
        insert_if_absent(db, TranslationMemory, name=NAME, source_language="en", target_language="de")
        memory = db.scalars(select(TranslationMemory).filter_by(name=NAME)).one()
    if memory.size < arguments.entries:
        print(json.dumps(fill(store, memory, arguments.data, arguments.entries)), flush=True)
    if arguments.queries:
        with store.snapshot() as db:
            memory = db.get_one(TranslationMemory, memory.id)
        queries = make_queries(store, memory, arguments.data, arguments.split, arguments.queries)
        print(json.dumps(measure(store, memory, queries, arguments.http), indent=2))


if __name__ == "__main__":
    main()
