"""The units in which a translation is mended and its tags are placed."""

from dataclasses import dataclass

import numpy as np
import regex
from numpy.typing import NDArray

# In a script without spaces, any two characters may have a tag between them.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
WORD = regex.compile(rf"(?V1)[\w--[{_UNSPACED}]]+|\ufffc|\S\p{{M}}*")
_TIGHT = regex.compile(rf"[{_UNSPACED}\u3000-\u303f\uff00-\uffef]")


@dataclass(slots=True)
class Word:
    gap: str  # the white space before it
    text: str
    start: int = 0  # in the text that it was cut from
    kept: int | None = None  # the place of the kept thing that it is, in the passage
    links: NDArray[np.float32] | None = None  # [source words], its share in each; of a word of a translation

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def words_of(text: str, start: int = 0, end: int | None = None) -> list[Word]:
    found: list[Word] = []
    position = start
    for match in WORD.finditer(text, start, end, concurrent=False):  # or other threads would cut in at every word
        first, last = match.span()
        found.append(Word(text[position:first], text[first:last], first))
        position = last
    return found


def needs_space(left: str, right: str) -> bool:
    """Between two words or sentences that have not met before."""
    return not (_TIGHT.match(left[-1:]) or _TIGHT.match(right[:1]))
