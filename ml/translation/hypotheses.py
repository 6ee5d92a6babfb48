"""One output of the model for a sentence, as words, with all that can be seen to be wrong with it."""

import re
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from itertools import pairwise

import regex

from tolmach.ml.corpora.stored import Languages
from tolmach.ml.search.options import Candidate
from tolmach.ml.text.symbols import EOS
from tolmach.ml.translation.alphabet import MISSING_LETTER, Alphabet
from tolmach.ml.translation.arguments import count_unnumbered
from tolmach.ml.translation.glossary import Term, find_translation, respell
from tolmach.ml.translation.numbers import NumberCheck, check_numbers, correct_digits, find_numbers
from tolmach.ml.translation.options import MessageSyntax
from tolmach.ml.translation.passages import CODE
from tolmach.ml.translation.protected import without_invented_syntax
from tolmach.ml.translation.sources import SourceSentence
from tolmach.ml.translation.warnings import Fault, WarningCode
from tolmach.ml.translation.words import ProtectedSpan, Word, split_words

_DIGIT = re.compile(r"\d")
# Signs that mean the same in every language, and names with capitals or digits within, such as NASA, MP3 and GitHub.
_VERBATIM = regex.compile(
    r"(?![\ufffc°])[*_#^\\@§\p{Sc}\p{Sm}\p{So}]|\b[\p{Lu}\p{Ll}]{1,40}[\p{Lu}\d][\p{Lu}\p{Ll}\d]*"
)
_MAY_HAVE_VERBATIM = re.compile(r"[^\w\s.,;:!?'\"()-]|_|\w[^\Wa-zß-ÿ]")
_BROKEN_WORD = re.compile(rf"(?<![\w{MISSING_LETTER}])\w*{MISSING_LETTER}[\w{MISSING_LETTER}]*")
_SPARE_SPACE = re.compile(r" (?= )| +(?=[.,;:!?)](?: |$))")
_MAX_PERIOD, _MIN_REPEATS, _MIN_LOOP = 12, 3, 5  # in tokens
_MIN_JUDGED_TOKENS, _MIN_LENGTH_RATIO = 16, 1 / 3
_MIN_JUDGED_WORDS, _COPIED_SHARE = 2, 0.8

_UNUSABLE = 100_000  # a penalty above any sum of the others
_EMPTY = 40  # what an output without words counts, beside its fault


@dataclass
class Hypothesis:
    source: SourceSentence
    candidate: Candidate
    words: list[Word]
    faults: list[Fault] = field(default_factory=list)
    """What will be a warning if this hypothesis is served."""
    dropped: list[ProtectedSpan] = field(default_factory=list)
    """Protected spans whose placeholder tokens are missing. `repair` can put them in."""
    lost: list[ProtectedSpan] = field(default_factory=list)
    """Numbers, signs and acronyms that are missing. Only a search with those protected can bring them back."""
    missing_terms: list[Term] = field(default_factory=list)
    misplaces_term: bool = False
    """A term was forced on the model, which then dropped or doubled it."""
    is_unchanged: bool = False
    """It is its source again. That is reported, but may be right, as for a name."""
    blemishes: int = 0
    """Small things, such as a token too many, that decide only between hypotheses that are otherwise alike."""

    @property
    def is_empty(self) -> bool:
        """Whether it has nothing but punctuation and copies."""
        return all(not word.span.replacement if word.span else word.is_punctuation for word in self.words)

    @property
    def is_usable(self) -> bool:
        return not (self.lost or self.misplaces_term)

    @property
    def penalty(self) -> int:
        """Zero for a sound one. A missing term counts less than any harm to the sentence, so none is done for it."""
        harm = sum(fault.code != "term_missing" for fault in self.faults) + len(self.dropped)
        unusable = _UNUSABLE * (len(self.lost) + self.misplaces_term)
        return unusable + 20 * harm + 2 * len(self.missing_terms) + self.blemishes

    def add_fault(self, code: WarningCode, subject: str = "") -> None:
        self.faults.append(Fault(code, self.source.start, self.source.end, subject or self.source.text))

    def swapped_arguments(self, syntax: MessageSyntax) -> tuple[ProtectedSpan, ProtectedSpan] | None:
        """Return two spans with unnumbered arguments that are no longer in the order of the source, if any are."""
        if len(self.source.spans) < 2:
            return None
        text = self.source.passage.text
        spans = [word.span for word in self.words if word.span]
        spans = [span for span in spans if count_unnumbered(text[span.start : span.end], syntax)]
        return next(((b, a) for a, b in pairwise(spans) if a.start > b.start), None)


@dataclass(frozen=True)
class HypothesisReader:
    """Turns the engine's candidates into hypotheses. `languages` are primary tags."""

    alphabet: Alphabet
    languages: Languages

    def read(self, candidate: Candidate, source: SourceSentence) -> Hypothesis:
        decoded = source.placeholders.decode(candidate.ids)
        output, spans = _read_placeholder_tokens(decoded, source)
        output = self.alphabet.restore_initials(output)
        cleaned = _without_broken_characters(without_invented_syntax(output, source.model_input))
        corrected, numbers = self._with_right_digits(cleaned, source)
        blemishes = (cleaned != output) + (corrected != cleaned)
        blemishes += len(source.placeholder_pattern.findall(decoded)) - len(spans)
        output = corrected
        for term in source.terms:
            output = respell(term.target, output)

        hypothesis = Hypothesis(source, candidate, split_words(output), blemishes=blemishes)
        if source.spans:
            for word, span in zip((word for word in hypothesis.words if word.text == CODE), spans, strict=True):
                word.span = span
            hypothesis.dropped = [span for span in source.spans if span not in spans]
        _check_terms(hypothesis, output)
        if hypothesis.is_empty and not hypothesis.misplaces_term:  # so the source will be copied
            hypothesis.add_fault("untranslated")
            hypothesis.blemishes += _EMPTY
        else:
            self._check_verbatim(hypothesis, output, numbers)
            self._check_sentence(hypothesis, output)
        return hypothesis

    def vulnerable_spans(self, source: SourceSentence) -> list[ProtectedSpan]:
        """Return everything that a hypothesis for this sentence could lose."""
        ranges = [(number.start, number.end) for number in find_numbers(source.masked)]
        ranges += [match.span() for match in self._verbatim(source)]
        return [ProtectedSpan(source.start + start, source.start + end, "literal") for start, end in ranges]

    def _with_right_digits(self, output: str, source: SourceSentence) -> tuple[str, NumberCheck]:
        """Where the source has no digits, those of the output may spell its words."""
        if not _DIGIT.search(source.text):
            return output, NumberCheck()
        languages = self.languages.source, self.languages.target
        numbers = check_numbers(source.masked, output, *languages)
        corrected = correct_digits(output, numbers)
        return corrected, numbers if corrected == output else check_numbers(source.masked, corrected, *languages)

    def _verbatim(self, source: SourceSentence) -> list[regex.Match[str]]:
        """A model knows what to do with an acronym that is one of its tokens, and may rightly turn UN into UNO."""
        if not _MAY_HAVE_VERBATIM.search(source.masked):
            return []
        as_written = {word.start for word in source.words if word.normal_form == word.text}
        return [
            match
            for match in _VERBATIM.finditer(source.masked)
            if source.start + match.start() in as_written and not (match[0].isalpha() and self.alphabet.knows(match[0]))
        ]

    def _check_verbatim(self, hypothesis: Hypothesis, output: str, numbers: NumberCheck) -> None:
        source = hypothesis.source
        ranges = [(number.start, number.end) for number in numbers.lost]
        # The currency of a number that has come through may rightly have become a word.
        matches = [
            match
            for match in self._verbatim(source)
            if not any(number.start <= match.start() < number.end for number in find_numbers(source.masked))
        ]
        counts = Counter(match[0] for match in matches)
        ranges += [match.span() for match in matches if output.count(match[0]) < counts[match[0]]]

        applied = [term for term in source.terms if term not in hypothesis.missing_terms]
        for start, end in ranges:
            span = ProtectedSpan(source.start + start, source.start + end, "literal")
            if not any(term.start <= span.start and span.end <= term.end for term in applied):
                hypothesis.lost.append(span)
        for number in numbers.added:
            if not any(number.text in term.target for term in applied):
                hypothesis.add_fault("number_added", number.text)

    def _check_sentence(self, hypothesis: Hypothesis, output: str) -> None:
        source, ids = hypothesis.source, hypothesis.candidate.ids
        source_length = len(source.ids) - source.placeholders.tokenizer.prefix_length
        if ids[-1] != EOS:
            hypothesis.add_fault("incomplete")
        if _loops(ids) and not _loops(source.ids):
            hypothesis.add_fault("repetition")
        if source_length >= _MIN_JUDGED_TOKENS and len(ids) < _MIN_LENGTH_RATIO * source_length:
            hypothesis.add_fault("omission")
        if MISSING_LETTER in output:
            hypothesis.add_fault("unwritable_word")
        if self.languages.source != self.languages.target:
            hypothesis.is_unchanged = _is_unchanged(hypothesis)
            if _is_mostly_copied(hypothesis):
                hypothesis.add_fault("untranslated")
        hypothesis.blemishes += output.count("(") - output.count(")") != source.masked.count("(") - source.masked.count(
            ")"
        )


def _read_placeholder_tokens(output: str, source: SourceSentence) -> tuple[str, list[ProtectedSpan]]:
    """Return the output with `CODE` for each placeholder token, and their spans. Tokens of the same name take theirs
    in order, and one that the model has repeated or made up goes."""
    waiting = defaultdict[str, deque[ProtectedSpan]](deque)
    for word, spelling in zip(source.words, source.spellings, strict=True) if source.spans else ():
        if word.span:
            waiting[spelling].append(word.span)
    spans: list[ProtectedSpan] = []

    def replace(token: re.Match[str]) -> str:
        if not (same_name := waiting[token[0].replace(" ", "").upper()]):
            return " "
        spans.append(same_name.popleft())
        return CODE

    output, count = source.placeholder_pattern.subn(replace, output)
    return (output if count == len(spans) else _SPARE_SPACE.sub("", output)), spans


def _without_broken_characters(output: str) -> str:
    """A missing letter stays marked within a word, for `repair`. Anywhere else its mark just goes."""
    if MISSING_LETTER not in output:
        return output
    return _BROKEN_WORD.sub(
        lambda word: word[0] if _is_repairable(word[0]) else word[0].replace(MISSING_LETTER, " "), output
    )


def _is_repairable(word: str) -> bool:
    """Not if it has digits or capitals within, which may be all that is left of a number or an acronym."""
    letters = word.replace(MISSING_LETTER, "")
    return letters.isalpha() and letters[1:] == letters[1:].lower()


def _check_terms(hypothesis: Hypothesis, output: str) -> None:
    source = hypothesis.source
    if not source.terms:
        return
    output = _BROKEN_WORD.sub("", output)
    placed = {word.span.start for word in hypothesis.words if word.span and word.span.kind == "term"}
    forced = {word.start for word in source.words if word.span and word.span.kind == "term"}
    forced |= {
        word.start for word in source.words for term in source.terms if word.normal_form == term.target != word.text
    }
    hypothesis.misplaces_term = any(span.kind == "term" for span in hypothesis.dropped)
    for target in dict.fromkeys(term.target for term in source.terms):
        terms = [term for term in source.terms if term.target == target]
        unplaced = [term for term in terms if term.start not in placed]
        written = len(find_translation(target, output))
        # It may also be a part of another term's translation.
        within_others = sum(
            len(find_translation(target, term.target)) for term in source.terms if term.target != target
        )
        hypothesis.missing_terms += unplaced[written:]
        if written > len(unplaced) + within_others and any(term.start in forced for term in terms):
            hypothesis.misplaces_term = True
    hypothesis.faults += [Fault("term_missing", term.start, term.end, term.source) for term in hypothesis.missing_terms]


def _is_unchanged(hypothesis: Hypothesis) -> bool:
    """A term that is the same in both languages is translated all the same."""
    source = hypothesis.source
    if len(hypothesis.words) != len(source.words) or source.terms:
        return False
    return all(
        word.span == original.span if word.span else word.text == original.normal_form
        for word, original in zip(hypothesis.words, source.words, strict=True)
    )


def _is_mostly_copied(hypothesis: Hypothesis) -> bool:
    """Return whether the model has written most of the source's ordinary words again. Names rightly stay."""
    ordinary = [word.normal_form for word in hypothesis.source.words if word.normal_form.islower()]
    if len(ordinary) < _MIN_JUDGED_WORDS:
        return False
    written = {word.text for word in hypothesis.words}
    return sum(word in written for word in ordinary) >= _COPIED_SHARE * len(ordinary)


def _loops(ids: list[int]) -> bool:
    if len(ids) - len(set(ids)) < _MIN_LOOP - 1:
        return False
    for period in range(1, _MAX_PERIOD + 1):
        run, needed = 0, max(_MIN_REPEATS * period, _MIN_LOOP) - period
        for token, earlier in zip(ids[period:], ids, strict=False):
            run = run + 1 if token == earlier else 0
            if run >= needed:
                return True
    return False
