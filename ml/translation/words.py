"""Words: the units in which a sentence is aligned, repaired and given its tags back."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import regex
from numpy.typing import NDArray

from tolmach.ml.core.matching import UNSPACED
from tolmach.ml.translation.passages import OBJECT_CHAR

Matrix = NDArray[np.float32]

# In a script without spaces, each character is a word, because any two may have a tag between them.
# U+FFFD stands for a letter that the model could not write.
_SPACE_AND_WORD = regex.compile(rf"(?V1)\G(\s*+)([[\w\p{{N}}\ufffd]--[_{UNSPACED}]]+|{OBJECT_CHAR}|\S\p{{M}}*)")
# The same for a text in Latin letters without combining marks, and three times as quick.
_LATIN = re.compile("[ -~\xa1-\u024f\u2010-\u2027]*+(?<! )")
_SPACE_AND_LATIN_WORD = re.compile(r"(\s*)([^\W_]+|\S)")
_TAKES_NO_SPACE = regex.compile(rf"[{UNSPACED}\u3000-\u303f\uff00-\uffef]")

SpanKind = Literal[
    "argument",  # of a format string or a template
    "literal",  # an address, an option, a path, an identifier, a number, or a word that the model cannot read
    "tag",  # a lone tag that may or may not stand for a word
    "symbol",  # an emoji or a control code, which is no part of the sentence's grammar
    "break",  # an escape for a line break or a tab, which ends the sentence
    "term",  # of the glossary
]


@dataclass(frozen=True)
class ProtectedSpan:
    """A range of a passage that the model never sees. It reads a placeholder token, and the span is put back."""

    start: int
    end: int
    kind: SpanKind
    sample: str = ""  # a number that the model reads in place of a placeholder token
    replacement: str = ""  # a term's translation, which is written in place of a copy


@dataclass(slots=True)
class Word:
    """A run of letters and digits, a punctuation mark, or a whole protected span."""

    space: str  # the white space before it
    text: str
    start: int = 0  # in the text that it was cut from
    span: ProtectedSpan | None = None
    normal_form: str = ""  # what the model reads for it, if it is a source word
    alignment: Matrix | None = None  # its share in each source word, [source words], if it is a target word

    @property
    def end(self) -> int:
        """Where the word ends in the text that it was cut from."""
        return self.start + len(self.text)

    @property
    def is_punctuation(self) -> bool:
        """Whether it is a punctuation mark or a symbol, and neither a word nor a protected span."""
        return self.span is None and not (self.text[0].isalnum() or self.text[0] == "\ufffd")


def split_words(text: str, start: int = 0, end: int | None = None, spans: Sequence[ProtectedSpan] = ()) -> list[Word]:
    """Cut a range of the text into words. Each of the spans, which lie within it and are in order, is one word."""
    words: list[Word] = []
    position = start
    for span in (*spans, None):
        for space, word in _spaces_and_words(text[position : span.start if span else end]):
            position += len(space)
            words.append(Word(space, word, position))
            position += len(word)
        if span:
            words.append(Word(text[position : span.start], text[span.start : span.end], span.start, span))
            position = span.end
    return words


def _spaces_and_words(text: str) -> list[tuple[str, str]]:
    """Return each word of a text with the white space before it, as (space, word)."""
    if _LATIN.fullmatch(text):
        return _SPACE_AND_LATIN_WORD.findall(text)
    return _SPACE_AND_WORD.findall(text, concurrent=False)  # or other threads would cut in at every word


def join_words(words: Sequence[Word]) -> str:
    """Return the words' text with the spaces between them."""
    return "".join([word.space + word.text for word in words])[len(words[0].space) :] if words else ""


def has_letters(text: str) -> bool:
    """Return whether there is anything to translate. One letter of an alphabet is a label, such as `(C)` or `x`."""
    letters = (character for character in text if character.isalpha())
    first = next(letters, None)
    return first is not None and (first.lower() == first.upper() or next(letters, None) is not None)


def needs_space(left: str, right: str) -> bool:
    """Return whether two words or sentences that have not met before need a space between them."""
    return not (_TAKES_NO_SPACE.match(left[-1:]) or _TAKES_NO_SPACE.match(right[:1]))
