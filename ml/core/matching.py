"""How the sources of a translation memory are compared: literally, by their patterns, and by their words.

A memory stores digests of `literal_key` and `pattern_key`, and an index of `match_words`. A change to any of the three
therefore needs a migration.
"""

import unicodedata
from collections.abc import Sequence

import regex
from rapidfuzz.distance import Levenshtein

# The scripts without spaces between words, for a character class.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
# What a translator carries over unchanged. Each group is named for its kind.
PLACEABLE = regex.compile(
    r"""
      (?P<closing_tag> </ [A-Za-z0-9][\w:.-]{0,60}+ \s{0,4} > )
    | (?P<lone_tag> < [A-Za-z0-9][\w:.-]{0,60}+ (?: \s [^<>]{0,2000}? )? /> )
    | (?P<opening_tag> < [A-Za-z0-9][\w:.-]{0,60}+ (?: \s [^<>=]{0,100}+ = [^<>]{0,2000}+ )? > )
    | (?P<escape> %% )
    | (?P<printf> (?<![0-9]) % (?: [0-9]{1,2}\$ | \( \w{1,60} \) )? [-+\#0']{0,3} [0-9.*]{0,6}
        (?: (?:hh|ll|[hlzjtL])? [diouxXeEfgGcsp@] | <PRI\w{1,12}> ) )
    | (?P<variable> \{\{ [ ]? [\w.]{1,60} [ ]? \}\} | [$%]? \{ [\w.]{0,60} \} )
    | (?P<number> (?<![\p{Latin}\p{Cyrillic}\p{Greek}0-9_]) [0-9]++ (?: [.,:] [0-9]++ )*+
        (?![\p{Latin}\p{Cyrillic}\p{Greek}_]) )
    """,
    regex.VERBOSE,
)
_TAG = regex.compile(r"<(\w[\w:.-]{0,60}+)>|</?\w[\w:.-]{0,60}+(?:\s[^<>=]{0,100}+=[^<>]{0,2000}+|\s{0,4}/?)>")
_CLOSED_NAME = regex.compile(r"</(\w[\w:.-]{0,60}+)")
_WORD = regex.compile(rf"(?V1)%[a-z](?!\w)|[\w--[_{UNSPACED}]]+|\S\p{{M}}*")


def literal_key(source: str) -> str:
    """Return what two sources share if they are the same text, in whichever of Unicode's forms."""
    return unicodedata.normalize("NFC", source)


def pattern_key(source: str) -> str:
    """Return what two sources share if they differ only in their numbers, placeholders, tags and spacing."""
    masked = PLACEABLE.sub(
        lambda placeable: f"\x1f{placeable.lastgroup}\x1f", literal_key(source).strip(), concurrent=False
    )
    return regex.sub(r"[ \t\r\n]+", " ", masked)


def match_words(source: str) -> list[str]:
    """Return a source's words and signs in small letters, without its tags.

    In a script without spaces, each character is a word. A name that nothing closes, such as `<file>`, is no tag.
    """
    text = literal_key(source).lower()
    if "<" in text:
        closed = set(_CLOSED_NAME.findall(text))
        text = _TAG.sub(lambda tag: tag[0] if tag[1] and tag[1] not in closed else " ", text)
    words: list[str] = _WORD.findall(text, concurrent=False)
    return words


def similarity(words: Sequence[str], other_words: Sequence[str]) -> float:
    """Return 1 minus the edit distance between two sources' `match_words`, as a share of the longer."""
    return Levenshtein.normalized_similarity(words, other_words)
