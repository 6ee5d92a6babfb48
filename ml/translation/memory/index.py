"""A translation memory in a job's own process. It plans its look-ups as the one in the database does."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from tolmach.ml.core import retrieval
from tolmach.ml.core.matching import match_words
from tolmach.ml.core.memory import MAX_ENTRY_CHARACTERS, Entry
from tolmach.ml.core.memory_digests import EXACT_ENTRIES, LENGTHS, Digests, Hasher, is_sampled, stored_length
from tolmach.ml.core.retrieval import Probe


class IndexedMemory:
    """A `Memory` of fixed entries."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        """Index the entries, which come oldest first. Of those with the same source and context, the last is kept."""
        self._hasher = Hasher("")
        latest: dict[int, tuple[Digests, Entry]] = {}
        for entry in entries:
            digests = self._hasher.digests(entry.source, entry.context)
            latest.pop(digests.literal_in_context, None)
            latest[digests.literal_in_context] = digests, entry
        self._newest: list[dict[int, list[Entry]]] = [{} for _ in Digests._fields]  # by each kind of digest
        for digests, entry in reversed(latest.values()):
            for by_digest, digest, limit in zip(self._newest, digests, EXACT_ENTRIES, strict=True):
                if len(by_digest.setdefault(digest, [])) < limit:
                    by_digest[digest].append(entry)
        self._index = _InvertedIndex([entry for _, entry in latest.values()], self._hasher)

    def __len__(self) -> int:
        return self._index.size()

    def exact_entries(self, queries: Sequence[tuple[str, str]]) -> list[list[Entry]]:
        """Return for each source and context the entries that may be its exact match, the preferred first."""
        return [self._exact_entries(source, context) for source, context in queries]

    def similar_entries(self, sources: Sequence[str]) -> list[list[Entry]]:
        """Return for each source a few dozen entries that share its rarer words, the newest first."""
        return retrieval.similar_entries(self._index, sources)

    def _exact_entries(self, source: str, context: str) -> list[Entry]:
        if len(source.strip()) > MAX_ENTRY_CHARACTERS:
            return []
        lookups = zip(self._newest, self._hasher.digests(source, context), strict=True)
        return list(dict.fromkeys(entry for by_digest, digest in lookups for entry in by_digest.get(digest, ())))


class _InvertedIndex:
    """A `TermIndex` in dicts. An entry's id is its position, so a newer entry has a higher one."""

    def __init__(self, entries: Sequence[Entry], hasher: Hasher) -> None:
        self.hasher = hasher
        self._entries = entries
        self._postings: dict[int, list[int]] = defaultdict(list)
        self._counts = Counter[int]()
        for entry_id, entry in enumerate(entries):
            words = match_words(entry.source)
            terms, posting = hasher.terms(words), entry_id * LENGTHS + stored_length(words)
            for term in terms:
                self._postings[term].append(posting)
            if is_sampled(entry.source, entry.context):
                self._counts.update(terms)

    def size(self) -> int:
        return len(self._entries)

    def sampled_counts(self, terms: Collection[int]) -> Mapping[int, int]:
        return self._counts

    def postings(self, probes: Sequence[Probe], limit: int) -> list[list[int]]:
        return [self._find(probe, limit) for probe in probes]

    def entries(self, ids: Collection[int]) -> dict[int, Entry]:
        return {entry_id: self._entries[entry_id] for entry_id in sorted(ids, reverse=True)}

    def _find(self, probe: Probe, limit: int) -> list[int]:
        shortest, *others = sorted((self._postings.get(term, []) for term in probe), key=len)
        if not others:
            return shortest[-limit:]
        return sorted(set(shortest).intersection(*others))[-limit:]
