"""A source sentence as the model reads it: in its usual case, in the model's alphabet, with placeholder tokens."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from tolmach.ml.data.languages.case_tables import Case
from tolmach.ml.translation.casing.truecaser import Truecaser
from tolmach.ml.translation.glossary import ForbiddenTerms, Glossary, TermMatch
from tolmach.ml.translation.passages import OBJECT_CHAR, Passage
from tolmach.ml.translation.search.numbers import find_numbers
from tolmach.ml.translation.sentences.alphabet import Alphabet
from tolmach.ml.translation.sentences.placeholders import PlaceholderTokens
from tolmach.ml.translation.words import ProtectedSpan, Word, has_letters, join_words, needs_space

# What may lie between two spans that the model reads as one, as in `%s: %s` and `Łukasz Dvořák`.
_BETWEEN_SPANS = re.compile(r" ?|: |[-:/=,.+|x×@#]{1,3}| [-|/=] | -> ")
_DIGIT = re.compile(r"\d")
_QUOTE_PAIRS = frozenset(["''", '""', "`'", "‘’", "“”", "„“", "»«", "«»"])


@dataclass
class SourceSentence:
    """One sentence of a passage, with the text and the token ids that the model reads for it.

    Treat it as immutable. To search again with more spans protected, make a new one of the same range.
    """

    passage: Passage
    words: list[Word]
    case: Case
    terms: list[TermMatch]
    placeholders: PlaceholderTokens
    unreadable: str = ""  # the words that are protected because the model cannot read them
    forced_terms: frozenset[TermMatch] = frozenset()  # that the model is not left to translate
    forbidden: ForbiddenTerms | None = None  # None without a glossary

    def __post_init__(self) -> None:
        # Computed here because Python 3.11's `cached_property` has one lock for all instances, which threads queue on.
        self.start, self.end = self.words[0].start, self.words[-1].end
        self.text = self.passage.text[self.start : self.end]
        self.spans = [word.span for word in self.words if word.span]
        # The text with `OBJECT_CHAR` for each protected character.
        self.masked = _masked(self.words) if self.spans else self.text
        self._names = self._placeholder_names() if self.spans else []
        self.spellings = self._spellings()  # each word as the model reads it
        self.model_input = _joined_for_model(self.words, self.spellings)
        self.ids = self.placeholders.encode(self.model_input)

    @property
    def is_translatable(self) -> bool:
        """Whether it has a term, or letters beyond the units and currencies of its numbers."""
        text = self.masked
        for number in find_numbers(text, "") if _DIGIT.search(text) else ():
            text = text[: number.start] + " " * (number.end - number.start) + text[number.end :]
        return has_letters(text) or bool(self.terms)

    @cached_property
    def placeholder_pattern(self) -> re.Pattern[str]:
        """The pattern that finds its placeholders and sample numbers in an output."""
        samples = filter(None, map(self._sample, self.spans))
        sample_patterns = (rf"(?<![\w.,]){re.escape(sample)}(?!\w|[.,]\d)" for sample in samples)
        return re.compile("|".join([self.placeholders.pattern(self._names), *sample_patterns]))

    def protecting(self, spans: Iterable[ProtectedSpan]) -> "SourceSentence":
        """Return the sentence with these ranges protected too, each widened to whole words."""
        words = self.words
        for span in spans:
            words = _as_one_word(self.passage, words, span)
        return replace(self, words=_with_neighbours_joined(self.passage, words, self.terms))

    def protecting_terms(self, terms: Sequence[TermMatch]) -> "SourceSentence":
        """Return the sentence with a placeholder token for each term, which will become its translation."""
        words = self.words
        for term in terms:
            span = ProtectedSpan(term.start, term.end, "term", replacement=term.target)
            words = _as_one_word(self.passage, words, span)
        return replace(self, words=words, forced_terms=self.forced_terms.union(terms))

    def without_sample_numbers(self) -> "SourceSentence":
        """Return the sentence with placeholder tokens in place of its sample numbers.

        A sample number is a real number that the model reads for a plural's counter, so that it inflects the words.
        """
        words = [replace(word, span=replace(word.span, sample="")) if word.span else word for word in self.words]
        return replace(self, words=words)

    def _sample(self, span: ProtectedSpan) -> str:
        """Return the span's sample number, or "" if the sentence has the same number and would confuse the two."""
        return "" if not span.sample or span.sample in self.masked else span.sample

    def _placeholder_names(self) -> list[str]:
        count = sum(not self._sample(span) for span in self.spans)
        return self.placeholders.names(count, self.masked) if count else []

    def _spellings(self) -> list[str]:
        names = iter(self._names)
        return [(self._sample(word.span) or next(names)) if word.span else word.normal_form for word in self.words]


@dataclass(frozen=True)
class SourceReader:
    """Turns the words of a sentence into what one model reads."""

    truecaser: Truecaser
    alphabet: Alphabet
    placeholders: PlaceholderTokens
    glossary: Glossary | None
    language: str  # a primary tag

    def read(self, passage: Passage, words: list[Word]) -> SourceSentence:
        """Return the sentence in the model's case and alphabet, with its terms found and unreadable words protected."""
        spellings, case = self.truecaser.truecase(
            [OBJECT_CHAR if word.span else _composed(word.text) for word in words]
        )
        terms = self.glossary.find(words, spellings, self.language) if self.glossary else []
        forbidden = self.glossary.forbidden(words, spellings, self.language) if self.glossary else None
        unreadable = ""
        has_spans = False
        for word, spelling in zip(words, spellings, strict=True):
            if word.span is None:
                word.normal_form = self.alphabet.normal_form(spelling) or ""
                if not word.normal_form:
                    word.span = ProtectedSpan(word.start, word.end, "literal")
                    unreadable += word.text
            has_spans = has_spans or word.span is not None
        if has_spans:
            words = _with_neighbours_joined(passage, words, terms)
        return SourceSentence(passage, words, case, terms, self.placeholders, unreadable, forbidden=forbidden)


def _masked(words: list[Word]) -> str:
    """Return the words' text with `OBJECT_CHAR` for each character of a protected span."""
    return join_words([replace(word, text=OBJECT_CHAR * len(word.text)) if word.span else word for word in words])


def _joined_for_model(words: list[Word], spellings: list[str]) -> str:
    """Return the spellings as one line, with one space wherever the model should read any."""
    parts = [spellings[0]]
    for previous, word, spelling in zip(words, words[1:], spellings[1:], strict=False):
        if word.space:
            is_hyphenated = previous.text == "-" and not previous.space
            has_space = "\n" not in word.space or (needs_space(previous.text, word.text) and not is_hyphenated)
        else:  # a name must not run into a word
            has_space = bool(word.span or previous.span) and not (word.is_punctuation or previous.is_punctuation)
        parts.append(" " + spelling if has_space else spelling)
    return "".join(parts)


def _composed(word: str) -> str:
    """Return the word in Unicode's composed form."""
    return word if word.isascii() else unicodedata.normalize("NFC", word)


def _as_one_word(passage: Passage, words: Sequence[Word], span: ProtectedSpan) -> list[Word]:
    """Return the words with one in place of all that the span touches. A term takes no more than its own range."""
    touched = [index for index, word in enumerate(words) if word.start < span.end and span.start < word.end]
    first, last = words[touched[0]], words[touched[-1]]
    if span.kind == "term" and (first.start, last.end) != (span.start, span.end):
        return list(words)
    span = replace(span, start=first.start, end=last.end)
    joined = Word(first.space, passage.text[span.start : span.end], span.start, span)
    return [*words[: touched[0]], joined, *words[touched[-1] + 1 :]]


def _with_neighbours_joined(passage: Passage, words: list[Word], terms: Sequence[TermMatch]) -> list[Word]:
    """Make one span of spans side by side, and of a span and its quotation marks.

    The fewer placeholders a model gets, the fewer it drops. Nothing is joined if a span is part of a term, which may
    yet have to be replaced by itself.
    """
    if any(word.span and term.start <= word.start < term.end for term in terms for word in words):
        return words
    return _with_spans_joined(passage, _with_quotes_included(passage, _with_spans_joined(passage, words)))


def _with_spans_joined(passage: Passage, words: Sequence[Word]) -> list[Word]:
    """Return the words with one span in place of spans that only a space or a few signs part."""
    joined: list[Word] = []
    last_span = None  # its index in `joined`
    for word in words:
        if _is_copied(word) and last_span is not None:
            first = joined[last_span]
            if _BETWEEN_SPANS.fullmatch(passage.text, first.end, word.start) and _may_join(passage, first, word):
                del joined[last_span:]
                word = _joined(passage, first, word)
        if word.span:
            last_span = len(joined) if _is_copied(word) else None
        joined.append(word)
    return joined


def _with_quotes_included(passage: Passage, words: Sequence[Word]) -> list[Word]:
    """Return the words with each quoted span widened over its quotation marks."""
    widened: list[Word] = []
    for word in words:
        widened.append(word)
        if len(widened) < 3 or not _is_copied(widened[-2]):
            continue
        opening, inner, closing = widened[-3:]
        is_quoted = closing.span is None and opening.text + closing.text in _QUOTE_PAIRS
        if is_quoted and not (inner.space or closing.space) and _may_join(passage, opening, closing):
            widened[-3:] = [_joined(passage, opening, closing)]
    return widened


def _is_copied(word: Word) -> bool:
    """Return whether a word is a protected span that comes back as it is, by way of a placeholder token."""
    return word.span is not None and not (word.span.sample or word.span.replacement)


def _may_join(passage: Passage, first: Word, last: Word) -> bool:
    return not passage.has_tag_within(first.start, last.end)


def _joined(passage: Passage, first: Word, last: Word) -> Word:
    """Return one protected word that reaches from `first` to `last`."""
    span = ProtectedSpan(first.start, last.end, "argument")
    return Word(first.space, passage.text[span.start : span.end], span.start, span)
