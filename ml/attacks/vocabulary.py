"""A model's subwords as text: where each stands in a sentence, and how each can be misspelt.

An attack edits single tokens. It edits them in the text, and not in the ids, so that everything else stays as it was
written and the result is a sentence that a user could send.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from random import Random

import regex

from tolmach.ml.data.tokenizers.tokenizer import Tokenizer

WORD_START = "\u2581"  # SentencePiece's marker

# After a token that is not in the text, the next match may be this many characters on. One that is further away is
# more likely to belong to another word.
_MAX_GAP = 40
_CHINESE = regex.compile(r"\p{Han}+")
_COMMON_CHINESE_CHARACTERS = 3755  # the first level of GB 2312, which an input method offers first


@dataclass(frozen=True)
class TokenizedSentence:
    """A sentence with its ids, and with the characters that each editable token covers."""

    text: str
    ids: list[int]  # as the model reads them, with any language token and the end token
    spans: dict[int, tuple[int, int]]  # start and end in `text`, by position in `ids`, of the editable tokens
    num_tokens: int  # without those special tokens

    def with_edits(self, edits: Mapping[int, str]) -> str:
        """Return the text with tokens replaced. `edits` maps a token's position to its new spelling."""
        text = self.text
        for position in sorted(edits, reverse=True):  # from the right, so that the other spans stay valid
            start, end = self.spans[position]
            text = text[:start] + edits[position] + text[end:]
        return text


class EditableVocabulary:
    """A tokenizer's subwords, each with its spelling and with whether it starts a word."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self.starts_word = [piece.startswith(WORD_START) for piece in tokenizer.pieces]
        # What each token looks like in a text. A special token has no such form.
        self._surface_forms = [
            None if token in tokenizer.special_ids else piece.replace(WORD_START, " ").strip()
            for token, piece in enumerate(tokenizer.pieces)
        ]
        # The same, but empty for every token that attacks neither edit nor put in.
        self.spellings = [form if form and _can_stand_alone(form) else "" for form in self._surface_forms]
        self._subwords = set(zip(self.spellings, self.starts_word, strict=True))

    def editable_tokens_in(self, texts: Iterable[str]) -> set[int]:
        """Return the ids of all tokens in these texts that an attack may edit or put in."""
        return {token for text in texts for token in self.tokenizer.encode(text) if self.spellings[token]}

    def tokenize(self, text: str) -> TokenizedSentence:
        """Encode a text and locate its tokens in it. A text that is too long for the model has no editable token."""
        ids = self.tokenizer.encode(text)
        positions = range(self.tokenizer.prefix_length, len(ids) - 1)
        fits_model = len(ids) <= self.tokenizer.max_source_tokens
        spans = self._locate(text, ids, positions) if fits_model else {}
        return TokenizedSentence(text, ids, spans, len(positions))

    def typos(self, token: int) -> list[str]:
        """Return misspellings of a token that are not subwords themselves. Every editable token has at least one.

        They are the written form of an unknown token: what someone could type to make the model see one.
        """
        spelling = self.spellings[token]
        if not spelling:
            return []

        def is_subword(text: str) -> bool:
            return (text, self.starts_word[token]) in self._subwords

        slips = _with_homophones(spelling) if _CHINESE.fullmatch(spelling) else _with_swaps(spelling)
        if typos := [slip for slip in dict.fromkeys(slips) if not is_subword(slip)]:
            return typos
        last_letter = letters(spelling)[-1]
        while is_subword(spelling):
            spelling += last_letter
        return [spelling]

    def misspell(self, token: int, random: Random) -> str:
        """Return one of the token's typos at random, or an empty string if it is not editable."""
        return random.choice(self.typos(token) or [""])

    def _locate(self, text: str, ids: list[int], positions: range) -> dict[int, tuple[int, int]]:
        """Find the editable tokens by searching the text, because not every tokenizer gives offsets or is lossless."""
        spans = {}
        cursor = 0
        is_aligned = True  # whether the last token was found
        for position in positions:
            form = self._surface_forms[ids[position]]
            if form == "":  # a bare marker of a word's start
                continue
            start = text.find(form, cursor) if form else -1
            allowed_gap = 0 if is_aligned else _MAX_GAP
            is_aligned = start >= 0 and len(text[cursor:start].strip()) <= allowed_gap
            if form and is_aligned:
                cursor = start + len(form)
                if self.spellings[ids[position]] and not _is_combining_mark(text[cursor : cursor + 1]):
                    spans[position] = start, cursor
        return spans


def letters(text: str) -> list[str]:
    """Split a text into its letters, each with the combining marks that belong to it."""
    graphemes: list[str] = regex.findall(r"\X", text)
    return graphemes


def _can_stand_alone(form: str) -> bool:
    return not _is_combining_mark(form[0]) and form.isprintable() and " " not in form


def _is_combining_mark(character: str) -> bool:
    return bool(character) and unicodedata.category(character).startswith("M")


def _with_swaps(word: str) -> list[str]:
    """Return the word with each pair of adjacent letters swapped. The last letter stays, as readers need it."""
    parts = letters(word)
    if len(parts) < 4 or not all(part[0].isalpha() for part in parts):
        return []
    return ["".join([*parts[:n], parts[n + 1], parts[n], *parts[n + 2 :]]) for n in range(len(parts) - 2)]


def _with_homophones(word: str) -> list[str]:
    """Return the Chinese word with each of its characters replaced by each common one that sounds the same."""
    return [
        word[:n] + homophone + word[n + 1 :]
        for n, character in enumerate(word)
        for homophone in _common_characters_by_pinyin()[_pinyin(character)]
    ]


def _pinyin(character: str) -> str:
    from pypinyin import lazy_pinyin  # its tables take a while to load

    return lazy_pinyin(character)[0]


@cache
def _common_characters_by_pinyin() -> dict[str, list[str]]:
    codes = b"".join(bytes([row, cell]) for row in range(0xB0, 0xD8) for cell in range(0xA1, 0xFF))
    characters = defaultdict(list)
    for character in codes[: 2 * _COMMON_CHINESE_CHARACTERS].decode("gb2312"):
        characters[_pinyin(character)].append(character)
    return characters
