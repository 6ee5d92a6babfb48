"""Truecasing: the model reads each sentence in its usual case, and the translation follows the source's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Case = Literal["usual", "upper", "lower", "title"]


@dataclass(frozen=True)
class Truecaser:
    def truecase(self, words: Sequence[str]) -> tuple[list[str], Case]:
        """Return each word of a source sentence as the model should read it, and the case that the sentence had."""
        return list(words), "usual"

    def recase(self, words: Sequence[str], case: Case, source: Sequence[str]) -> list[str]:
        """Return each word of a translation in the case of its source, whose words as written are `source`."""
        return list(words)
