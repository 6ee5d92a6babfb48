"""A job's snapshot of a translation memory, and how the job translates with it.

A memory changes while a job runs, so the job reads a copy of its entries. That is a folder with one file, which has a
JSON list of source, target and context on each line, the oldest entry first.
"""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from tolmach.ml.core.folders import atomic_folder
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.matching import pattern_key
from tolmach.ml.core.memory import Entry, Memory
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.corpora.memories import MemoryReader
from tolmach.ml.data.corpora.options import ReadingOptions
from tolmach.ml.data.corpora.overlap import OverlapIndex, sentence_key
from tolmach.ml.data.files.input_file import FileLimits
from tolmach.ml.data.files.lines import TextFile
from tolmach.ml.tasks.result import ResultPart
from tolmach.ml.translation.memory.index import IndexedMemory

ENTRIES = "entries.jsonl"
_LISTED_LINES = 10


class MemorySnapshot(BaseModel):
    """The entries that a memory had at one moment."""

    name: str  # of the memory, for people
    folder: Path

    def write(self, entries: Iterable[Entry]) -> None:
        """Store the entries, the oldest first. They appear whole or not at all, and a snapshot that exists stays."""
        try:
            with atomic_folder(self.folder) as draft, (draft / ENTRIES).open("w", encoding="utf-8") as file:
                file.writelines(json.dumps(entry, ensure_ascii=False) + "\n" for entry in entries)
        except OSError:
            if not self.folder.exists():  # or else another evaluation of the same gate has been first
                raise

    def read(self, heartbeat: Callable[[], None]) -> Iterator[Entry]:
        """Yield the entries, the oldest first."""
        with (self.folder / ENTRIES).open("rb") as file:
            for line in file:
                heartbeat()
                yield Entry(*json.loads(line))


class UsedMemory(ResultPart):
    """The translation memory with which the models have translated."""

    name: str
    entries: int
    """The number of entries that the models were given."""
    test_sources: int
    """The number of test sentences whose sources are among those entries, case and punctuation aside."""
    hidden: int
    """The number of further entries that a gate has hidden, because they are test sentences or nearly so."""


@dataclass(frozen=True)
class EvaluatedMemory:
    """A memory that is ready for a test corpus, with what a reader of the scores should know of it."""

    memory: Memory
    summary: UsedMemory
    warnings: list[str]


def read_memory_files(
    files: Sequence[TextFile], direction: LanguagePair, limits: FileLimits, options: ReadingOptions | None = None
) -> list[Entry]:
    """Return the entries in a user's files, the oldest first. As in a service, one without a date counts as new."""
    entries = list(MemoryReader(files, direction, limits, options).entries())
    entries.sort(key=lambda entry: entry.authored_at.timestamp() if entry.authored_at else math.inf)
    return [Entry(entry.source, entry.target, entry.context) for entry in entries]


def open_memory_for_test(
    snapshot: MemorySnapshot, test: Sequence[Example], hides_test: bool, heartbeat: Callable[[], None]
) -> EvaluatedMemory:
    """Index a snapshot, and find the test sentences in it.

    With `hides_test`, the entries that would give a test sentence away are left out. Both sides of a gate would
    otherwise answer with the same entry, and neither a gain nor a loss would show.
    """
    test_keys = {sentence_key(example.source) for example in test}
    gives_away = _finder_of_test_sentences(test) if hides_test else lambda entry: False
    known_keys = set()
    summary = UsedMemory(name=snapshot.name, entries=0, test_sources=0, hidden=0)

    def visible_entries() -> Iterator[Entry]:
        for entry in snapshot.read(heartbeat):
            if gives_away(entry):
                summary.hidden += 1
                continue
            summary.entries += 1
            if (key := sentence_key(entry.source)) in test_keys:
                known_keys.add(key)
            yield entry

    memory = IndexedMemory(visible_entries())
    lines = [str(example.line) for example in test if sentence_key(example.source) in known_keys]
    summary.test_sources = len(lines)
    warnings = []
    if lines:
        listed = ", ".join(lines[:_LISTED_LINES]) + (" and more" if len(lines) > _LISTED_LINES else "")
        warnings.append(
            f"{len(lines):,} of the {len(test):,} test sentences are in the memory {snapshot.name!r} (lines: "
            f"{listed}). Its scores may be too good for new text."
        )
    return EvaluatedMemory(memory, summary, warnings)


def _finder_of_test_sentences(test: Sequence[Example]) -> Callable[[Entry], bool]:
    """Return a function that tells whether an entry is a test sentence, a near duplicate of one, or of its pattern."""
    index = OverlapIndex(test, lambda: None)
    patterns = {pattern_key(example.source) for example in test}

    def is_test_sentence(entry: Entry) -> bool:
        overlap = index.search([Example(0, entry.source, entry.target)])
        return bool(overlap.exact or overlap.near) or pattern_key(entry.source) in patterns

    return is_test_sentence
