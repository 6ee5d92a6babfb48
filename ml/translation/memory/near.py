"""Near matches: ranking a memory's entries for a sentence, and spelling them as the model reads and writes."""

import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from cachetools import LRUCache

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_tags import primary
from tolmach.ml.core.matching import similarity
from tolmach.ml.core.memory import Entry
from tolmach.ml.inference.guides import GuidingPair, TokenIds
from tolmach.ml.translation.markup.text import parse_text
from tolmach.ml.translation.memory.negation import count_negations
from tolmach.ml.translation.options import MessageSyntax
from tolmach.ml.translation.passages import OBJECT_CHAR, Passage, TextRun
from tolmach.ml.translation.preparation import TextPreparer
from tolmach.ml.translation.protection.accelerators import take_accelerator
from tolmach.ml.translation.protection.normalization import normalize
from tolmach.ml.translation.protection.spans import find_protected_spans
from tolmach.ml.translation.results import Match
from tolmach.ml.translation.sentences.segmentation import split_sentences
from tolmach.ml.translation.sentences.source_sentence import SourceSentence

MIN_SHOWN_SIMILARITY, MAX_SHOWN = 0.5, 5
# Chosen on development data, as docs/reference/matching.md describes.
MAX_PAIRS = 8  # that steer one sentence's search
MIN_COVERAGE = 0.6  # of a sentence by its pairs. Below it, steering does more harm than good.
MAX_OPPOSITE_SIMILARITY = 0.5  # of a pair with other negations. Below it, a pair lends only words, and no meaning.
_SIMILARITY_WEIGHT = 0.1  # in choosing a pair, beside the share of the sentence's n-grams that it has
_COVERED_DISCOUNT = 0.25  # each time a chosen pair has an n-gram. A power of 2 makes sums exact in any order.

_MAX_CACHED_CHARACTERS = 2_000_000
_BYTES_PER_CHARACTER = 12
_QUOTES = "\"'`„“”‚‘’«»‹›"
_ARGUMENT_NUMBER = re.compile(r"(?<=%)\d{1,2}\$")


class SentencePair(NamedTuple):
    """A sentence of an entry with its translation, as the model reads and writes them."""

    words: tuple[str, ...]  # of the source, by which it is compared
    num_negations: int
    source: TokenIds
    target: TokenIds
    copied: tuple[tuple[str, TokenIds], ...]  # the names and numbers that both sides have, with their tokens


class PairCache:
    """The latest entries that one direction of a model has read. Threads may share it."""

    def __init__(self) -> None:
        self._pairs = LRUCache[Entry, tuple[int, list[SentencePair]]](
            _MAX_CACHED_CHARACTERS, getsizeof=lambda sized: sized[0]
        )
        self._lock = threading.Lock()

    @property
    def bytes(self) -> int:
        """About the memory that it takes."""
        return _BYTES_PER_CHARACTER * int(self._pairs.currsize)

    def get(self, entry: Entry, read: Callable[[Entry], list[SentencePair]]) -> list[SentencePair]:
        """Return the entry's pairs, and `read` them if they are not there."""
        with self._lock:
            if entry in self._pairs:
                return self._pairs[entry][1]
        pairs = read(entry)
        with self._lock:
            self._pairs[entry] = 50 + len(entry.source) + len(entry.target), pairs
        return pairs


class RankedEntry(NamedTuple):
    """An entry that may be of use for a sentence."""

    entry: Entry
    words: list[str]  # of its source
    similarity: float


def shown_matches(ranked: Sequence[RankedEntry]) -> list[Match]:
    """Return those of the ranked entries that are similar enough to be of use to a translator."""
    return [
        Match(source=entry.source, target=entry.target, similarity=round(entry_similarity, 3))
        for entry, _, entry_similarity in ranked[:MAX_SHOWN]
        if entry_similarity >= MIN_SHOWN_SIMILARITY
    ]


def choose_entries(words: Sequence[str], ranked: Sequence[RankedEntry]) -> list[Entry]:
    """Choose the entries that steer the search. Each in turn adds the most of the sentence's words and word pairs.

    There are none if they would have too little of the sentence, which then stays on the fast engine.
    """
    worth: dict[object, float] = dict.fromkeys(_ngrams(words), 1.0)
    # Of several entries for one source, the first is the newest.
    distinct = {candidate.entry.source: candidate for candidate in reversed(ranked)}
    candidates = [
        (
            candidate,
            worth.keys() & _ngrams(candidate.words),
            _SIMILARITY_WEIGHT * candidate.similarity * len(worth),
        )
        for candidate in reversed(distinct.values())
    ]
    chosen: list[RankedEntry] = []
    while candidates and len(chosen) < MAX_PAIRS:
        gains = [sum(map(worth.__getitem__, shared)) + bonus for _, shared, bonus in candidates]
        candidate, shared, _ = candidates.pop(gains.index(max(gains)))
        chosen.append(candidate)
        for ngram in shared:
            worth[ngram] *= _COVERED_DISCOUNT
    return [candidate.entry for candidate in chosen] if _coverage(words, chosen) >= MIN_COVERAGE else []


def _coverage(words: Sequence[str], entries: Sequence[RankedEntry]) -> float:
    """Return how much of a sentence the entries have, by the letters of its words.

    It is the mean of what they have together and what the best has alone. Any memory has common words here and there.
    """
    prose = [word for word in words if word.isalpha()]
    if not (prose and entries):
        return 0
    vocabularies = [set(entry.words) for entry in entries]

    def count_letters(vocabulary: set[str]) -> int:
        return sum(len(word) for word in prose if word in vocabulary)

    together, alone = count_letters(set[str]().union(*vocabularies)), max(map(count_letters, vocabularies))
    return (together + alone) / 2 / sum(map(len, prose))


def _ngrams(words: Sequence[str]) -> list[str | tuple[str, str]]:
    """Return the words, and each two that stand side by side. The start and the end count as words."""
    return [*words, *pairwise(["", *words, ""])]


@dataclass(frozen=True)
class EntryReader:
    """Spells entries for one model. Their sources go through the same stages as the texts that it translates."""

    preparer: TextPreparer  # for plain text, and without a glossary
    cache: PairCache

    @property
    def _language(self) -> str:
        return self.preparer.reader.language

    def guiding_pairs(self, source: SourceSentence, entries: Sequence[Entry]) -> tuple[GuidingPair, ...]:
        """Return of each entry the pair that is most like the sentence, the most similar first."""
        words = _comparable_words(source)
        num_negations = count_negations(words, self._language)
        guiding = []
        for entry in entries:
            scored = [(similarity(words, pair.words), pair) for pair in self.cache.get(entry, self._read)]
            if not scored:
                continue
            pair_similarity, pair = max(scored, key=lambda scored_pair: scored_pair[0])
            if pair.num_negations == num_negations or pair_similarity < MAX_OPPOSITE_SIMILARITY:
                foreign_ids = {token for word, ids in pair.copied if word not in words for token in ids}
                guiding.append(GuidingPair(pair.source, pair.target, pair_similarity, frozenset(foreign_ids)))
        return tuple(sorted(guiding, key=lambda pair: -pair.similarity))

    def _read(self, entry: Entry) -> list[SentencePair]:
        """Return an entry's sentences with their translations. There are none if the two sides cannot be paired."""
        try:
            prepared = self.preparer.prepare(entry.source, MessageSyntax(), 1)
            targets = [self._plain(entry.target)]
        except InputError:
            return []
        finally:
            self.preparer.num_sentences = 0  # the limit is for a request's own texts
        passages = list(prepared.passages.values())
        segments = [(passage, *segment) for passage in passages for segment in passage.segments]
        if len(segments) > 1:
            ranges = split_sentences(targets[0], primary(self.preparer.languages.target), "auto", keeps_lines=True)
            targets = [targets[0][start:end] for start, end in ranges]
        if len(segments) != len(targets) or any(passage.passage.in_icu_message for passage in passages):
            return []
        pairs = []
        for (passage, (start, end), sentences), target in zip(segments, targets, strict=True):
            if len(sentences) == 1:
                source, text = sentences[0].source, passage.passage.text
                before, after = text[start : source.start].strip(), text[source.end : end].strip()
                # The model never sees these edges, which are copied.
                pairs.append(self._pair(source, target.strip().removeprefix(before).removesuffix(after)))
        return [pair for pair in pairs if len(pair.target) <= self.preparer.max_tokens]

    def _plain(self, target: str) -> str:
        """Return a target without its paired tags, its accelerator's mark and the numbers of its arguments."""
        texts = []
        for part in parse_text(_ARGUMENT_NUMBER.sub("", target), self.preparer.options, self.preparer.languages):
            if isinstance(part, Passage):
                passage, _ = take_accelerator(normalize(part), MessageSyntax())
                texts.append(passage.text)
        return "\n".join(texts)

    def _pair(self, source: SourceSentence, target: str) -> SentencePair:
        spelt = " ".join(_with_placeholders(target, source).split())
        placeholders = source.placeholders
        target_words = set(re.findall(r"\w+", spelt))
        copied = {
            word.text.lower(): tuple(placeholders.encode_target(word.text)[:-1])
            for word in source.words
            if word.span is None and word.text in target_words and _is_name_or_number(word.text)
        }
        target_ids = tuple(placeholders.encode_target(spelt))
        words = _comparable_words(source)
        return SentencePair(
            words, count_negations(words, self._language), tuple(source.ids), target_ids, tuple(copied.items())
        )


def _comparable_words(source: SourceSentence) -> tuple[str, ...]:
    """Return a sentence's words in small letters, with all its protected spans alike."""
    return tuple([OBJECT_CHAR if word.span else word.text.lower() for word in source.words])


def _is_name_or_number(word: str) -> bool:
    return (not word.islower() and len(word) > 1) or word.isdigit()


def _with_placeholders(target: str, source: SourceSentence) -> str:
    """Return a target with the source's placeholder tokens in place of its protected spans.

    The translator may have changed a span's quotation marks, or all of it, as in `<file>` and `<Datei>`. So a span that
    is not found takes the place of the next one that the source lacks.
    """
    names = [(word.text, name) for word, name in zip(source.words, source.spellings, strict=True) if word.span]
    places: list[tuple[int, int, str]] = []
    unplaced = []
    for text, name in names:
        bare = text.strip(_QUOTES) or text
        quote = f"[{_QUOTES}]?" if bare != text else ""
        found = (match.span() for match in re.finditer(quote + re.escape(bare) + quote, target))
        place = next((span for span in found if _is_free(span, places)), None)
        if place:
            places.append((*place, name))
        else:
            unplaced.append(name)
    if unplaced:
        spans = find_protected_spans(Passage([TextRun(target, target, 0)]), MessageSyntax())
        free = [(span.start, span.end) for span in spans if _is_free((span.start, span.end), places)]
        places += [(*span, name) for span, name in zip(free, unplaced, strict=False)]
    for start, end, name in sorted(places, reverse=True):
        target = target[:start] + name + target[end:]
    return target.replace(OBJECT_CHAR, "")


def _is_free(span: tuple[int, int], places: Sequence[tuple[int, int, str]]) -> bool:
    return all(span[1] <= start or end <= span[0] for start, end, _ in places)
