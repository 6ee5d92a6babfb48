"""What the pipeline answers for each text: its translation, and warnings about the faults that are left in it."""

from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.inference.translator import TextHypothesis

WarningCode = Literal[
    "untranslated",
    "cut_in_parts",
    "incomplete",
    "repetition",
    "omission",
    "number_added",
    "unwritable_word",
    "term_missing",
    "term_forbidden",
    "encoding_guessed",
]

Origin = Literal["memory", "model"]

_MESSAGES: dict[WarningCode, str] = {
    "untranslated": "A sentence has been left untranslated.",
    "cut_in_parts": "A sentence had to be translated in parts, which may not fit together.",
    "incomplete": "The translation reached its length bound and may be incomplete.",
    "repetition": "The translation repeats itself.",
    "omission": "The translation is much shorter than its source, and may have left something out.",
    "number_added": "The number {subject} of the translation is not in the source.",
    "unwritable_word": 'The model cannot spell its translation of "{subject}", so that word is left as it was.',
    "term_missing": 'The translation lacks the term "{subject}" of the glossary.',
    "term_forbidden": 'The translation has "{subject}", which the glossary forbids.',
    "encoding_guessed": (
        "The file is not valid UTF-8, and was read as {subject}. If letters look wrong, save it as UTF-8."
    ),
}
_MAX_SUBJECT_CHARACTERS = 200


class TranslationFault(NamedTuple):
    """A fault that will become a warning. Its range is in its passage, until the writer places it in the whole text."""

    code: WarningCode
    start: int
    end: int
    subject: str


class TranslationWarning(BaseModel):
    """A fault that is left in a translation, with its place in the source text."""

    code: WarningCode
    """The kind of fault. It stays the same in every release, while the message may change."""
    message: str
    start: int
    """Where the sentence or the word begins in the source text, in code points."""
    end: int
    subject: str
    """The thing concerned: a term, a number, a word, or the beginning of the sentence."""

    @classmethod
    def of(cls, code: WarningCode, start: int, end: int, subject: str) -> Self:
        """Return the warning with its code's message, and with a long subject cut short."""
        subject = subject[:_MAX_SUBJECT_CHARACTERS]
        return cls(code=code, message=_MESSAGES[code].format(subject=subject), start=start, end=end, subject=subject)


class Alternative(BaseModel):
    """One of the n best translations of a text."""

    text: str
    score: float


class Alignment(BaseModel):
    """A word of the source and a word of the translation that stands for it, as ranges of code points."""

    source: tuple[int, int]
    target: tuple[int, int]


class Match(BaseModel):
    """An entry of a translation memory whose source is like the text, or like one of its sentences."""

    source: str
    target: str
    similarity: float
    """1 minus the edit distance between the two sources' words, as a share of the longer."""


class TranslatedPassage(NamedTuple):
    """A block of a text, such as a paragraph of a page, with its inline markup. A review shows it as one segment."""

    source: tuple[int, int]  # its range in the text
    target: tuple[int, int]  # and in the translation
    origin: Origin
    confidence: float
    matches: list[Match]
    terms: list[tuple[str, str]]  # of the glossary, each with its translation


class Translation(Alternative):
    """The best translation of a text, with its alternatives and warnings."""

    confidence: float
    """An estimate of its quality from 0 to 1: the chrF that it would have against a human's translation. For a raw
    text, it is the geometric mean of the tokens' probabilities."""
    origin: Origin = "model"
    """`memory` if all of the translation is an exact match, and `model` if the model has written any of it."""
    matches: list[Match] = []
    """The memory's entries that are most like the text or its sentences, the best first."""
    alternatives: list[Alternative]  # the rest of the n best
    warnings: list[str]
    """The messages of `warning_details`, each once."""
    warning_details: list[TranslationWarning]
    alignments: list[Alignment] | None = None
    token_ids: SkipJsonSchema[list[tuple[list[int], list[int]]]] = Field([], exclude=True)
    """For each sentence, the tokens that the model read and those that it wrote."""
    num_terms: SkipJsonSchema[int] = Field(0, exclude=True)
    """How often the source has a term of the glossary."""
    passages: SkipJsonSchema[list[TranslatedPassage]] = Field([], exclude=True)
    """Its blocks that have anything to translate, in order. A text that a memory has as a whole is one block."""

    @classmethod
    def of_raw(cls, text: str, source_ids: list[int], hypotheses: list[TextHypothesis], options: SearchOptions) -> Self:
        """Return the translation of a text that went to the model whole, from its n best hypotheses."""
        best = hypotheses[0]
        scores: dict[str, float] = {}
        for hypothesis in hypotheses:  # different tokens may spell the same text
            scores.setdefault(hypothesis.text, hypothesis.score)
        alternatives = [Alternative(text=output, score=score) for output, score in scores.items()]
        warnings = [] if best.complete else [TranslationWarning.of("incomplete", 0, len(text), text)]
        tokens = best.token_hypothesis
        return cls(
            text=best.text,
            score=best.score,
            confidence=options.confidence([tokens] if tokens else []),
            alternatives=alternatives[1:],
            warnings=[warning.message for warning in warnings],
            warning_details=warnings,
            token_ids=[(source_ids, tokens.ids)] if tokens else [],
        )
