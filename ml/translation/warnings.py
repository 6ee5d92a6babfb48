"""The faults that can be left in a translation when nothing more can be done about them."""

from typing import Literal, NamedTuple, Self

from pydantic import BaseModel

WarningCode = Literal[
    "untranslated",
    "cut_in_parts",
    "incomplete",
    "repetition",
    "omission",
    "number_added",
    "unwritable_word",
    "term_missing",
    "encoding_guessed",
]

_MESSAGES: dict[WarningCode, str] = {
    "untranslated": "A sentence has been left untranslated.",
    "cut_in_parts": "A sentence had to be translated in parts, which may not fit together.",
    "incomplete": "The translation reached its length bound and may be incomplete.",
    "repetition": "The translation repeats itself.",
    "omission": "The translation is much shorter than its source, and may have left something out.",
    "number_added": "The number {subject} of the translation is not in the source.",
    "unwritable_word": 'The model cannot spell its translation of "{subject}", so that word is left as it was.',
    "term_missing": 'The translation lacks the term "{subject}" of the glossary.',
    "encoding_guessed": "The file is not valid UTF-8, and was read as {subject}. If letters look wrong, mend the file.",
}
_MAX_SUBJECT_CHARACTERS = 200


class Fault(NamedTuple):
    """A warning before it has its message, placed in the passage and not yet in the whole text."""

    code: WarningCode
    start: int
    end: int
    subject: str


class TranslationWarning(BaseModel):
    code: WarningCode
    """Stays the same in every release, while the message may change."""
    message: str
    start: int
    """Where the sentence or the word begins in the source text, in code points."""
    end: int
    subject: str
    """The thing concerned: a term, a number, a word, or the beginning of the sentence."""

    @classmethod
    def of(cls, code: WarningCode, start: int, end: int, subject: str) -> Self:
        subject = subject[:_MAX_SUBJECT_CHARACTERS]
        return cls(code=code, message=_MESSAGES[code].format(subject=subject), start=start, end=end, subject=subject)
