"""Putting exact matches into a text: for a whole text, a passage or a sentence, and without breaking its markup."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import regex

from tolmach.ml.translation.markup.markdown.escaper import MarkdownEscaper
from tolmach.ml.translation.memory.stored_markup import is_well_formed, keeps_tags
from tolmach.ml.translation.options import TextFormat
from tolmach.ml.translation.passages import (
    ClosingTag,
    Fragment,
    InlineCode,
    Passage,
    PassageItem,
    Range,
    TextRun,
    source_place,
    spell,
)
from tolmach.ml.translation.preparation import PreparedPassage
from tolmach.ml.translation.protection.format_strings import argument_patterns, count_unnumbered

_REFERENCE = re.compile(r"(&#?\w{1,32};)")
_NUMBERED_ARGUMENT = re.compile(r"%\d{1,2}\$")
_INLINE_CODE = re.compile(r"<[gx] id=|</g>")  # as a memory spells those of TMX and XLIFF
_BLANK_LINES = re.compile(r"\n\s*\n")
_LINE_END = re.compile(r"[\r\n]+")
_PAIRED_IN_TEXT = re.compile(r"\*\*|\]\(")


@dataclass(frozen=True)
class PassagePart:
    """A passage or one of its sentences, with the items that spell it. All tags among those have their partners."""

    prepared: PreparedPassage
    passage: Passage  # the prepared one, cut at the ends of its sentences
    range: Range  # of its text
    item_range: Range

    @property
    def items(self) -> list[PassageItem]:
        """The items that spell it."""
        return self.passage.items[slice(*self.item_range)]

    @property
    def has_markup(self) -> bool:
        """Whether it has any tag or code."""
        return not all(isinstance(item, TextRun) for item in self.items)

    def spellings(self, text: str) -> list[str]:
        """Return the sources that an entry for this part of `text` may have: as it is written, then without escapes."""
        as_written = spell(self.items)
        if self.has_markup:  # whose tags have the target's `lang` by now
            return list(dict.fromkeys([text[slice(*source_place(self.items))], as_written]))
        if self.prepared.accelerator or self.prepared.escapes:
            return [as_written]
        return list(dict.fromkeys([as_written, self.prepared.passage.text[slice(*self.range)]]))

    def written(self, target: str, text_format: TextFormat) -> str | None:
        """Return a stored target as it must be written in this place, or None if it cannot stand here."""
        source, escape = spell(self.items), self.prepared.passage.escape
        if _INLINE_CODE.search(target) and not _INLINE_CODE.search(source):
            return None
        message = self._as_part_of_message(source, target.strip())
        if message is None:
            return None
        if text_format == "text":  # which has no escapes, so a target must not end a link or emphasis around it
            return message if not escape or _count_pairs(message) == _count_pairs(source) else None
        if isinstance(escape, MarkdownEscaper):
            return self._as_markdown(source, message, escape)
        if text_format == "markdown":
            if isinstance(escape, partial):
                return None  # the description of `![image]` is also its label
            # It is HTML, which a new line or a bar could end.
            message = _BLANK_LINES.sub("\n", message) if "\n" in source else _LINE_END.sub(" ", message)
            if self.has_markup and message.count("|") > source.count("|"):
                return None
        if self.has_markup or not escape:
            return message if keeps_tags(source, message, is_xml=text_format == "xml") else None
        # The entry may be plain text or have this format's escapes, so those stay, and all else is escaped.
        fragments = [
            Fragment("code" if n % 2 and (text_format != "xml" or is_well_formed(piece)) else "translation", piece)
            for n, piece in enumerate(_REFERENCE.split(message))
            if piece
        ]
        return "".join(fragment.text for fragment in escape(fragments))

    def _as_part_of_message(self, source: str, target: str) -> str | None:
        """Return the target with its message's escapes, or None unless it takes just the source's arguments."""
        syntax, escapes = self.prepared.syntax, self.prepared.escapes
        if _NUMBERED_ARGUMENT.search(target) and not _NUMBERED_ARGUMENT.search(source):
            return None  # the whole message may number its arguments otherwise
        if not (syntax.formats or escapes):
            return target
        argument = regex.compile("|".join(argument_patterns(syntax.formats)))
        expected = [found for found in argument.findall(source) if found != "%%"]
        for character, escape in escapes.items():
            kept = sorted({*expected, escape} - {""}, key=len, reverse=True)
            stray = re.compile("|".join([*map(re.escape, kept), f"({re.escape(character)})"]))
            if not any(stray.findall(source)):
                target = stray.sub(partial(_escaped_if_stray, escape), target)
        if "%" not in escapes and not syntax.formats:
            return target
        found = [found for found in argument.findall(target) if found != "%%"]
        in_order = [[each for each in arguments if count_unnumbered(each, syntax)] for arguments in (expected, found)]
        has_same_braces = all(source.count(brace) == target.count(brace) for brace in "{}")
        return (
            target if Counter(found) == Counter(expected) and in_order[0] == in_order[1] and has_same_braces else None
        )

    def _as_markdown(self, source: str, target: str, escaper: MarkdownEscaper) -> str | None:
        """Return the target as it is if Markdown reads it as it reads the source, or else as text if that is one."""
        following = self.passage.items[self.item_range[1] : self.item_range[1] + 3]
        if any(isinstance(item, ClosingTag) and item.start in escaper.labels for item in following):
            return None  # the text of `[link]` is also its label
        is_alone = self.item_range == (0, len(self.passage.items))
        if keeps_tags(source, target) and escaper.reads_alike(source, target, is_alone):
            return target
        return None if self.has_markup else escaper.as_text(target, is_alone)


def _escaped_if_stray(escape: str, found: re.Match[str]) -> str:
    return escape if found[1] else found[0]


def _count_pairs(text: str) -> tuple[Counter[str], int]:
    """Count what may begin or end a link or emphasis in plain text."""
    return Counter(_PAIRED_IN_TEXT.findall(text)), text.count("[") - text.count("]")


def parts_of(prepared: PreparedPassage) -> list[PassagePart]:
    """Return what a memory may have of a passage: all of it, with its outer markup and without, and then each sentence.

    An ICU message has no parts, because their words depend on their plural forms or their selectors.
    """
    text = prepared.passage.text
    if not prepared.segments or prepared.passage.in_icu_message:
        return []
    whole = len(text) - len(text.lstrip()), len(text.rstrip())
    ranges = [whole, *(segment.range for segment in prepared.segments)]
    passage = prepared.passage.cut_at(position for part in ranges for position in part)
    candidates: list[tuple[Range, Range | None]] = [
        passage.written_range(),
        (whole, passage.item_range(*whole, with_outer_tags=True)),
    ]
    candidates += [(part, passage.item_range(*part)) for part in ranges]
    return [PassagePart(prepared, passage, part, items) for part, items in dict.fromkeys(candidates) if items]


def with_stored_parts(stored: Sequence[tuple[PassagePart, str]]) -> Passage:
    """Return the parts' passage, in which a copy of each part is now its stored translation.

    The parts are in order, and do not overlap.
    """
    passage = stored[0][0].passage
    items: list[PassageItem] = []
    num_done = 0
    for part, translation in stored:
        start, end = passage.source_range(*part.range)
        # The code reads as one character, and a run that is spelt as nothing keeps all later positions as they were.
        rest = passage.text[part.range[0] + 1 : part.range[1]]
        items += passage.items[num_done : part.item_range[0]]
        items += [InlineCode([translation], start, end, is_word=True), TextRun(rest, "", end)]
        num_done = part.item_range[1]
    return passage.with_items([*items, *passage.items[num_done:]])
