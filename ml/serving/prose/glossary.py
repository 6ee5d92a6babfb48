"""Terms with their required translations."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tolmach.ml.serving.prose.words import Word, words_of


@dataclass(frozen=True)
class Term:
    """One occurrence, by the places of its words in the sentence."""

    start: int
    end: int
    target: str


def _spelling(words: Iterable[Word]) -> tuple[str, ...]:
    return tuple(unicodedata.normalize("NFC", word.text) for word in words)


class Glossary:
    """Whole words match, the longest term first. Case does not count, except in a term of capitals alone."""

    def __init__(self, entries: Iterable[Sequence[str]]) -> None:
        self._exact = {_spelling(words_of(source)): target for source, target in entries if target.strip()}
        self._folded = {_folded(own): target for own, target in self._exact.items() if not "".join(own).isupper()}
        self._longest: dict[str, int] = {}  # by the first word
        for spelling in map(_folded, filter(None, self._exact)):
            self._longest[spelling[0]] = max(self._longest.get(spelling[0], 0), len(spelling))

    def find(self, words: Sequence[Word]) -> list[Term]:
        spelling, found, start = _spelling(words), [], 0
        while start < len(words):
            for end in range(min(start + self._longest.get(spelling[start].casefold(), 0), len(words)), start, -1):
                if target := self._exact.get(own := spelling[start:end]) or self._folded.get(_folded(own)):
                    found.append(Term(start, end, target))
                    start = end - 1
                    break
            start += 1
        return found


def _folded(spelling: Iterable[str]) -> tuple[str, ...]:
    return tuple(word.casefold() for word in spelling)


def places_of(target: str, words: Sequence[Word]) -> list[range]:
    """Where a translation has a term. At its start, the term may have a capital."""
    wanted, spelling = _spelling(words_of(target)), _spelling(words)
    opening = (wanted[0][0].upper() + wanted[0][1:], *wanted[1:])
    first = next((n for n, word in enumerate(spelling) if word[:1].isalnum()), 0)
    runs = (range(n, n + len(wanted)) for n in range(len(words) - len(wanted) + 1))
    return [
        run
        for run in runs
        if (own := spelling[run.start : run.stop]) == wanted or (run.start == first and own == opening)
    ]
