"""Putting exact matches into a text: for a whole text, a passage or a sentence, and without breaking its markup."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from lxml import etree

from tolmach.ml.data.files.xml import safe_xml_options
from tolmach.ml.translation.options import TextFormat
from tolmach.ml.translation.passages import (
    Fragment,
    InlineCode,
    Passage,
    PassageItem,
    Range,
    TextRun,
    spell,
)
from tolmach.ml.translation.preparation import PreparedPassage

_TAG_START = re.compile(r"<[/!?]?[\w:.-]*+(?<!<)")
_ATTRIBUTE_NAME = re.compile(r"""[\s"'/]([\w:.-]{1,60}+)\s{0,4}=""")
_TAG = re.compile(r"<[^<>]*+>?")
_ESCAPES = {
    "html": re.compile(r"(&#?\w{1,32};)"),
    "xml": re.compile(r"(&(?:amp|lt|gt|quot|apos|#[1-9][0-9]{1,4}|#x[0-9a-fA-F]{2,4});)"),
    "markdown": re.compile(r"(&#?\w{1,32};|\\[!-/:-@\[-`{-~])"),
}
_BLOCK_SYNTAX = re.compile(r"^(?:[#>=]|[-+*] |\d+[.)] |```|~~~)|[|\r\n]")  # of Markdown, which would end the block
_NUMBERED_ARGUMENT = re.compile(r"%\d{1,2}\$")


def keeps_markup(source: str, target: str, text_format: TextFormat) -> bool:
    """Return whether a stored target can be written as it is in this format: it has the source's tags, and no others.

    An entry does not say what format it is in, so a plain `a < b` must not pass for markup, nor bring in a script.
    """
    if text_format == "text":
        return True
    if _tag_counts(source) != _tag_counts(target):
        return False
    return text_format != "xml" or _is_well_formed(target) or not _is_well_formed(source)


def _tag_counts(text: str) -> Counter[str]:
    """Count a text's tags and attributes by their names."""
    attributes = (name for tag in _TAG.findall(text) if _TAG_START.match(tag) for name in _ATTRIBUTE_NAME.findall(tag))
    return Counter(name.lower() for name in (*_TAG_START.findall(text), *attributes))


def _is_well_formed(text: str) -> bool:
    try:
        etree.fromstring(f"<root>{text}</root>".encode(), etree.XMLParser(recover=False, **safe_xml_options()))
    except etree.XMLSyntaxError as error:
        return "Namespace prefix" in str(error)  # which the rest of the text may declare
    return True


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

    def spellings(self) -> list[str]:
        """Return the sources that an entry for it may have: as it is written, and then without its escapes."""
        as_written = spell(self.items)
        if self.has_markup or self.prepared.accelerator or self.prepared.escapes:
            return [as_written]
        return list(dict.fromkeys([as_written, self.prepared.passage.text[slice(*self.range)]]))

    def written(self, target: str, text_format: TextFormat) -> str | None:
        """Return a stored target as it must be written in this place, or None if it cannot stand here."""
        source, passage = spell(self.items), self.prepared.passage
        if _NUMBERED_ARGUMENT.search(target) and not _NUMBERED_ARGUMENT.search(source):
            return None  # the whole message may number its arguments otherwise
        for character, escape in self.prepared.escapes.items():
            if character not in source:
                target = target.replace(character, escape)
        if self.has_markup or not passage.escape:
            return target if keeps_markup(source, target, text_format) else None
        if text_format == "markdown" and keeps_markup(source, target, text_format) and not _BLOCK_SYNTAX.search(target):
            return target
        # The entry may be plain text or have this format's escapes, so those stay, and all else is escaped.
        pieces = _ESCAPES[text_format].split(target) if text_format in _ESCAPES else [target]
        fragments = [Fragment("code" if n % 2 else "translation", piece) for n, piece in enumerate(pieces) if piece]
        return "".join(fragment.text for fragment in passage.escape(fragments))


def parts_of(prepared: PreparedPassage) -> list[PassagePart]:
    """Return what a memory may have of a passage: all of it, with its outer tags and without, and then each sentence.

    An ICU message has no parts, because their words depend on their plural forms or their selectors.
    """
    text = prepared.passage.text
    if not prepared.segments or prepared.passage.in_icu_message:
        return []
    whole = len(text) - len(text.lstrip()), len(text.rstrip())
    ranges = [whole, *(segment.range for segment in prepared.segments)]
    passage = prepared.passage.cut_at(position for part in ranges for position in part)
    candidates = [(whole, passage.item_range(*whole, with_outer_tags=True))]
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
