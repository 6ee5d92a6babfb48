"""Which character a resource file puts before the letter of a keyboard accelerator, by its messages as a whole.

One message cannot tell: `_exit` may be a function, or a label. A file with labels such as `_Open` and `Save _As` can.
"""

from collections.abc import Sequence
from typing import Literal

import regex

AcceleratorMark = Literal["&", "_", "~"]
MARKS: tuple[AcceleratorMark, ...] = ("&", "_", "~")

_MAX_LABEL_CHARACTERS = 80
_MIN_SHARE_OF_MESSAGES = 0.005  # that are labels with the mark
_MIN_SHARE_OF_MARKED = 0.25  # of the messages with the mark, that are such labels


def _word(pattern: str) -> regex.Pattern[str]:
    """Compile a pattern that must match a whole word, and in which an underscore stands for any mark."""
    return regex.compile(rf"(?<!\S)\(?(?:{pattern.replace('_', '[&_~]')})[.,:?!…)]{{0,3}}(?!\S)")


_SURELY_MARKED = _word(r"_\p{Lu}\p{Ll}[\p{L}'’-]*|_OK|\p{Lu}_\p{Ll}{2,}|\p{Lu}\p{Ll}+_\p{Ll}")  # _Open, E_xit, Cu_t
_MAYBE_MARKED = _word(r"_\p{L}[\p{L}'’-]*|\p{Lu}\p{Ll}*_\p{Ll}+")  # Show _hidden files, Pre_ferences


def infer_mark(messages: Sequence[str]) -> AcceleratorMark | None:
    """Return the mark of the file's accelerators, or None if it seems to have none."""
    counts = {mark: _count_labels(messages, mark) for mark in MARKS}
    commonest = max(counts, key=counts.__getitem__)
    return commonest if counts[commonest] else None


def _count_labels(messages: Sequence[str], mark: AcceleratorMark) -> int:
    """Return how many messages are labels with this mark, or 0 if so few could be identifiers."""
    marked = [message for message in messages if mark in message]
    labels = [message for message in marked if _is_label(message, mark)]
    needed = max(_MIN_SHARE_OF_MESSAGES * len(messages), _MIN_SHARE_OF_MARKED * len(marked))
    is_convincing = len(labels) >= needed and any(map(_SURELY_MARKED.search, labels))
    return len(labels) if is_convincing else 0


def _is_label(message: str, mark: AcceleratorMark) -> bool:
    """Return whether a message is short, begins with a capital, and has the mark once, within or before a word."""
    if len(message) > _MAX_LABEL_CHARACTERS or message.count(mark) != 1:
        return False
    word = _MAYBE_MARKED.search(message)
    return word is not None and mark in word[0] and message.lstrip(f"{mark} ")[0].isupper()
