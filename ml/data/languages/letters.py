"""Capitals and small letters as each language has them. A `language` is a primary tag, such as `tr`."""

import unicodedata

import regex

_HAS_DOTLESS_I = frozenset(["az", "crh", "tr"])
# Python counts Georgian as small letters, but its sentences have no capitals. The `º` of `1º` is no script.
_CASELESS_LETTER = regex.compile(r"(?V1)[[\p{Lo}\p{Georgian}]--[ªº]]")
_GREEK_LETTER = regex.compile(r"\p{Greek}")
_GREEK_ACCENT = regex.compile(r"(?<=\p{Greek}\p{M}{0,3})[\u0300\u0301\u0313\u0314\u0342]")
_GREEK_HIATUS = regex.compile(r"(?<=[αεουη]\u0301)([ιυ])(?!\p{M})")  # two vowels that only the accent keeps apart


def lower(text: str, language: str) -> str:
    """Return the text in small letters, in which the Turkish `I` has no dot."""
    if language in _HAS_DOTLESS_I:
        text = text.replace("I", "ı")
    return text.replace("İ", "i").lower()


def upper(text: str, language: str) -> str:
    """Return the text in capitals, in which `ß` is `SS` and Greek has no accents."""
    if language in _HAS_DOTLESS_I:
        text = text.replace("i", "İ")
    if text.isascii() or not _GREEK_LETTER.search(text) or text == "ή":  # the word for "or" keeps its accent
        return text.upper()
    decomposed = _GREEK_HIATUS.sub("\\1\u0308", unicodedata.normalize("NFD", text))
    return unicodedata.normalize("NFC", _GREEK_ACCENT.sub("", decomposed).upper())


def capitalize(word: str, language: str) -> str:
    """Return the word with a capital first letter, and the rest as it is."""
    if language in _HAS_DOTLESS_I and word.startswith("i"):
        return "İ" + word[1:]
    if language == "nl" and word.startswith("ij"):
        return "IJ" + word[2:]
    return word[:1].title() + word[1:]


def is_upper(word: str) -> bool:
    """Return whether a word is in capitals. Many writers leave `ß` among those, as in `STRAßE`."""
    return word.replace("ß", "").isupper()


def is_capitalized(word: str) -> bool:
    """Return whether a word's first letter is its only capital, and is not all of it."""
    return word[0].isupper() and word[1:].islower()


def has_caseless_letters(text: str) -> bool:
    """Return whether a text has letters of a script without capitals, such as Chinese or Arabic."""
    return not text.isascii() and _CASELESS_LETTER.search(text) is not None
