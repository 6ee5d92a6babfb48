"""The checks of a hypothesis: its text is cleaned of what is plainly wrong, and then compared with its source."""

import re
from collections import Counter, defaultdict, deque
from dataclasses import dataclass

import regex

from tolmach.ml.data.tokenizers.special_ids import EOS
from tolmach.ml.inference.options import TokenHypothesis
from tolmach.ml.translation.passages import OBJECT_CHAR, Range
from tolmach.ml.translation.protection.spans import without_invented_syntax
from tolmach.ml.translation.results import TranslationFault
from tolmach.ml.translation.search.hypotheses import CheckedHypothesis
from tolmach.ml.translation.search.numbers import NumberCheck, check_numbers, correct_digits, number_ranges
from tolmach.ml.translation.sentences.alphabet import (
    BROKEN_WORD,
    MISSING_LETTER,
    Alphabet,
    without_stray_missing_letters,
)
from tolmach.ml.translation.sentences.source_sentence import SourceSentence
from tolmach.ml.translation.term_forms import find_translation, with_glossary_case
from tolmach.ml.translation.word_lists import may_spell_number
from tolmach.ml.translation.words import ProtectedSpan, Word, split_words

_DIGIT = re.compile(r"\d")
# Signs that mean the same in every language, and names with capitals or digits within, such as NASA, MP3 and GitHub.
_VERBATIM = regex.compile(
    r"(?![\ufffc°])[*_#^\\@§\p{Sc}\p{Sm}\p{So}]|\b[\p{Lu}\p{Ll}]{1,40}[\p{Lu}\d][\p{Lu}\p{Ll}\d]*"
)
_MAY_HAVE_VERBATIM = re.compile(r"[^\w\s.,;:!?'\"()-]|_|\w[^\Wa-zß-ÿ]")  # many times quicker
# Brackets and double quotation marks, and what each may become in another language.
_ENCLOSING = re.compile(r"""[()\[\]"„“”«»]""")
_EQUIVALENTS = {"(": "(（", ")": ")）", "[": "[［【", "]": "]］】", **dict.fromkeys('"„“”«»', "\"„“”«»'‚‘’‹›「」『』")}
_SPARE_SPACE = re.compile(r" (?= )| +(?=[.,;:!?)](?: |$))")

_MAX_PERIOD, _MIN_REPEATS, _MIN_LOOP = 12, 3, 5  # of a loop, in tokens
_MIN_JUDGED_TOKENS, _MIN_LENGTH_RATIO = 16, 1 / 3  # for an omission
_MIN_JUDGED_WORDS, _COPIED_SHARE = 2, 0.8  # for a copy
_MAX_LABEL_WORDS = 4


@dataclass(frozen=True)
class HypothesisChecker:
    """Finds what is wrong with the hypotheses of one direction of a model."""

    alphabet: Alphabet
    source_language: str  # a primary tag, such as `de`
    target_language: str
    reads_capitals: bool  # the model was trained on nothing else, so they make no acronym

    def check(self, token_hypothesis: TokenHypothesis, source: SourceSentence) -> CheckedHypothesis:
        """Return the hypothesis as cleaned words, with its faults, missing spans and missing terms."""
        ids = _without_loop(token_hypothesis.ids)
        loops = ids != token_hypothesis.ids and _without_loop(source.ids) == source.ids
        decoded = source.placeholders.decode(ids if loops else token_hypothesis.ids)
        output, spans, spare_tokens = _read_placeholder_tokens(decoded, source)
        output = self.alphabet.restore_initials(output, self.target_language)
        cleaned = without_stray_missing_letters(without_invented_syntax(output, source.model_input))
        corrected, numbers = self._with_right_digits(cleaned, source)
        num_minor_flaws = spare_tokens + [cleaned != output, corrected != cleaned].count(True)
        output = corrected
        for term in source.terms:
            output = with_glossary_case(term.target, output)

        hypothesis = CheckedHypothesis(source, token_hypothesis, split_words(output), num_minor_flaws=num_minor_flaws)
        _check_spans(hypothesis, spans)
        _check_terms(hypothesis, output, self.target_language)
        _check_forbidden_terms(hypothesis, output, self.target_language)
        if hypothesis.is_empty and not hypothesis.misplaces_term:  # so the source will be copied
            hypothesis.add_fault("untranslated")
            return hypothesis
        if loops:
            hypothesis.add_fault("repetition")
        self._check_verbatim(hypothesis, output, numbers)
        self._check_sentence(hypothesis, output)
        return hypothesis

    def vulnerable_spans(self, source: SourceSentence) -> list[ProtectedSpan]:
        """Return everything that a hypothesis for this sentence could lose."""
        ranges = number_ranges(source.masked, self.source_language)
        ranges += [match.span() for match in self._verbatim(source)]
        ranges += [mark.span() for mark in _ENCLOSING.finditer(source.masked)]
        return _as_spans(source, ranges)

    def _with_right_digits(self, output: str, source: SourceSentence) -> tuple[str, NumberCheck]:
        """Return the output with its misspelt numbers corrected, and what is still wrong with its numbers."""
        if not (_DIGIT.search(source.text) or _DIGIT.search(output)):
            return output, NumberCheck()
        languages = self.source_language, self.target_language
        numbers = check_numbers(source.masked, output, *languages)
        corrected = correct_digits(output, numbers)
        return corrected, numbers if corrected == output else check_numbers(source.masked, corrected, *languages)

    def _verbatim(self, source: SourceSentence) -> list[regex.Match[str]]:
        """Return the signs and acronyms that an output must repeat.

        A model knows what to do with an acronym that is one of its tokens, and may rightly turn UN into UNO. A sign
        that belongs to a number, such as its currency, is checked with that.
        """
        if not _MAY_HAVE_VERBATIM.search(source.masked):
            return []
        as_written = {word.start - source.start for word in source.words if word.normal_form == word.text}
        for start, end in number_ranges(source.masked, self.source_language):
            as_written -= set(range(start, end))
        matches = (match for match in _VERBATIM.finditer(source.masked) if match.start() in as_written)
        return [match for match in matches if not (match[0].isalpha() and self._is_ordinary(match[0]))]

    def _is_ordinary(self, word: str) -> bool:
        """Return whether the model takes a word in capitals for an ordinary one, which it may translate."""
        return self.reads_capitals or self.alphabet.knows(word)

    def _check_verbatim(self, hypothesis: CheckedHypothesis, output: str, numbers: NumberCheck) -> None:
        """Record the numbers, signs, acronyms and brackets that the output has lost, and the numbers it has added.

        What lies within a term has rightly given way to the term's translation.
        """
        source, matches = hypothesis.source, self._verbatim(hypothesis.source)
        required = [match[0] for match in matches]
        ranges = [(number.start, number.end) for number in numbers.lost]
        ranges += [match.span() for match in matches if output.count(match[0]) < required.count(match[0])]
        ranges += _lost_enclosing_marks(source.masked, output)

        applied = [term for term in source.terms if term not in hypothesis.missing_terms]
        for span in _as_spans(source, ranges):
            if not any(term.start <= span.start and span.end <= term.end for term in applied):
                hypothesis.lost_spans.append(span)
        for number in numbers.added:
            if any(number.text in term.target for term in applied):
                continue
            if may_spell_number(source.masked, self.source_language):
                hypothesis.num_minor_flaws += 1
            else:
                hypothesis.add_fault("number_added", number.text)

    def _check_sentence(self, hypothesis: CheckedHypothesis, output: str) -> None:
        """Record whether the output is cut off, too short, unwritable or a copy, and its minor flaws."""
        source, ids = hypothesis.source, hypothesis.token_hypothesis.ids
        source_length = len(source.ids) - source.placeholders.tokenizer.prefix_length
        if ids[-1] != EOS:
            hypothesis.add_fault("incomplete")
        if source_length >= _MIN_JUDGED_TOKENS and len(ids) < _MIN_LENGTH_RATIO * source_length:
            hypothesis.add_fault("omission")
        if MISSING_LETTER in output:
            hypothesis.add_fault("unwritable_word")
        if self.source_language != self.target_language:
            hypothesis.is_unchanged = _is_unchanged(hypothesis)
            if _is_mostly_copied(hypothesis):
                hypothesis.add_fault("untranslated")
        if _open_brackets(output) != _open_brackets(source.masked):
            hypothesis.num_minor_flaws += 1
        if (
            len(source.words) <= _MAX_LABEL_WORDS
            and _repeats_word(hypothesis.words)
            and not _repeats_word(source.words)
        ):
            hypothesis.num_minor_flaws += 1


def _without_loop(ids: list[int]) -> list[int]:
    """Return the ids with only one round of their first loop, if they have one."""
    if len(ids) - len(set(ids)) < _MIN_LOOP - 1:
        return ids
    for period in range(1, _MAX_PERIOD + 1):
        needed = max(_MIN_REPEATS * period, _MIN_LOOP) - period
        run = 0  # of tokens that equal the one a period earlier
        for position in range(period, len(ids) + 1):
            if position < len(ids) and ids[position] == ids[position - period]:
                run += 1
            elif run >= needed:
                return ids[: position - run // period * period] + ids[position:]
            else:
                run = 0
    return ids


def _read_placeholder_tokens(output: str, source: SourceSentence) -> tuple[str, list[ProtectedSpan], int]:
    """Return the output with `OBJECT_CHAR` for each placeholder token, their spans, and how many tokens were too many.

    Tokens of the same name take their spans in order, and one that the model has repeated or made up goes.
    """
    if not source.spans and output.isascii():  # a reserved token is spelt otherwise
        return output, [], 0
    waiting = defaultdict[str, deque[ProtectedSpan]](deque)
    for word, spelling in zip(source.words, source.spellings, strict=True):
        if word.span:
            waiting[spelling.upper()].append(word.span)
    spans: list[ProtectedSpan] = []

    def replace(token: re.Match[str]) -> str:
        same_name = waiting[token[0].replace(" ", "").upper()]
        if not same_name:
            return " "
        spans.append(same_name.popleft())
        return OBJECT_CHAR

    output, count = source.placeholder_pattern.subn(replace, output)
    num_spare = count - len(spans)
    if num_spare:
        output = _SPARE_SPACE.sub("", output)
    return output, spans, num_spare


def _check_spans(hypothesis: CheckedHypothesis, spans: list[ProtectedSpan]) -> None:
    """Tie the output's placeholders to their spans, and record the spans that it has dropped."""
    if hypothesis.source.spans:
        for word, span in zip((word for word in hypothesis.words if word.text == OBJECT_CHAR), spans, strict=True):
            word.span = span
        hypothesis.dropped_spans = [span for span in hypothesis.source.spans if span not in spans]


def _check_terms(hypothesis: CheckedHypothesis, output: str, language: str) -> None:
    """Record the terms that the output lacks, and whether it has dropped or doubled a forced one."""
    source = hypothesis.source
    if not source.terms:
        return
    output = BROKEN_WORD.sub("", output)
    placed = {word.span.start for word in hypothesis.words if word.span and word.span.kind == "term"}
    hypothesis.misplaces_term = any(span.kind == "term" for span in hypothesis.dropped_spans)
    for target in dict.fromkeys(term.target for term in source.terms):
        terms = [term for term in source.terms if term.target == target]
        unplaced = [term for term in terms if term.start not in placed]
        written = len(find_translation(target, output, language))
        hypothesis.missing_terms += unplaced[written:]
        if source.forced_terms.isdisjoint(terms):
            continue
        other_targets = (term.target for term in source.terms if term.target != target)
        within_others = sum(len(find_translation(target, other_target, language)) for other_target in other_targets)
        if written > len(unplaced) + within_others:
            hypothesis.misplaces_term = True
    hypothesis.faults += [
        TranslationFault("term_missing", term.start, term.end, term.source) for term in hypothesis.missing_terms
    ]


def _check_forbidden_terms(hypothesis: CheckedHypothesis, output: str, language: str) -> None:
    """Record the forbidden terms that the output has, each at its source term or else at the whole sentence."""
    source = hypothesis.source
    if source.forbidden is None:
        return
    hypothesis.forbidden_terms = source.forbidden.find(output, {term.target for term in source.terms}, language)
    ranges = {match.target: (match.start, match.end) for match in reversed(source.forbidden.matches)}
    for target in hypothesis.forbidden_terms:
        start, end = ranges.get(target, (source.start, source.end))
        hypothesis.faults.append(TranslationFault("term_forbidden", start, end, target))


def _is_unchanged(hypothesis: CheckedHypothesis) -> bool:
    """Return whether the output is just what the model read. A sentence with a term never counts as that."""
    source = hypothesis.source
    if len(hypothesis.words) != len(source.words) or source.terms:
        return False
    return all(
        word.span == original.span if word.span else word.text == original.normal_form
        for word, original in zip(hypothesis.words, source.words, strict=True)
    )


def _is_mostly_copied(hypothesis: CheckedHypothesis) -> bool:
    """Return whether the model has written most of the source's ordinary words again. Names rightly stay."""
    ordinary = [word.normal_form for word in hypothesis.source.words if word.normal_form.islower()]
    if len(ordinary) < _MIN_JUDGED_WORDS:
        return False
    written = {word.text for word in hypothesis.words}
    return sum(word in written for word in ordinary) >= _COPIED_SHARE * len(ordinary)


def _repeats_word(words: list[Word]) -> bool:
    """Return whether a word comes twice.

    A model that knows only sentences pads a label with its own words, as in `A woman is woman`.
    """
    stems = [word.text.lower().removesuffix("s") for word in words if len(word.text) > 2 and word.text.isalpha()]
    return len(set(stems)) < len(stems)


def _lost_enclosing_marks(source: str, output: str) -> list[Range]:
    """Return all the source's brackets and quotation marks if any is missing, so that pairs are protected together."""
    marks = list(_ENCLOSING.finditer(source))
    if not marks:
        return []
    counts = Counter(_EQUIVALENTS[mark[0]] for mark in marks)
    is_any_missing = any(sum(map(output.count, equivalents)) < count for equivalents, count in counts.items())
    return [mark.span() for mark in marks] if is_any_missing else []


def _open_brackets(text: str) -> tuple[int, int]:
    """Return how many more round and square brackets a text opens than it closes."""
    return text.count("(") - text.count(")"), text.count("[") - text.count("]")


def _as_spans(source: SourceSentence, ranges: list[Range]) -> list[ProtectedSpan]:
    """Return ranges of the sentence as spans of its passage."""
    return [ProtectedSpan(source.start + start, source.start + end, "literal") for start, end in ranges]
