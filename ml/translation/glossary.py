"""Terms with their required translations: where a source has one, and whether a translation has it."""

import math
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import regex

from tolmach.ml.translation.passages import Range
from tolmach.ml.translation.word_lists import CAPITALIZES_NOUNS
from tolmach.ml.translation.words import Word, join_words, needs_space, split_words

_MIN_INFLECTED, _MAX_ENDING = 4, 2  # letters of a term that may have an ending, and of that ending
_MIN_IN_COMPOUND = 5  # letters of a term that is not likely to be within another word by chance
_BETWEEN_WORDS = "\n"  # which no word has. A term is kept as one string, since each costs over 50 bytes.
_ALLOCATION_BYTES = 16  # Python's allocator hands out multiples of this
_LETTERS = regex.compile(r"\w*")


@dataclass(frozen=True)
class TermMatch:
    """One occurrence of a glossary's term, by its range in the passage, with the translation that it requires."""

    start: int
    end: int
    source: str
    target: str


class Glossary:
    """An index of terms, which finds them in sentences.

    Whole words match, the longest term first. Case does not count, except in a term of capitals alone.
    """

    def __init__(self, entries: Iterable[Sequence[str]]) -> None:
        # Translations are kept in UTF-8. The entries' own strings would keep the memory between them from being freed.
        self._exact: dict[str, bytes] = {}
        self._any_case: dict[str, bytes] = {}
        self._lower_case_terms = set[str]()  # whose last word has no capital
        self._longest: dict[str, int] = {}  # words of the longest term, by its first word
        for source, target in entries:
            if source.strip() and target.strip():
                self._exact[_BETWEEN_WORDS.join(_spelling(source))] = target.strip().encode()
        for term, translation in self._exact.items():
            lowered, words = _lowered(term), term.split(_BETWEEN_WORDS)
            if not term.isupper():
                self._any_case[lowered] = translation
            if not words[-1][0].isupper():
                self._lower_case_terms.add(lowered)
            first = _lowered(words[0])
            self._longest[first] = max(self._longest.get(first, 0), len(words))
        self.bytes = _container_bytes(vars(self))  # the memory that it takes

    def find(self, words: Sequence[Word], spellings: Sequence[str], language: str) -> list[TermMatch]:
        """Return the terms of a sentence. `spellings` has each word in its usual case.

        A protected span is one word, so no term applies within an option, a path or an identifier.
        """
        parts = [
            _spelling(word.text) if word.span else (spelling.replace("’", "'"),)
            for word, spelling in zip(words, spellings, strict=True)
        ]
        terms: list[TermMatch] = []
        start = 0
        while start < len(words):
            longest = self._longest.get(parts[start][0].lower(), 0) if parts[start] else 0
            for end in range(min(start + longest, len(words)), start, -1):
                spelling = tuple(part for word_parts in parts[start:end] for part in word_parts)
                term = _BETWEEN_WORDS.join(spelling)
                target = self._exact.get(term) or self._any_case.get(_lowered(term))
                # Where nouns have capitals, `junge` is another word than `Junge`.
                is_small = language in CAPITALIZES_NOUNS and spelling[-1].islower()
                is_other_word = is_small and _lowered(term) not in self._lower_case_terms
                if target and not is_other_word and _may_be_term(words, start, end):
                    source = join_words(words[start:end])
                    terms.append(TermMatch(words[start].start, words[end - 1].end, source, target.decode()))
                    start = end - 1
                    break
            start += 1
        return terms


def find_translation(target: str, output: str) -> list[Range]:
    """Return where an output has a term's translation, in any case, also with an ending or within a compound."""
    places = []
    for match in regex.finditer(regex.escape(target), output, regex.IGNORECASE | regex.V0):
        start, end = match.span()
        starts_word = not (output[start - 1 : start].isalnum() and target[0].isalnum())
        rest = _LETTERS.match(output, end)
        ending = len(rest[0]) if rest and target[-1].isalnum() else 0
        is_word = starts_word and ending <= (_MAX_ENDING if len(target) >= _MIN_INFLECTED else 0)
        in_compound = len(target) >= _MIN_IN_COMPOUND and (starts_word or ending <= _MAX_ENDING)
        if is_word or in_compound or not needs_space(target, target):
            places.append((start, end))
    return places


def with_glossary_case(target: str, output: str) -> str:
    """Return the output with the capitals of `target`, wherever it has that as a whole word without them."""
    if target.islower():  # a capital in the output is then the sentence's
        return output
    return regex.sub(
        rf"(?<!\w){regex.escape(target)}(?!\w)", lambda _: target, output, flags=regex.IGNORECASE | regex.V0
    )


def _may_be_term(words: Sequence[Word], start: int, end: int) -> bool:
    """Return whether these words may be replaced: no format argument may, and no part of `origin/main`."""
    if any(word.span and word.span.kind != "literal" for word in words[start:end]):
        return False
    follows_slash = start > 0 and words[start - 1].text in "/\\_" and not words[start].space
    precedes_slash = end < len(words) and words[end].text in "/\\_" and not words[end].space
    return not (follows_slash or precedes_slash)


def _spelling(text: str) -> tuple[str, ...]:
    """Return the words of a text in the form in which terms are compared."""
    return tuple(word.text for word in split_words(unicodedata.normalize("NFC", text).replace("’", "'")))


def _lowered(text: str) -> str:
    """Return the text in small letters. `casefold` would make `Maße` and `Masse` one word."""
    return text.lower()


def _container_bytes(*containers: object) -> int:
    """Return the size of dicts and sets with all that they hold. What is shared counts once."""
    total = 0
    seen: set[int] = set()
    pending = list(containers)
    while pending:
        value = pending.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        total += math.ceil(sys.getsizeof(value) / _ALLOCATION_BYTES) * _ALLOCATION_BYTES
        if isinstance(value, dict):
            pending += [*value, *value.values()]
        elif isinstance(value, set):
            pending += value
    return total
