"""How a translation memory finds the candidates for near matches, whether its index is in a database or in a process.

A look-up reads a bounded part of the index, however large the memory is. It takes four steps:

1. It estimates from a sample of the entries how common each of the source's words and pairs of words is.
2. It probes the index for the rarest words and phrases, until it expects to have read its budget of postings.
3. It estimates the similarity of each entry that was found, from the probes that found it and from its length.
4. It fetches the likeliest entries. In a large memory it fetches more, and keeps the most similar.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, groupby
from typing import NamedTuple, Protocol

import numpy as np

from tolmach.ml.core.matching import match_words, similarity
from tolmach.ml.core.memory import MAX_ENTRY_CHARACTERS, Entry
from tolmach.ml.core.memory_digests import LENGTHS, SAMPLING, Hasher, stored_length

CANDIDATES = 32  # that are given for their likeness to a source
RARE_WORDS = 8  # of a source, for each of which its likeliest entries are given too
_ENTRIES_FOR_A_WORD = 2
_MAX_PROBES = 48
_MAX_PROBE_TERMS = 4
_MAX_PHRASE_PAIRS = 16
_SOURCES_AT_ONCE = 128
_SKIPS_FOR_A_POSTING = 40  # so many postings are passed over in an intersection, in the time that it takes to read one
_PRIOR = 0.5  # the chance that an entry shares a word for which no probe has found anything

Probe = tuple[int, ...]  # it finds the entries that have all of these terms


class TermIndex(Protocol):
    """The index of one memory's entries."""

    hasher: Hasher

    def size(self) -> int:
        """Return the number of entries."""

    def sampled_counts(self, terms: Collection[int]) -> Mapping[int, int]:
        """Return how many of the sampled entries have each term. A term that none has may be left out."""

    def postings(self, probes: Sequence[Probe], limit: int) -> Sequence[Sequence[int]]:
        """Return for each probe the postings of the entries that it finds, or `limit` of them if there are more."""

    def entries(self, ids: Collection[int]) -> Mapping[int, Entry]:
        """Return the entries by their ids, the newest first."""


class _Effort(NamedTuple):
    """How much the look-up of one source may read."""

    postings: float  # that all its probes are expected to find
    probe: float  # that one probe is expected to find
    limit: int  # that one probe may find
    shortlist: int  # the entries that are fetched

    @classmethod
    def for_size(cls, size: int) -> "_Effort":
        postings = min(max(500, 2 * math.sqrt(size)), 4000)
        probe = max(200, postings / 4)
        return cls(postings, probe, round(2 * probe), max(CANDIDATES, round(postings / 16)))


class _Phrase(NamedTuple):
    """Some words of a source, with the probe for the entries that have them."""

    cost: float  # in postings
    words: Sequence[int]  # their positions
    probe: Probe


def similar_entries(index: TermIndex, sources: Sequence[str]) -> list[list[Entry]]:
    """Return for each source the candidates for its near matches, the newest first."""
    size = index.size()
    if not size:
        return [[] for _ in sources]
    effort = _Effort.for_size(size)
    batches = (sources[start : start + _SOURCES_AT_ONCE] for start in range(0, len(sources), _SOURCES_AT_ONCE))
    return [entries for batch in batches for entries in _look_up(index, batch, effort)]


def _look_up(index: TermIndex, sources: Sequence[str], effort: _Effort) -> Iterator[list[Entry]]:
    """Yield the candidates of a batch of sources, for which it asks the index three times."""
    words = [match_words(source[:MAX_ENTRY_CHARACTERS]) for source in sources]
    terms = [index.hasher.words_and_pairs(source_words) for source_words in words]
    counts = index.sampled_counts({term for word_terms, pair_terms in terms for term in word_terms + pair_terms})
    plans = [_plan(word_terms, pair_terms, counts, effort) for word_terms, pair_terms in terms]

    probes = list(dict.fromkeys(phrase.probe for plan in plans for phrase in plan))
    postings = dict(zip(probes, index.postings(probes, effort.limit), strict=True))
    choices = [
        _choose(plan, postings, stored_length(source_words), effort.shortlist)
        for plan, source_words in zip(plans, words, strict=True)
    ]

    entries = index.entries({entry_id for likeliest, for_words in choices for entry_id in likeliest + for_words})
    ages = {entry_id: age for age, entry_id in enumerate(entries)}
    for source_words, (likeliest, for_words) in zip(words, choices, strict=True):
        ids = sorted(ages.keys() & likeliest, key=ages.__getitem__)  # an entry may have been removed meanwhile
        if len(ids) > CANDIDATES:
            ids.sort(key=lambda entry_id: -similarity(source_words, match_words(entries[entry_id].source)))
        kept_ids = ages.keys() & (ids[:CANDIDATES] + for_words)
        yield [entries[entry_id] for entry_id in sorted(kept_ids, key=ages.__getitem__)]


def _plan(
    word_terms: Sequence[int], pair_terms: Sequence[int], counts: Mapping[int, int], effort: _Effort
) -> list[_Phrase]:
    """Return the rarest words and phrases of a source, as many as the effort allows, and perhaps its frame."""
    if not word_terms:
        return []
    source = _CountedSource(word_terms, pair_terms, counts, effort.probe)
    phrases, frame = source.rare_words_and_pairs(), []
    for run in source.common_runs():
        rare_phrases = source.rare_phrases(run)
        phrases += rare_phrases
        if not rare_phrases:
            frame += run
    plan = _cheapest(phrases, effort.postings)
    # The frame is what is too common to be probed in parts. In `Tom is a cellist.` it is all but the rare word, and a
    # near match may share nothing else.
    if frame and len((whole_frame := source.phrase(frame, effort.probe)).words) >= len(word_terms) / 2:
        plan[whole_frame.probe] = whole_frame
    return list(plan.values())


def _cheapest(phrases: Sequence[_Phrase], budget: float) -> dict[Probe, _Phrase]:
    """Return the cheapest phrases within a budget, and within twice as much those that have only further words."""
    chosen: dict[Probe, _Phrase] = {}
    spent, probed_words = 0.0, set[int]()
    for phrase in sorted(phrases, key=lambda phrase: phrase.cost):
        if spent >= 2 * budget or len(chosen) == _MAX_PROBES:
            break
        if phrase.probe not in chosen and (spent < budget or probed_words.isdisjoint(phrase.words)):
            chosen[phrase.probe] = phrase
            spent += phrase.cost
            probed_words.update(phrase.words)
    return chosen


class _CountedSource:
    """A source's terms, with the number of entries that are expected to have each. Pair n ends with word n."""

    def __init__(
        self, word_terms: Sequence[int], pair_terms: Sequence[int], counts: Mapping[int, int], most_entries: float
    ) -> None:
        """Call rare what at most `most_entries` are expected to have."""
        self._word_terms = word_terms
        self._pair_terms = pair_terms
        self._word_entries = [SAMPLING * counts.get(term, 0) for term in word_terms]
        self._pair_entries = [SAMPLING * counts.get(term, 0) for term in pair_terms]
        self._most_entries = most_entries

    def rare_words_and_pairs(self) -> list[_Phrase]:
        """Return the phrases of one term that are rare."""
        phrases = [
            _Phrase(entries, (word,), (self._word_terms[word],))
            for word, entries in enumerate(self._word_entries)
            if entries <= self._most_entries
        ]
        return phrases + [
            _Phrase(entries, self._words_of(pair), (self._pair_terms[pair],))
            for pair, entries in enumerate(self._pair_entries)
            if entries <= self._most_entries
        ]

    def common_runs(self) -> list[list[int]]:
        """Return the runs of neighbouring pairs of which none is rare."""
        pairs = range(len(self._pair_terms))
        runs = groupby(pairs, key=lambda pair: self._pair_entries[pair] > self._most_entries)
        return [list(run) for is_common, run in runs if is_common]

    def rare_phrases(self, run: Sequence[int]) -> list[_Phrase]:
        """Return the shortest parts of a run that are rare, if its words follow each other as in a Markov chain."""
        shortest: dict[int, tuple[int, float]] = {}  # by a part's last pair: its first, and the entries that have it
        for first in run:
            entries = float(self._pair_entries[first])
            for last in range(first + 1, min(run[-1] + 1, first + _MAX_PHRASE_PAIRS)):
                entries *= self._pair_entries[last] / max(1, self._word_entries[last - 1])
                if entries <= self._most_entries:
                    shortest[last] = first, entries
                    break
        return [self.phrase(range(first, last + 1), entries) for last, (first, entries) in shortest.items()]

    def phrase(self, pairs: Sequence[int], entries: float) -> _Phrase:
        """Return the phrase of some common pairs, which so many entries are expected to have."""
        rarest = sorted(pairs, key=self._pair_entries.__getitem__)[:_MAX_PROBE_TERMS]
        skipped = self._pair_entries[rarest[0]] * len(rarest)
        words = sorted({word for pair in pairs for word in self._words_of(pair)})
        return _Phrase(
            entries + skipped / _SKIPS_FOR_A_POSTING, words, tuple(self._pair_terms[pair] for pair in rarest)
        )

    def _words_of(self, pair: int) -> range:
        return range(max(0, pair - 1), min(pair + 1, len(self._word_terms)))


def _choose(
    plan: Sequence[_Phrase], postings: Mapping[Probe, Sequence[int]], length: int, shortlist: int
) -> tuple[list[int], list[int]]:
    """Return the ids of the entries that are likeliest to be similar, and of the likeliest for each rare word."""
    phrases = [phrase for phrase in plan if postings[phrase.probe]]
    if not phrases:
        return [], []
    # Each word of the source has one vote, which the phrases that contain it share.
    shares = Counter(chain.from_iterable(phrase.words for phrase in phrases))
    weights = [sum([1 / shares[position] for position in phrase.words]) for phrase in phrases]
    sizes = [len(postings[phrase.probe]) for phrase in phrases]
    hits = np.fromiter(chain.from_iterable(postings[phrase.probe] for phrase in phrases), np.int64, sum(sizes))
    distinct, hit_entries = np.unique(hits, return_inverse=True)  # [entries], [hits]
    votes = np.bincount(hit_entries, np.repeat(weights, sizes))  # [entries]
    ids, lengths = np.divmod(distinct, LENGTHS)
    shared_words = np.minimum(votes + _PRIOR * (length - len(shares)), lengths)
    ranking = np.argsort(shared_words / np.maximum(lengths, length), kind="stable")[::-1]  # of equals, the newest first
    ranked_ids = ids[ranking]
    likeliest: list[int] = ranked_ids[:shortlist].tolist()
    if len(ids) <= CANDIDATES:
        return likeliest, []

    hit_ranks = np.argsort(ranking)[hit_entries]
    ends = np.cumsum(sizes).tolist()
    words = [(size, end) for phrase, size, end in zip(phrases, sizes, ends, strict=True) if len(phrase.words) == 1]
    ranks = [
        sorted(hit_ranks[end - size : end].tolist())[:_ENTRIES_FOR_A_WORD] for size, end in sorted(words)[:RARE_WORDS]
    ]
    return likeliest, ranked_ids[list(chain.from_iterable(ranks))].tolist()
