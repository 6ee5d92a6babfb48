"""Placeholder tokens: what a model reads and writes in place of a protected span."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

from tolmach.ml.data.tokenizers.special_ids import EOS
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.translation.passages import OBJECT_CHAR
from tolmach.ml.translation.sentences.alphabet import MISSING_LETTER

_FIRST_RESERVED = 0xFDD0  # a non-character, which spells a reserved token; the text's own are protected spans
_RESERVED = re.compile("([\ufdd0-\ufdef])")
_SPACES = re.compile("  +")
_OURS = re.compile(f"[\ufdd0-\ufdef{OBJECT_CHAR}]")


@dataclass(frozen=True)
class PlaceholderTokens:
    """Reserved tokens for a model that has learned to carry them. For any other, names that it is likely to copy."""

    tokenizer: Tokenizer
    reserved: bool

    def names(self, number: int, sentence: str) -> list[str]:
        """Return so many names, none of which is in the sentence. Reserved tokens are few, and may come again."""
        if self.reserved:
            return [chr(_FIRST_RESERVED + n % len(self.tokenizer.placeholder_ids)) for n in range(number)]
        prefixes = (letter * size for size in count(1) for letter in "XQZ")
        prefix = next(prefix for prefix in prefixes if not re.search(rf"{prefix} ?\d", sentence, re.IGNORECASE))
        return [f"{prefix}{n}" for n in range(1, number + 1)]

    def pattern(self, names: Sequence[str]) -> str:
        """Return a regular expression for the names in an output, also for those that the model has made up."""
        if self.reserved or not names:
            return "[\ufdd0-\ufdef]"
        return rf"{names[0].removesuffix('1')} ?\d+|(?<!\w){names[0].removesuffix('1').lower()}\d+"

    def encode(self, text: str) -> list[int]:
        """A reserved token is like a word: it includes the space before it."""
        if not self.reserved or len(parts := _RESERVED.split(text)) == 1:
            return self.tokenizer.encode(text)
        ids, encode = list(self.tokenizer.prefix), self.tokenizer.source.encode
        for n, part in enumerate(parts):
            if n % 2:
                ids.append(self.tokenizer.placeholder_ids[ord(part) - _FIRST_RESERVED])
            elif n and part[:1].strip():  # it has no space before it, and the tokenizer would give it one
                ids += encode(f"\n{part.rstrip()}")[2:]
            else:
                ids += encode(part.strip())
        return [*ids, EOS]

    def decode(self, ids: Sequence[int]) -> str:
        """Return an output's text. An unknown token, which the tokenizer would leave out, is `MISSING_LETTER`."""
        tokenizer = self.tokenizer
        reserved = tokenizer.placeholder_ids if self.reserved else ()
        special = {*reserved, tokenizer.unknown_id}
        places = [n for n, token in enumerate(ids) if token in special]
        text = ""
        for start, end in zip([-1, *places], [*places, len(ids)], strict=True):
            if start >= 0:
                if ids[start] in reserved:
                    text += " " + chr(_FIRST_RESERVED + reserved.index(ids[start]))
                else:
                    text += " " * (start > 0 and tokenizer.target_pieces[ids[start - 1]] == "▁") + MISSING_LETTER
                text += " " * (start + 1 < end and tokenizer.target_pieces[ids[start + 1]].startswith("▁"))
            text += _OURS.sub("", tokenizer.decode(ids[start + 1 : end]))
        return _SPACES.sub(" ", text).strip()
