"""Terms with their required and forbidden translations, and where a text has them, in any of their forms."""

import math
import sys
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product, takewhile

from tolmach.ml.translation.morphology import MIN_STEM, Morphology, morphology_of, stem
from tolmach.ml.translation.term_forms import MIN_IN_COMPOUND, find_translation, is_acronym
from tolmach.ml.translation.word_lists import CAPITALIZES_NOUNS
from tolmach.ml.translation.words import Word, join_words, split_words

_BETWEEN_WORDS = "\n"  # which no word has. A term is kept as one string, since each costs over 50 bytes.
_BETWEEN_TARGETS = "\n"  # of one source term that has several forbidden ones
_ALLOCATION_BYTES = 16  # Python's allocator hands out multiples of this
_MAX_NEIGHBOURS = 100  # of the terms' words that begin like a text's word, and are tried as its forms
_MAX_READINGS = 32  # of one run of words, each with other forms of them
_VERB_ENDINGS = {"en": ("ed", "ing")}  # which no form of a noun has, in a language that spells many verbs like nouns


@dataclass(frozen=True)
class TermMatch:
    """One occurrence of a glossary's term, by its range in the passage, with the translation that it requires."""

    start: int
    end: int
    source: str
    target: str
    is_in_compound: bool = False  # True if it is only a part of a word, so that nothing may take its place


class _TermIndex:
    """Finds terms among words, in any form. Case does not count, except in a term of capitals alone."""

    def __init__(self, entries: Iterable[Sequence[str]]) -> None:
        # Translations are kept in UTF-8. The entries' own strings would keep the memory between them from being freed.
        self._exact: dict[str, bytes] = {}
        self._any_case: dict[str, bytes] = {}
        self._lower_case_terms = set[str]()  # whose last word has no capital
        self._longest: dict[str, int] = {}  # words of the longest term, by its first word
        for source, target in entries:
            if source.strip() and target.strip():
                self._exact[_key(source)] = target.strip().encode()
        vocabulary = set[str]()
        for term, translation in self._exact.items():
            lowered, words = _lowered(term), term.split(_BETWEEN_WORDS)
            if not term.isupper():
                self._any_case[lowered] = translation
            if not words[-1][0].isupper():
                self._lower_case_terms.add(lowered)
            first = _lowered(words[0])
            self._longest[first] = max(self._longest.get(first, 0), len(words))
            vocabulary.update(_lowered(word) for word in words if word.isalpha() and not is_acronym(word))
        self._vocabulary = sorted(vocabulary)  # the terms' words that may be inflected

    def __bool__(self) -> bool:
        return bool(self._exact)

    def find(
        self, words: Sequence[Word], spellings: Sequence[str], language: str, overlapping: bool = False
    ) -> list[TermMatch]:
        """Return the terms among the words. Of terms that overlap only the longest counts, unless all are asked for."""
        if not self:
            return []
        morphology = morphology_of(language)
        readings = [self._readings(word, spelling, morphology) for word, spelling in zip(words, spellings, strict=True)]
        terms: list[TermMatch] = []
        start = 0
        while start < len(words):
            matches = self._starting_at(start, words, readings, language)
            terms_here = list(matches if overlapping else islice(matches, 1))
            if not terms_here and words[start].span is None and _may_be_term(words, start, start + 1):
                terms += self._within_compound(words[start], spellings[start], morphology)
            terms += [term for _, term in terms_here]
            start = terms_here[0][0] if terms_here and not overlapping else start + 1
        return terms

    def _readings(self, word: Word, spelling: str, morphology: Morphology) -> list[str]:
        """Return what a word may be in a term: its own spelling, and then its other forms that any term has."""
        if word.span:
            return [_key(word.text)]
        spelling = spelling.replace("’", "'")
        if spelling.endswith("s") and is_acronym(spelling[:-1]):
            return [spelling, spelling[:-1]]
        if len(spelling) < MIN_STEM or not spelling.isalpha() or is_acronym(spelling):
            return [spelling]
        lemma = morphology.lemma(spelling)
        forms = [lemma, *sorted(morphology.lemmas(spelling))] if morphology.knows(spelling) else []
        forms = [form for form in forms if self._has_word(form)]
        forms += self._inflected_in_terms(lemma, spelling, morphology)
        cased = (form.capitalize() if spelling[0].isupper() else form for form in forms)
        return list(dict.fromkeys([spelling, *cased]))

    def _has_word(self, word: str) -> bool:
        position = bisect_left(self._vocabulary, word)
        return self._vocabulary[position : position + 1] == [word]

    def _inflected_in_terms(self, lemma: str, spelling: str, morphology: Morphology) -> list[str]:
        """Return the terms' words that are other regular forms of a text's word, as `settings` is of `setting`.

        A term such as `building` is a word of its own, and does not stand for the verb that it is a form of.
        """
        beginning = stem(lemma)
        position = bisect_left(self._vocabulary, beginning)
        following = self._vocabulary[position : position + _MAX_NEIGHBOURS]
        neighbours = takewhile(lambda word: word.startswith(beginning), following)
        return [
            word
            for word in neighbours
            if not word.endswith(_VERB_ENDINGS.get(morphology.language, ()))
            if morphology.is_form(spelling, word.capitalize() if spelling[0].isupper() else word)
        ]

    def _starting_at(
        self, start: int, words: Sequence[Word], readings: Sequence[list[str]], language: str
    ) -> Iterator[tuple[int, TermMatch]]:
        """Yield each term that starts at a word, the longest first, with the index of the word after it."""
        first_words = (_lowered(reading.partition(_BETWEEN_WORDS)[0]) for reading in readings[start])
        longest = max(self._longest.get(word, 0) for word in first_words)
        for end in range(min(start + longest, len(words)), start, -1):
            # The first reading is the text's own spelling, so an entry for just that beats one for another form.
            for reading in islice(product(*readings[start:end]), _MAX_READINGS):
                target = self._target(_BETWEEN_WORDS.join(reading), language)
                if not target or _is_verb_for_noun(readings[end - 1][0], reading[-1], target, language):
                    continue
                if _may_be_term(words, start, end):
                    yield end, TermMatch(words[start].start, words[end - 1].end, join_words(words[start:end]), target)
                break

    def _target(self, term: str, language: str) -> str:
        """Return the translation of a term as a text spells it, or "" if there is no such term."""
        target = self._exact.get(term) or self._any_case.get(_lowered(term))
        # Where nouns have capitals, `junge` is another word than `Junge`.
        is_small = language in CAPITALIZES_NOUNS and term.rpartition(_BETWEEN_WORDS)[2].islower()
        is_other_word = is_small and _lowered(term) not in self._lower_case_terms
        return target.decode() if target and not is_other_word else ""

    def _within_compound(self, word: Word, spelling: str, morphology: Morphology) -> list[TermMatch]:
        """Return the terms that are the first or the last part of a word, whose other part must be a word too."""
        if len(spelling) != len(word.text) or is_acronym(spelling):
            return []
        best: list[TermMatch] = []
        for first, last in morphology.splits(spelling):
            firsts = morphology.without_link(first)
            last = last.capitalize() if spelling[0].isupper() else last
            first_target = next(filter(None, (self._target_of_part(part, morphology) for part in firsts)), "")
            last_target = self._target_of_part(last, morphology)
            if not (first_target or last_target):
                continue
            if (first_target or morphology.is_first_part(first)) and (last_target or morphology.is_part(last)):
                middle = word.start + len(first)
                parts = [
                    TermMatch(word.start, middle, word.text[: len(first)], first_target, is_in_compound=True),
                    TermMatch(middle, word.end, word.text[len(first) :], last_target, is_in_compound=True),
                ]
                terms = [part for part in parts if part.target]
                best = max(
                    best, terms, key=lambda matches: sum(len(morphology.lemma(match.source)) for match in matches)
                )
        return best

    def _target_of_part(self, part: str, morphology: Morphology) -> str:
        """Return the translation of the term that a part of a compound is a form of, or "" if there is none."""
        if len(part) < MIN_IN_COMPOUND:
            return ""
        for form in (_lowered(part), morphology.lemma(part)):
            cased = form.capitalize() if part[0].isupper() else form
            if len(form) >= MIN_IN_COMPOUND and (target := self._target(cased, morphology.language)):
                return target
        return ""


@dataclass(frozen=True)
class ForbiddenTerms:
    """What the translation of one sentence must not have."""

    matches: Sequence[TermMatch] = ()  # the sentence's terms, each with a translation that is forbidden for it
    everywhere: _TermIndex | None = None  # what no translation may have

    def find(self, output: str, required: Iterable[str], language: str) -> list[str]:
        """Return the forbidden terms that an output has, except as a part of a translation that is required."""
        targets = [match.target for match in self.matches]
        if self.everywhere:
            words = split_words(output)
            matches = self.everywhere.find(words, [word.text for word in words], language, overlapping=True)
            targets += [match.target for match in matches]
        if not targets:
            return []
        allowed = [(target, place) for target in required for place in find_translation(target, output, language)]

        def is_allowed(forbidden: str, start: int, end: int) -> bool:
            # One form of a required term may be forbidden, as the plural `Kontos` of `Konto`.
            is_spelt_so = _lowered(output[start:end]) == _lowered(forbidden)
            return any(
                first < end and start < last and (len(target) > len(forbidden) or not is_spelt_so)
                for target, (first, last) in allowed
            )

        return [
            target
            for target in dict.fromkeys(targets)
            if not all(is_allowed(target, *place) for place in find_translation(target, output, language))
        ]


class Glossary:
    """An index of terms, which finds them in sentences.

    `entries` has each term with its translation. `forbidden` has each term with a translation that a sentence with
    that term must not get. If the term is "", no sentence may.
    """

    def __init__(self, entries: Iterable[Sequence[str]], forbidden: Iterable[Sequence[str]] = ()) -> None:
        targets_by_term: dict[str, list[str]] = {}
        for source, target in forbidden:
            if target.strip():
                targets_by_term.setdefault(source.strip(), []).append(" ".join(target.split()))
        self._required = _TermIndex(entries)
        self._forbidden_everywhere = _TermIndex((target, target) for target in targets_by_term.pop("", ()))
        self._forbidden = _TermIndex(
            (source, _BETWEEN_TARGETS.join(targets)) for source, targets in targets_by_term.items()
        )
        self.bytes = _container_bytes(*map(vars, vars(self).values()))  # the memory that it takes

    def find(self, words: Sequence[Word], spellings: Sequence[str], language: str) -> list[TermMatch]:
        """Return the terms of a sentence, the longest where they overlap. `spellings` has each word in its usual case.

        A protected span is one word, so no term applies within an option, a path or an identifier.
        """
        return self._required.find(words, spellings, language)

    def forbidden(self, words: Sequence[Word], spellings: Sequence[str], language: str) -> ForbiddenTerms:
        """Return what the translation of a sentence must not have. The arguments are those of `find`."""
        matches = [
            TermMatch(match.start, match.end, match.source, target, match.is_in_compound)
            for match in self._forbidden.find(words, spellings, language, overlapping=True)
            for target in match.target.split(_BETWEEN_TARGETS)
        ]
        return ForbiddenTerms(matches, self._forbidden_everywhere)


def _is_verb_for_noun(word: str, term: str, target: str, language: str) -> bool:
    """Return whether a word is a verb's form of a term that its translation shows to be a noun: `filed` of `file`."""
    return not term.startswith(word) and word.endswith(_VERB_ENDINGS.get(language, ())) and target[0].isupper()


def _may_be_term(words: Sequence[Word], start: int, end: int) -> bool:
    """Return whether these words may be replaced: no format argument may, and no part of `origin/main`."""
    if any(word.span and word.span.kind != "literal" for word in words[start:end]):
        return False
    follows_slash = start > 0 and words[start - 1].text in "/\\_" and not words[start].space
    precedes_slash = end < len(words) and words[end].text in "/\\_" and not words[end].space
    return not (follows_slash or precedes_slash)


def _key(text: str) -> str:
    """Return the words of a text in the form in which terms are compared."""
    return _BETWEEN_WORDS.join(word.text for word in split_words(unicodedata.normalize("NFC", text).replace("’", "'")))


def _lowered(text: str) -> str:
    """Return the text in small letters. `casefold` would make `Maße` and `Masse` one word."""
    return text.lower()


def _container_bytes(*containers: object) -> int:
    """Return the size of dicts, sets and lists with all that they hold. What is shared counts once."""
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
        elif isinstance(value, set | list):
            pending += value
    return total
