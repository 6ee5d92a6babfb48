"""Placeholder tokens: what a model reads and writes in place of a protected span."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count

from tolmach.ml.data.tokenizers.special_ids import EOS
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.translation.passages import OBJECT_CHAR
from tolmach.ml.translation.sentences.alphabet import MISSING_LETTER

_FIRST_RESERVED = 0xFDD0  # a non-character, which spells a reserved token; the text's own are protected spans
_RESERVED = re.compile("([\ufdd0-\ufdef])")
_SPACES = re.compile("  +")
_INTERNAL_CHARACTERS = re.compile(f"[\ufdd0-\ufdef{OBJECT_CHAR}]")


@dataclass(frozen=True)
class PlaceholderTokens:
    """One model's placeholder tokens, with the encoding and decoding of text that has them.

    A model that has learned to copy reserved tokens gets those. Any other gets names such as `X1`.
    """

    tokenizer: Tokenizer
    reserved: bool

    def names(self, number: int, sentence: str) -> list[str]:
        """Return `number` placeholders, none of which is in the sentence. Reserved ones are few, and may repeat."""
        if self.reserved:
            return [chr(_FIRST_RESERVED + n % len(self.tokenizer.placeholder_ids)) for n in range(number)]
        prefixes = (letter * size for size in count(1) for letter in "XQZ")
        prefix = next(prefix for prefix in prefixes if not re.search(rf"{prefix} ?\d", sentence, re.IGNORECASE))
        return [f"{prefix}{n}" for n in range(1, number + 1)]

    def pattern(self, names: Sequence[str]) -> str:
        """Return a regular expression for the names in an output, also for those that the model has made up."""
        if self.reserved or not names:
            return "[\ufdd0-\ufdef]"
        prefix = names[0].removesuffix("1")
        return rf"{prefix} ?\d+|(?<!\w){prefix.lower()}\d+"

    def encode(self, text: str) -> list[int]:
        """Return the ids of a source with placeholders. Like a word, a reserved token includes the space before it."""
        if not (self.reserved and _RESERVED.search(text)):
            return self.tokenizer.encode(text)
        return [*self.tokenizer.prefix, *self._encode_around_reserved(text, self.tokenizer.source.encode), EOS]

    def encode_target(self, text: str) -> list[int]:
        """Return the ids of a target with placeholders, as the model would write it."""
        if not (self.reserved and _RESERVED.search(text)):
            return self.tokenizer.encode_target(text)
        return [*self._encode_around_reserved(text, self.tokenizer.target.encode), EOS]

    def _encode_around_reserved(self, text: str, encode: Callable[[str], list[int]]) -> list[int]:
        ids: list[int] = []
        for index, part in enumerate(_RESERVED.split(text)):  # texts, with a reserved token between each two
            if index % 2:
                reserved_ids = self.tokenizer.placeholder_ids
                ids.append(reserved_ids[(ord(part) - _FIRST_RESERVED) % len(reserved_ids)])
            elif index and part[:1].strip():  # it has no space before it, and the tokenizer would give it one
                ids += encode(f"\n{part.rstrip()}")[2:]
            else:
                ids += encode(part.strip())
        return ids

    def decode(self, ids: Sequence[int]) -> str:
        """Return an output's text. An unknown token, which the tokenizer would leave out, is `MISSING_LETTER`."""
        tokenizer = self.tokenizer
        reserved = tokenizer.placeholder_ids if self.reserved else ()
        special = {*reserved, tokenizer.unknown_id}
        positions = [position for position, token in enumerate(ids) if token in special]
        text = ""
        # Each stretch is a special token, but for the first, and then the ordinary ones up to the next.
        for start, end in zip([-1, *positions], [*positions, len(ids)], strict=True):
            if start >= 0:
                if ids[start] in reserved:
                    text += " " + chr(_FIRST_RESERVED + reserved.index(ids[start]))
                elif start > 0 and tokenizer.target_pieces[ids[start - 1]] == "▁":
                    text += " " + MISSING_LETTER
                else:
                    text += MISSING_LETTER
                if start + 1 < end and tokenizer.target_pieces[ids[start + 1]].startswith("▁"):
                    text += " "
            text += _INTERNAL_CHARACTERS.sub("", tokenizer.decode(ids[start + 1 : end]))
        return _SPACES.sub(" ", text).strip()
