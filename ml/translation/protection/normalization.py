"""The normal form of a passage: nothing invisible in its words, and no tag taken for a word that is none.

Nothing is lost by this, because whatever is copied from a passage is copied as the source spelt it. Case is put
right sentence by sentence, in `casing`.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

import regex

from tolmach.ml.translation.passages import OBJECT_CHAR, InlineCode, Passage, PassageItem, TextRun
from tolmach.ml.translation.words import needs_space

_SPACES = "\xa0\u1680\u2000-\u200a\u202f\u205f"
# Soft hyphens, zero-width spaces, marks of writing direction and invisible operators.
_INVISIBLE = "\xad\u034f\u061c\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff"
# Joiners are part of the spelling in Persian, in Indic scripts and within emoji, but not after these.
_IDLE_JOINER = r"(?<=^|[\p{Latin}\p{Cyrillic}\p{Greek}\p{P}\s\d])[\u200c\u200d]+"
_UNUSUAL = regex.compile(f"[{_SPACES}{_INVISIBLE}]|{_IDLE_JOINER}")
# An apostrophe between two letters, or a letter by its code beside another.
_ESCAPE_IN_WORD = regex.compile(
    r"(?<=\p{L})(?:\\'|&apos;|&#0?39;|&#x27;)(?=\p{L})"
    r"|(?<!\\)\\u(?P<code>[0-9a-fA-F]{4})(?:(?=\p{L})|(?<=\p{L}.{6}))"
)
_MAY_BE_UNUSUAL = re.compile(f"[{_SPACES}{_INVISIBLE}\u200c\u200d]")  # many times quicker


def normalize(passage: Passage) -> Passage:
    """Return the passage with plain spaces and nothing invisible, and with its tags told apart from its words."""
    if _MAY_BE_UNUSUAL.search(passage.text):
        passage = passage.with_characters(
            {
                position: " " if match[0].isspace() else ""
                for match in _UNUSUAL.finditer(passage.text)
                for position in range(*match.span())
            }
        )
    if passage.codes:
        passage = passage.with_items(_with_lone_tags_decided(passage))
    if passage.boundaries:
        passage = passage.with_items(_with_words_parted(passage))
    return passage


def unescape(passage: Passage, escapes: dict[str, str]) -> tuple[Passage, dict[str, str]]:
    """Return the passage with each escape within its prose read as its character, and the escapes to write back.

    Such escapes are in `It''s` and `A && B`, and where a backslash stands before an apostrophe. `escapes` are those of
    the message's format, by their characters. The text may show further ones.
    """
    text = passage.text
    readings: dict[int, str] = {}
    for character, escape in escapes.items():
        if escape == 2 * character and character != "%":  # `%%` is a protected span
            readings.update((double.start(), "") for double in re.finditer(re.escape(escape), text))
    may_have_escape = "\\" in text or "&" in text  # many times quicker than the pattern
    for match in _ESCAPE_IN_WORD.finditer(text) if may_have_escape else ():
        character = chr(int(match["code"], 16)) if match["code"] else "'"
        if character.isalpha() or character in "'’":
            readings.update(dict.fromkeys(range(*match.span()), "") | {match.end() - 1: character})
            escapes = {character: match[0]} | escapes
    return passage.with_characters(readings), escapes


def _with_lone_tags_decided(passage: Passage) -> Iterator[PassageItem]:
    """Yield the items with `is_word` false for each lone tag that clings to one word, as in `air<x/>, keep`."""
    marks_place = set[int]()
    for run in re.finditer(f"{OBJECT_CHAR}+", passage.text):
        before, after = passage.text[run.start() - 1 : run.start()], passage.text[run.end() : run.end() + 1]
        if before.isalnum() != after.isalnum() or before in {".", "!", "?"}:
            marks_place.update(id(passage.codes.get(position)) for position in range(*run.span()))
    for item in passage.items:
        if isinstance(item, InlineCode) and item.is_word is None and id(item) in marks_place:
            yield replace(item, is_word=False)
        else:
            yield item


def _with_words_parted(passage: Passage) -> Iterator[PassageItem]:
    """Yield the items with a space added where only a tag parts two words.

    A tag before a small letter is taken to be within a word.
    """
    previous, follows_tag = "", False
    for item in passage.items:
        if isinstance(item, TextRun) and item.text:
            first = item.text[0]
            starts_word = first.isalnum() and not first.islower()
            if follows_tag and starts_word and previous.isalnum() and needs_space(previous, first):
                yield TextRun(" ", "", item.start)
            previous, follows_tag = item.text[-1], False
        elif not isinstance(item, TextRun):
            follows_tag = True
            previous = OBJECT_CHAR if isinstance(item, InlineCode) and item.is_word is not False else previous
        yield item
