"""What a model reads and writes in place of a kept thing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

from tolmach.ml.text.symbols import EOS
from tolmach.ml.text.tokenizer import Tokenizer

_FIRST_CARRIER = 0xFDD0  # a non-character, which the text itself never has by now
_CARRIER = re.compile("([\ufdd0-\ufdef])")


@dataclass(frozen=True)
class StandIns:
    """Reserved tokens for a model that has learned to carry them. For any other, names that it is likely to copy."""

    tokenizer: Tokenizer
    carries: bool

    def names(self, number: int, sentence: str) -> list[str]:
        if self.carries:
            return [chr(_FIRST_CARRIER + n % len(self.tokenizer.carrier_ids)) for n in range(number)]
        letters = next(
            own for size in count(1) for letter in "XQZ" if not re.search(rf"{(own := letter * size)}\d", sentence)
        )
        return [f"{letters}{n}" for n in range(1, number + 1)]

    def pattern(self, names: Sequence[str]) -> re.Pattern[str]:
        """Finds them in an output, and also those that the model has made up."""
        return _CARRIER if self.carries or not names else re.compile(rf"({names[0][:-1]}\d+)")

    def encode(self, text: str) -> list[int]:
        """A reserved token is like a word: it includes the space before it."""
        if not self.carries or len(parts := _CARRIER.split(text)) == 1:
            return self.tokenizer.encode(text)
        ids, encode = list(self.tokenizer.prefix), self.tokenizer.source.encode
        for n, part in enumerate(parts):
            if n % 2:
                ids.append(self.tokenizer.carrier_ids[ord(part) - _FIRST_CARRIER])
            elif n and part[:1].strip():  # it has no space before it, and the tokenizer would give it one
                ids += encode(f"\n{part.rstrip()}")[2:]
            else:
                ids += encode(part.strip())
        return [*ids, EOS]

    def decode(self, ids: Sequence[int]) -> str:
        carriers = self.tokenizer.carrier_ids if self.carries else ()
        places = [n for n, token in enumerate(ids) if token in carriers]
        text = ""
        for start, end in zip([-1, *places], [*places, len(ids)], strict=True):
            part = _CARRIER.sub("", self.tokenizer.decode(ids[start + 1 : end]))
            if start >= 0:
                spaced = start + 1 < end and self.tokenizer.pieces[ids[start + 1]].startswith("▁")
                text += f" {chr(_FIRST_CARRIER + carriers.index(ids[start]))}{' ' * spaced}"
            text += part
        return text.strip()
