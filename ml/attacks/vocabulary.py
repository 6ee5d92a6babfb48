"""Where a sentence's tokens stand in its text, so that an edit to one token leaves all else as it was written."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from random import Random

import regex

from tolmach.ml.data.tokenizers.tokenizer import Tokenizer

WORD_START = "\u2581"
_MAX_GAP = 40  # characters without a piece, after which a match is more likely to be another word's


@dataclass(frozen=True)
class TokenizedSentence:
    text: str
    ids: list[int]  # as the model reads them
    spans: dict[int, tuple[int, int]]  # in the text, by the position of each token that may be edited
    size: int  # tokens of the text itself

    def rewritten(self, stems: Mapping[int, str]) -> str:
        """The text with the tokens at these positions spelt anew."""
        text = self.text
        for position in sorted(stems, reverse=True):
            start, end = self.spans[position]
            text = text[:start] + stems[position] + text[end:]
        return text


class SubwordVocabulary:
    """A vocabulary as text. A piece's stem is what it spells, without the marker of a word's start."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self.starts_word = [piece.startswith(WORD_START) for piece in tokenizer.pieces]
        self._spellings = [
            None if token in tokenizer.special_ids else piece.replace(WORD_START, " ").strip()
            for token, piece in enumerate(tokenizer.pieces)
        ]
        # Empty for every token that is never edited and never put in.
        self.stems = [text if text and _is_whole(text) else "" for text in self._spellings]
        self._known = set(zip(self.stems, self.starts_word, strict=True))

    def has(self, stem: str, like: int) -> bool:
        """Whether the stem is a single piece, in the place of that token."""
        return (stem, self.starts_word[like]) in self._known

    def seen_in(self, texts: Iterable[str]) -> set[int]:
        return {token for text in texts for token in self.tokenizer.encode(text) if self.stems[token]}

    def segment(self, text: str) -> TokenizedSentence:
        """By matching the pieces against the text, because not every tokenizer gives offsets or is lossless."""
        ids, first = self.tokenizer.encode(text), self.tokenizer.prefix_length
        spans, cursor, in_step = {}, 0, True
        for position in range(first, len(ids) - 1):
            if (spelling := self._spellings[ids[position]]) == "":
                continue
            start = text.find(spelling, cursor) if spelling else -1
            gap = text[cursor:start].strip()
            in_step = start >= 0 and len(gap) <= (0 if in_step else _MAX_GAP)
            if spelling and in_step:
                cursor = start + len(spelling)
                if self.stems[ids[position]] and not _is_mark(text[cursor : cursor + 1]):
                    spans[position] = start, cursor
        readable = len(ids) <= self.tokenizer.max_source_tokens
        return TokenizedSentence(text, ids, spans if readable else {}, len(ids) - first - 1)


def _is_whole(stem: str) -> bool:
    return not _is_mark(stem[0]) and stem.isprintable() and " " not in stem


def _is_mark(character: str) -> bool:
    return bool(character) and unicodedata.category(character).startswith("M")


_CHINESE = regex.compile(r"\p{Han}+")


def letters(text: str) -> list[str]:
    """Each with the marks that belong to it."""
    found: list[str] = regex.findall(r"\X", text)
    return found


def typos_of(token: int, pieces: SubwordVocabulary) -> list[str]:
    """Never empty, unless the stem is."""
    stem = pieces.stems[token]
    if not stem:
        return []

    def unknown(text: str) -> bool:
        return not pieces.has(text, like=token)

    slips = _homophones(stem) if _CHINESE.fullmatch(stem) else _swaps(stem)
    return list(filter(unknown, dict.fromkeys(slips))) or [_stuttered(stem, unknown)]


def misspell(token: int, pieces: SubwordVocabulary, random: Random) -> str:
    return random.choice(typos_of(token, pieces) or [""])


def _swaps(stem: str) -> list[str]:
    """Of two letters side by side. Readers need the last to stay."""
    parts = letters(stem)
    if len(parts) < 4 or not all(part[0].isalpha() for part in parts):
        return []
    return ["".join([*parts[:n], parts[n + 1], parts[n], *parts[n + 2 :]]) for n in range(len(parts) - 2)]


def _stuttered(stem: str, unknown: Callable[[str], bool]) -> str:
    last = letters(stem)[-1]
    while not unknown(stem):
        stem += last
    return stem


def _homophones(stem: str) -> list[str]:
    return [stem[:n] + other + stem[n + 1 :] for n, own in enumerate(stem) for other in _by_sound()[_sound(own)]]


def _sound(character: str) -> str:
    from pypinyin import lazy_pinyin  # its tables take a while to load

    return lazy_pinyin(character)[0]


@cache
def _by_sound() -> dict[str, list[str]]:
    """The 3,755 common characters of GB 2312, which an input method offers first."""
    codes = b"".join(bytes([row, cell]) for row in range(0xB0, 0xD8) for cell in range(0xA1, 0xFF))
    table = defaultdict(list)
    for character in codes[: 2 * 3755].decode("gb2312"):
        table[_sound(character)].append(character)
    return table
