"""Finding the test sentences that occur in another corpus, as they are or as near duplicates.

The test sentences are indexed, and the other corpus is read once, so the cost is linear in that and the memory is not.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path

import regex
from rapidfuzz.distance import OSA, Indel

from tolmach.ml.core.matching import UNSPACED
from tolmach.ml.data.corpora.corpus import Corpus, Example
from tolmach.ml.data.files.lines import composed

Words = tuple[str, ...]

_SPACE_AND_PUNCTUATION = regex.compile(r"[\s\p{P}]+")
_WORD = regex.compile(rf"[{UNSPACED}]|[^\s\p{{P}}{UNSPACED}]+")
_SENTENCE_END = regex.compile(r"[.!?…।؟]\s+|[。！？]")

_SHARED_WORDS = 0.9 - 1e-9  # of two near duplicates, in the same order; exactly nine in ten must survive rounding
_MIN_WORDS = 3  # below which only a copy counts
_MIN_WORDS_FOR_TYPO = 4
_MIN_CHARACTERS_FOR_TYPO = 20
_MIN_TELLING_WORDS = 5  # a shorter reference, or sentence within a segment, may be the same by chance
_LISTED_LINES = 10


def sentence_key(text: str) -> str:
    """Return the text without its case, spaces and punctuation."""
    return _SPACE_AND_PUNCTUATION.sub("", _case_folded(text)) or text


def source_key(example: Example) -> str:
    """Return the `sentence_key` of an example's source with its fields, or of its target if it has no source."""
    return sentence_key(example.source_with_fields or example.target)


@dataclass(frozen=True)
class Overlap:
    """The positions of the test examples that a corpus has, exactly or as near duplicates. The sets are disjoint."""

    exact: frozenset[int] = frozenset()
    near: frozenset[int] = frozenset()

    def __or__(self, other: "Overlap") -> "Overlap":
        exact = self.exact | other.exact
        return Overlap(exact, (self.near | other.near) - exact)


class OverlapIndex:
    """Finds the test examples that are on either side of a corpus.

    An example is there exactly if its source is, case and punctuation aside. It is there nearly if its reference is,
    or if its source, or a sentence within that, is like one of the corpus: it has nine tenths of the same words in the
    same order, whatever their numbers, or it differs in one character.
    """

    def __init__(self, test: Sequence[Example], heartbeat: Callable[[], None]) -> None:
        self._test = test
        self._heartbeat = heartbeat
        self._by_source = defaultdict[str, list[int]](list)
        self._by_reference = defaultdict[str, list[int]](list)
        self._by_sentence = defaultdict[Words, list[int]](list)
        for position, example in enumerate(test):
            self._by_source[sentence_key(example.source_with_fields)].append(position)
            for reference in example.references:
                if len(_words(reference)) >= _MIN_TELLING_WORDS:
                    self._by_reference[sentence_key(reference)].append(position)
            for words in _sentences(example.source):
                self._by_sentence[words].append(position)
        self._sentences = _SentenceIndex(list(self._by_sentence))
        self._searched: dict[Path, Overlap] = {}

    def search(self, examples: Iterable[Example]) -> Overlap:
        """Return which test examples are among these examples, on either side."""
        keys: set[str] = set()
        sentences: set[Words] = set()
        for example in examples:
            self._heartbeat()
            for key in (sentence_key(example.source_with_fields), sentence_key(example.target)):
                if key in self._by_source or key in self._by_reference:
                    keys.add(key)
            for words in (*_sentences(example.source), *_sentences(example.target)):
                sentences.update(self._sentences.near_duplicates_of(words))
        exact = frozenset(position for key in keys for position in self._by_source.get(key, ()))
        near = {position for key in keys for position in self._by_reference.get(key, ())}
        near.update(position for words in sentences for position in self._by_sentence[words])
        return Overlap(exact, frozenset(near - exact))

    def search_corpora(self, folders: Iterable[Path]) -> Overlap:
        """Return the overlap with all these stored corpora. Each is read only once, however often it is asked for."""
        overlap = Overlap()
        for folder in folders:
            if folder not in self._searched:
                self._searched[folder] = self.search(Corpus(folder))
            overlap |= self._searched[folder]
        return overlap

    def warnings(self, trained_on: Mapping[str, Path]) -> list[str]:
        """Return a warning for each kind of overlap with each corpus that a model has trained on."""
        warnings = []
        for name, folder in trained_on.items():
            overlap = self.search_corpora([folder])
            for positions, verb in ((overlap.exact, "occur"), (overlap.near, "have a near duplicate")):
                lines = [str(self._test[position].line) for position in sorted(positions)]
                if lines:
                    listed = ", ".join(lines[:_LISTED_LINES]) + (" and more" if len(lines) > _LISTED_LINES else "")
                    warnings.append(
                        f"{len(lines):,} of the {len(self._test):,} test sentences {verb} in {name!r}, which it has "
                        f"trained on (lines: {listed}). Its scores may be too good."
                    )
        return warnings


class _SentenceIndex:
    """Finds the sentences of which another is a near duplicate, and compares it with only a few of them.

    Each sentence is filed under some of its bigrams, which do not overlap, so that one edit spoils at most one. A
    sentence that allows N edits is filed under its N + 2 rarest, and is compared with a text only if the text has all
    but N of them.
    """

    def __init__(self, sentences: Sequence[Words]) -> None:
        self._sentences = sentences
        self._by_bigram = defaultdict[Words, list[int]](list)
        self._min_hits: list[int] = []
        counts = Counter(bigram for words in sentences for bigram in pairwise(words))
        for number, words in enumerate(sentences):
            most_edits = max(1, 2 * len(words) // 9)  # when all of them add a word
            disjoint_bigrams = zip(words[::2], words[1::2], strict=False)
            bigrams = sorted(disjoint_bigrams, key=counts.__getitem__)[: most_edits + 2]
            for bigram in bigrams:
                self._by_bigram[bigram].append(number)
            self._min_hits.append(len(bigrams) - most_edits)

    def near_duplicates_of(self, words: Words) -> list[Words]:
        """Return the indexed sentences that are nearly the same as these words."""
        shared = self._by_bigram.keys() & pairwise(words)
        hits = Counter(chain.from_iterable(self._by_bigram[bigram] for bigram in shared))
        candidates = (self._sentences[number] for number, count in hits.items() if count >= self._min_hits[number])
        return [candidate for candidate in candidates if _are_alike(candidate, words)]


def _are_alike(tested: Words, seen: Words) -> bool:
    """Return whether two sentences share nine words in ten, or differ in one character and are not short."""
    if Indel.normalized_similarity(tested, seen) >= _SHARED_WORDS:
        return True
    text = " ".join(tested)
    is_long = len(tested) >= _MIN_WORDS_FOR_TYPO and len(text) >= _MIN_CHARACTERS_FOR_TYPO
    return is_long and OSA.distance(text, " ".join(seen), score_cutoff=1) <= 1


def _sentences(text: str) -> Iterator[Words]:
    """Yield the words of the text, and if it has several sentences, those of each."""
    all_words = _words(text)
    if len(all_words) >= _MIN_WORDS:
        yield all_words
    sentences = _SENTENCE_END.split(text)
    if len(sentences) > 1:
        yield from (words for words in map(_words, sentences) if len(words) >= _MIN_TELLING_WORDS)


def _words(text: str) -> Words:
    """Return the words in lower case. All numbers are alike, unless they are what the text mostly consists of."""
    words = tuple(_WORD.findall(_case_folded(text)))
    if 0 < sum(map(str.isdecimal, words)) < len(words) / 2:
        return tuple("0" if word.isdecimal() else word for word in words)
    return words


def _case_folded(text: str) -> str:
    return composed(text, "NFKC").casefold()
