"""The texts of a TMX or XLIFF unit with their inline codes, as a translation memory keeps them.

A pair of codes becomes `<g id="1">` and `</g>`, and a lone one `<x id="2"/>`. They are numbered in the order of the
source, and a code of the target takes the number of the one that it copies. A code of TMX that holds a tag or a
placeholder of the original document is written as that, so that the entry also fits the original text.
"""

import html
import re
from collections import Counter
from collections.abc import Iterator

from tolmach.ml.core.matching import PLACEABLE
from tolmach.ml.data.files.xml import XML_SPACE, Element, inherited, local_name
from tolmach.ml.data.formats.inline_codes import MARKUP_CODES, TRADOS_DELETION
from tolmach.ml.data.formats.xliff.codes import find_pairs, holds_text

CHARACTER_TYPE = "x-character"  # of a TMX `ph` that holds the reference to a character which XML cannot hold

_IDENTIFIERS = ("x", "copyOf", "id", "i")  # the attributes by which a target's code names the source's, the best first
_LAYOUT = re.compile(r"[ \t\r\n]+")
_CHARACTER_REFERENCE = re.compile(r"&#([1-9][0-9]{0,4});")
_ENTITY = re.compile(r"&#?\w+;")
_CODE_POINT = re.compile(r"0*(10|[0-9A-F])?[0-9A-F]{1,4}", re.IGNORECASE)

_CodeKey = tuple[bool, str, int]  # whether it is a pair, what identifies it, and which of those in its text it is


class TaggedText:
    """Writes the source of one unit, and then any of its targets."""

    def __init__(self, source: Element, is_tmx: bool) -> None:
        self._is_tmx = is_tmx
        self._numbers: dict[_CodeKey, int] = {}
        self._is_source = True
        self.source = self._text(source)
        self._is_source = False

    def target(self, element: Element) -> str:
        """Return a target's text. A code that the source lacks is left out, unless the file gives its markup."""
        return self._text(element)

    def _text(self, element: Element) -> str:
        return "".join(self._pieces(element, Counter()))

    def _pieces(self, parent: Element, seen: Counter[tuple[bool, str]]) -> Iterator[str]:
        keeps_space = self._is_tmx or inherited(parent, XML_SPACE) == "preserve"

        def spaced(text: str | None) -> str:
            return text or "" if keeps_space else _LAYOUT.sub(_without_layout, text or "")

        yield spaced(parent.text)
        ends = find_pairs(parent) if len(parent) else {}
        closing_tags: dict[Element, str] = {}
        for child in parent:
            if child in closing_tags:
                yield closing_tags[child]
            elif (character := self._character(child)) is not None:
                yield character
            elif child in ends:
                opening_tag, closing_tags[ends[child]] = self._pair(child, ends[child], seen)
                yield opening_tag
            elif child.get("mtype") == "seg":
                yield from self._pieces(child, seen)
            elif holds_text(child) or local_name(child) == "hi":
                opening_tag, closing_tag = self._pair(child, None, seen)
                yield from (opening_tag, *self._pieces(child, seen), closing_tag)
            elif child.get("mtype") != TRADOS_DELETION:
                yield self._lone_code(child, seen)
            yield spaced(child.tail)

    def _character(self, code: Element) -> str | None:
        """Return the character that a code stands for, if it is one."""
        content = code.text or ""
        if local_name(code) == "cp" and _CODE_POINT.fullmatch(code.get("hex", "")):
            return chr(int(code.get("hex", ""), 16))
        if code.get("type") == CHARACTER_TYPE and (reference := _CHARACTER_REFERENCE.fullmatch(content)):
            return chr(int(reference[1]))
        if self._is_tmx and _ENTITY.fullmatch(content) and html.unescape(content) != content:
            return html.unescape(content)
        return None

    def _pair(self, start: Element, end: Element | None, seen: Counter[tuple[bool, str]]) -> tuple[str, str]:
        """Return the two tags of a pair, whose halves are two codes, or without `end` one element."""
        if end is not None and (self._markup_kind(start), self._markup_kind(end)) == ("opening_tag", "closing_tag"):
            return start.text or "", end.text or ""
        number = self._number(start, True, seen)
        return (f'<g id="{number}">', "</g>") if number else ("", "")

    def _lone_code(self, code: Element, seen: Counter[tuple[bool, str]]) -> str:
        if self._markup_kind(code):
            return code.text or ""
        number = self._number(code, False, seen)
        return f'<x id="{number}"/>' if number else ""

    def _markup_kind(self, code: Element) -> str | None:
        """Return the kind of the tag or the placeholder that a code of TMX holds, or None if it holds anything else."""
        placeable = PLACEABLE.fullmatch(code.text or "") if self._is_tmx and not len(code) else None
        return placeable.lastgroup if placeable else None

    def _number(self, code: Element, is_pair: bool, seen: Counter[tuple[bool, str]]) -> int | None:
        """Return a code's number, or None for one in a target that the source does not have."""
        identifier = next(filter(None, map(code.get, _IDENTIFIERS)), "")
        if not identifier and local_name(code) in MARKUP_CODES:
            identifier = code.text or ""
        seen[is_pair, identifier] += 1
        key = is_pair, identifier, seen[is_pair, identifier]
        if self._is_source:
            self._numbers[key] = len(self._numbers) + 1
        return self._numbers.get(key) or self._numbers.get((is_pair, identifier, 1))


def _without_layout(space: re.Match[str]) -> str:
    """Return one space for a single line break before an indent, as a document does when it looks a source up."""
    is_indent = space[0].count("\n") == 1 and ("\n\t" in space[0] or "\n  " in space[0])
    return " " if is_indent else space[0]
