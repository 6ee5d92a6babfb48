"""Which characters a model can read and write, and what is done about the others."""

import unicodedata
from functools import cached_property, lru_cache

import regex

from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.translation.word_lists import accented_initial

MISSING_LETTER = "\ufffd"  # in an output, where the model wrote its unknown token or half of a character's bytes

_PLAIN_FORMS = {
    **dict.fromkeys("’‘‚‹›ʼ´`", "'"),
    **dict.fromkeys("“”„«»", '"'),
    **dict.fromkeys("‐‑‒–—−", "-"),
    "…": "...",
    "∶": ":",  # as GNOME writes a time of day
    **{ligature: unicodedata.normalize("NFKC", ligature) for ligature in "ﬀﬁﬂﬃﬄﬅﬆ"},
}
_BYTE_PIECE = regex.compile(r"<0x[0-9A-F]{2}>")
_LACKS_INITIAL = regex.compile(rf"(?<![\w{MISSING_LETTER}]){MISSING_LETTER}(\p{{Ll}}*+)(?![\w{MISSING_LETTER}])")
BROKEN_WORD = regex.compile(rf"(?<![\w{MISSING_LETTER}])\w*{MISSING_LETTER}[\w{MISSING_LETTER}]*")
_CACHED_WORDS = 10_000


class Alphabet:
    """The characters that a model can read. `normal_form(word)` spells a word in them, or returns None.

    A character is readable if the vocabulary has a piece for it. The model has learned nothing about one that is spelt
    in bytes, or as the unknown token.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        # A model of whole words reads a word that it does not know as it was trained to: as the unknown token.
        reads_words = not tokenizer.writes_subwords
        characters = frozenset("".join(tokenizer.pieces)) if reads_words else _characters_of(tokenizer.pieces)
        self._characters = characters - tokenizer.unreadable
        self.normal_form = lru_cache(_CACHED_WORDS)(self._normal_form)

    def _normal_form(self, word: str) -> str | None:
        """Return the word in characters that the model can read, or None if there is no such form."""
        if self._characters.issuperset(word) and word.isascii():  # as most are
            return word
        word = unicodedata.normalize("NFC", word)
        plain = "".join(
            character if character in self._characters else _PLAIN_FORMS.get(character, character) for character in word
        )
        # A vocabulary may lack a rare capital, such as Ö, and have its small letter.
        forms = [plain, plain.lower()] if len(plain.lower()) == len(plain) else [plain]
        return next((form for form in forms if self._characters.issuperset(form) or self._can_spell(form)), None)

    def knows(self, word: str) -> bool:
        """Return whether the word is a single token, and so was common in the model's training text."""
        return len(self._tokens(word)) == 1

    def restore_initials(self, output: str, language: str) -> str:
        """Put in a capital that the model lacks, where the rest of the word shows which: `\ufffdffnen` is `Öffnen`."""

        def with_initial(match: regex.Match[str]) -> str:
            initial = accented_initial(match[1], language).upper()
            is_lacking = initial and initial not in self._writable
            return initial + match[1] if is_lacking and (match[1] or match.start() == 0) else match[0]

        return _LACKS_INITIAL.sub(with_initial, output) if MISSING_LETTER in output else output

    @cached_property
    def _writable(self) -> frozenset[str]:
        """The characters that the model can write."""
        return _characters_of(self._tokenizer.target_pieces)

    def _can_spell(self, word: str) -> bool:
        """Return whether ordinary pieces spell the word. A character may be only within longer pieces."""
        tokenizer, ids = self._tokenizer, self._tokens(word)
        pieces = [tokenizer.pieces[token] for token in ids]
        has_unreadable_piece = any(_BYTE_PIECE.fullmatch(piece) or piece in tokenizer.unreadable for piece in pieces)
        if tokenizer.unknown_id in ids or has_unreadable_piece:
            return False
        return tokenizer.decode_source(ids).strip() == word

    def _tokens(self, word: str) -> list[int]:
        return self._tokenizer.encode(word)[self._tokenizer.prefix_length : -1]


def without_stray_missing_letters(output: str) -> str:
    """Return the output without `MISSING_LETTER`, except within ordinary words, which are replaced later.

    A word with digits or capitals within is not replaced, because it may be a number or an acronym of the source.
    """
    if MISSING_LETTER not in output:
        return output

    def unless_ordinary(word: regex.Match[str]) -> str:
        letters = word[0].replace(MISSING_LETTER, "")
        is_ordinary = letters.isalpha() and letters[1:] == letters[1:].lower()
        return word[0] if is_ordinary else word[0].replace(MISSING_LETTER, " ")

    return " ".join(BROKEN_WORD.sub(unless_ordinary, output).split())


def _characters_of(pieces: list[str]) -> frozenset[str]:
    """Return the characters that are a piece by themselves."""
    spellings = (piece.lstrip("▁") for piece in pieces)
    return frozenset(spelling for spelling in spellings if len(spelling) == 1)
