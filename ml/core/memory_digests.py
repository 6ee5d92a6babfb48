"""The numbers under which a translation memory indexes a source.

Digests find exact matches. Terms find near matches, and are the hashes of the source's words and of its pairs of
neighbouring words. Both are stored, so a change to this module needs a migration.
"""

from collections.abc import Sequence
from hashlib import blake2b
from itertools import chain, pairwise
from typing import NamedTuple

from tolmach.ml.core.matching import literal_key, pattern_key

SAMPLING = 16  # the terms of one entry in so many are counted
MAX_WORDS = 128  # of a source that are indexed and looked up
LENGTHS = 256  # a posting is an entry's id times this, plus its `stored_length`

_TERM_MASK = 2**48 - 1
_PAIR_FACTOR = 0x9E3779B97F4B


class Digests(NamedTuple):
    """The keys of a source's exact matches, the preferred first. The first identifies an entry within its memory."""

    literal_in_context: int
    literal: int
    pattern_in_context: int
    pattern: int


EXACT_ENTRIES = Digests(1, 1, 4, 4)  # how many of the newest entries are given for each digest


class Hasher:
    """Turns sources into digests and terms. Memories with different salts share none, and so can share an index."""

    def __init__(self, salt: str) -> None:
        self._salt = salt.encode() + b"\0"
        self._edge = self._term("")

    def digests(self, source: str, context: str) -> Digests:
        """Return the digests of a source in a context, as signed numbers of 64 bits."""
        literal, pattern = literal_key(source), pattern_key(source)
        return Digests(*map(self._digest, [_joined(literal, context), literal, _joined(pattern, context), pattern]))

    def terms(self, words: Sequence[str]) -> list[int]:
        """Return the distinct terms under which a source with these `match_words` is indexed."""
        return list(dict.fromkeys(chain(*self.words_and_pairs(words))))

    def words_and_pairs(self, words: Sequence[str]) -> tuple[list[int], list[int]]:
        """Return the terms of the words, and of the pairs. The first and the last pair are a word with an edge."""
        word_terms = [self._term(word) for word in words[:MAX_WORDS]]
        neighbours = pairwise([self._edge, *word_terms, self._edge])
        return word_terms, [(left * _PAIR_FACTOR + right) & _TERM_MASK for left, right in neighbours]

    def _digest(self, text: str) -> int:
        return int.from_bytes(blake2b(self._salt + _encoded(text), digest_size=8).digest(), signed=True)

    def _term(self, word: str) -> int:
        return int.from_bytes(blake2b(self._salt + _encoded(word), digest_size=6).digest())


def stored_length(words: Sequence[str]) -> int:
    """Return the number of a source's words, as far as a posting can hold it."""
    return min(len(words), LENGTHS - 1)


def is_sampled(source: str, context: str) -> bool:
    """Return whether an entry is one of those whose terms are counted. That is the same in every memory."""
    return blake2b(_encoded(_joined(literal_key(source), context)), digest_size=1).digest()[0] % SAMPLING == 0


def _joined(key: str, context: str) -> str:
    return f"{len(key)}:{key}{context}"


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
