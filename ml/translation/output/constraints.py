"""Enforcing the constraints on a hypothesis: each protected span exactly once, no broken word, the source's case."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from tolmach.ml.data.languages.letters import capitalize, upper
from tolmach.ml.translation.casing.truecaser import Truecaser
from tolmach.ml.translation.glossary import TermMatch
from tolmach.ml.translation.output.alignment import max_sum_run
from tolmach.ml.translation.passages import OBJECT_CHAR
from tolmach.ml.translation.results import TranslationFault
from tolmach.ml.translation.search.hypotheses import CheckedHypothesis
from tolmach.ml.translation.sentences.alphabet import MISSING_LETTER
from tolmach.ml.translation.sentences.source_sentence import SourceSentence
from tolmach.ml.translation.word_lists import is_function_word
from tolmach.ml.translation.words import Matrix, ProtectedSpan, Word, needs_space

_OPENERS, _CLOSERS = frozenset("([„“‘«\"'¿¡-/"), frozenset(".,;:!?)]“”’»\"'…-/")
_QUOTES = frozenset("\"'„“”‘’«»")
_FULL_STOPS = frozenset(".。।")
_BELONGS = 0.5  # of a word's alignment, to be taken for the translation of a source word
_MAY_BELONG = 0.3  # a word between the two leaves it unclear what stands for a term


def needs_alignment(hypothesis: CheckedHypothesis, is_requested: bool) -> bool:
    """Return whether the hypothesis's words must be aligned: for the caller, for its constraints or for its tags."""
    source = hypothesis.source
    if hypothesis.is_empty or hypothesis.is_unchanged:
        return False
    if is_requested or hypothesis.dropped_spans or hypothesis.missing_terms:
        return True
    if source.passage.has_tag_within(source.start, source.end):
        return True
    return any(fault.code == "unwritable_word" for fault in hypothesis.faults) or bool(_emphasized(source))


def enforce_constraints(
    hypothesis: CheckedHypothesis, truecaser: Truecaser, source_language: str, target_language: str
) -> None:
    """Change the hypothesis's words so that they have each span and term, and the source's spacing and case.

    A hypothesis that is empty or unchanged is left without words, so that its source is copied.
    """
    source = hypothesis.source
    if hypothesis.is_empty or hypothesis.is_unchanged:
        hypothesis.words = []
        _report_copy(hypothesis)
        return
    if any(fault.code == "unwritable_word" for fault in hypothesis.faults):
        _replace_broken_words(hypothesis, source_language)
    for span in hypothesis.dropped_spans:
        _insert_span(hypothesis.words, span, source)
    _follow_ending(hypothesis.words, source)
    if source.spans:
        _follow_spacing(hypothesis.words, source)
    for term in list(hypothesis.missing_terms):
        _substitute_term(hypothesis, term)
    _follow_case(hypothesis.words, source, truecaser, target_language)
    if source_language != target_language and not source.terms and hypothesis.spells_source:  # now that it has its case
        _report_copy(hypothesis)


def _report_copy(hypothesis: CheckedHypothesis) -> None:
    """Give the hypothesis the fault `untranslated`, unless it has it."""
    if not any(fault.code == "untranslated" for fault in hypothesis.faults):
        hypothesis.add_fault("untranslated")


def _replace_broken_words(hypothesis: CheckedHypothesis, language: str) -> None:
    """Put in place of each word that lacks a letter the source word that it stands for, and report that."""
    source_words = hypothesis.source.words
    is_prose = np.array([word.span is None and word.text.isalpha() for word in source_words])
    is_content = np.array([not is_function_word(word.text, language, opening=True) for word in source_words])
    hypothesis.faults = [fault for fault in hypothesis.faults if fault.code != "unwritable_word"]
    for word in hypothesis.words:
        if MISSING_LETTER in word.text and word.alignment is not None:
            preference = (word.alignment + 1 + is_content) * is_prose  # content words first, then by alignment
            original = source_words[int(preference.argmax())]
            word.text = original.text if is_prose.any() else word.text.replace(MISSING_LETTER, "?")
            hypothesis.faults.append(TranslationFault("unwritable_word", original.start, original.end, original.text))


def _insert_span(words: list[Word], span: ProtectedSpan, source: SourceSentence) -> None:
    """Put a span in place of what the model has made of its token, or else between the words for its neighbours."""
    index = next(n for n, word in enumerate(source.words) if word.span == span)
    gains = _shares(words, index, index + 1) - _BELONGS
    must_stay = [bool(source.terms) or not _is_replaceable(words, n) for n in range(len(words))]
    gains[must_stay] = -len(words)
    start, end, gain = max_sum_run(gains) if words else (0, 0, 0)
    if gain <= 0:
        start = end = _best_gap(words, index, len(source.words))
    words[start:end] = [
        Word(words[start].space if start < end else " ", OBJECT_CHAR, span=span, alignment=_alignment_to(index, source))
    ]


def _best_gap(words: list[Word], index: int, source_length: int) -> int:
    """Return the gap between words with most of the earlier source before it, and most of the later after it."""
    earlier, later = _shares(words, 0, index), _shares(words, index + 1, source_length)
    agreement = np.concatenate([[0], (earlier - later).cumsum()])  # [words + 1]
    for n, word in enumerate(words[1:], 1):
        ends_word = word.text in _CLOSERS and (n + 1 == len(words) or bool(words[n + 1].space))
        if not (word.space or ends_word) and needs_space(words[n - 1].text, word.text):
            agreement[n] = -np.inf  # never within `3.5` or `e-mail`
        elif words[n - 1].text.isdigit() != word.text.isdigit() and not ends_word:
            agreement[n] -= len(words)  # nor between a number and what it counts
    if words and index + 1 < source_length and words[-1].is_punctuation:
        agreement[-1] = -np.inf  # nor after the full stop
    return int(agreement.argmax())


def _substitute_term(hypothesis: CheckedHypothesis, term: TermMatch) -> None:
    """Put a term that no search has brought in place of the words that stand for it, if it is clear which they are."""
    words, source = hypothesis.words, hypothesis.source
    indices = [n for n, word in enumerate(source.words) if term.start <= word.start < term.end]
    if not indices or term.is_in_compound:
        return
    shares = _shares(words, indices[0], indices[-1] + 1)
    run = np.flatnonzero(shares >= _MAY_BELONG)
    if not 0 < len(run) <= len(indices) + 1 or run[-1] - run[0] >= len(run) or shares[run].min() < _BELONGS:
        return
    start, end = int(run[0]), int(run[-1]) + 1
    other_terms = " ".join(source_term.target for source_term in source.terms).lower()
    if all(_is_replaceable(words, n) and words[n].text[:4].lower() not in other_terms for n in range(start, end)):
        span = ProtectedSpan(term.start, term.end, "term", replacement=term.target)
        words[start:end] = [
            Word(words[start].space, OBJECT_CHAR, span=span, alignment=_alignment_to(indices[0], source))
        ]
        hypothesis.missing_terms.remove(term)
        hypothesis.faults.remove(TranslationFault("term_missing", term.start, term.end, term.source))


def _is_replaceable(words: list[Word], index: int) -> bool:
    """Return whether a word may give way to a span. No span may, no number or its unit, and no acronym."""
    text = words[index].text
    return text.isalpha() and text[1:] == text[1:].lower() and not (index and words[index - 1].text.isdigit())


def _shares(words: list[Word], start: int, end: int) -> Matrix:
    """Return how much each word stands for the source words in a range."""
    return np.array([0 if word.alignment is None else word.alignment[start:end].sum() for word in words], np.float32)


def _follow_ending(words: list[Word], source: SourceSentence) -> None:
    """End the words as the source ends: a label gains no full stop or colon, and keeps its own colon."""
    last = source.words[-1]
    if last.span is None and last.text in {":", ",", ";"}:
        if words[-1].text in _FULL_STOPS and len(words) > 1:
            words.pop()
        if not words[-1].is_punctuation or (last.text == ":" and words[-1].text not in {":", "："}):
            words.append(Word("", last.text, alignment=_alignment_to(len(source.words) - 1, source)))
    elif (not last.is_punctuation or last.text == "%") and _has_full_stops(last.text):
        while len(words) > 1 and (words[-1].text in _FULL_STOPS or words[-1].text == ":"):
            words.pop()


def _alignment_to(index: int, source: SourceSentence) -> Matrix:
    """Return the alignment of a word that stands for one source word alone."""
    return np.eye(1, len(source.words), index, dtype=np.float32).ravel()


def _has_full_stops(word: str) -> bool:
    """Return whether the word's script ends sentences with a mark, as Thai and Lao do not."""
    return not "\u0e00" <= word[-1] <= "\u0eff"


def _follow_case(words: list[Word], source: SourceSentence, truecaser: Truecaser, language: str) -> None:
    """Give the words and terms the case of the source, and capitals to the words that it emphasises."""
    written = [OBJECT_CHAR if word.span else word.text for word in source.words]
    for word, recased in zip(words, truecaser.recase([word.text for word in words], source.case, written), strict=True):
        word.text = recased
        if word.span and word.span.replacement:
            term = _cased_term(word.span.replacement, word is words[0], source, language)
            word.span = replace(word.span, replacement=term)

    for index in _emphasized(source):
        ordinary = [word for word in words if word.span is None and word.text.isalpha()]
        shares = _shares(ordinary, index, index + 1)
        for word, share in zip(ordinary, shares, strict=True):
            if share >= min(_BELONGS, shares.max()):
                word.text = upper(word.text, language)


def _cased_term(term: str, starts_sentence: bool, source: SourceSentence, language: str) -> str:
    """Return a term in the glossary's case, except in a sentence of capitals and at the start of a sentence."""
    if source.case == "upper":
        return upper(term, language)
    if starts_sentence and source.text[0].isupper() and term.split()[0].islower():
        return capitalize(term, language)
    return term


def _emphasized(source: SourceSentence) -> set[int]:
    """Return the indices of ordinary words that a sentence has in capitals, as in `Do NOT open`."""
    if source.case == "upper" or source.model_input == source.text:
        return set()
    return {
        index
        for index, word in enumerate(source.words)
        if word.text.isupper() and len(word.text) > 1 and word.normal_form.lower() == word.text.lower()
        if not word.normal_form.isupper()
    }


def _follow_spacing(words: list[Word], source: SourceSentence) -> None:
    """Space each span as in the source: it touches the same quotes and brackets, and no word that it did not."""
    index_of = {word.span: n for n, word in enumerate(source.words) if word.span}
    for left, right in pairwise(words):
        if right.span:
            gap = index_of[right.span]
        elif left.span:
            gap = index_of[left.span] + 1
        else:
            continue
        original = source.words[gap - 1 : gap + 1] if 0 < gap < len(source.words) else []
        if original and all(map(_is_alike, (left, right), original)):
            right.space = " " if original[1].space else ""
        elif original and not original[1].space and _encloses(left, right, *original):
            right.space = ""
        elif not right.space and not (left.text in _OPENERS if left.span is None else right.text in _CLOSERS):
            # Otherwise `%` and `%s` would be something else together.
            right.space = " " if needs_space(left.text, right.text) else ""


def _encloses(left: Word, right: Word, source_left: Word, source_right: Word) -> bool:
    """Return whether a bracket or a quotation mark opens or closes between two words. It may be a span, as `\\"` is."""
    if left.span is None:
        return left.text in _OPENERS or source_right.text.removeprefix("\\") in {*_CLOSERS, "&quot;"}
    return right.span is None and source_left.text.removeprefix("\\") in {*_OPENERS, "&quot;"}


def _is_alike(word: Word, source_word: Word) -> bool:
    """Return whether two words are the same span, the same word in any case, or both quotation marks."""
    if word.span or source_word.span:
        return word.span == source_word.span
    return word.text.casefold() == source_word.text.casefold() or {word.text, source_word.text} <= _QUOTES
