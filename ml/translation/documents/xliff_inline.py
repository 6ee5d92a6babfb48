"""The content of an XLIFF source as a text for the pipeline, and from its translation to the content of a target.

The text is plain, because what XLIFF holds is a message like any other: it may have line breaks that matter, ICU
syntax, and HTML that XLIFF has escaped. Its inline codes become tags of our own, each with a number:

    Click <g id="b">here</g><x id="7"/>    becomes    Click <xliff-pair n='0'>here</xliff-pair><xliff-code n='1'/>
"""

import copy
import re
from collections import Counter
from dataclasses import dataclass
from itertools import takewhile

from tolmach.ml.data.files.xml import Element, inherited
from tolmach.ml.data.formats.xliff.codes import find_pairs, is_break, is_link, name_of
from tolmach.ml.translation.options import TextOptions

OPTIONS = TextOptions(non_splitting_tags=["xliff-pair", "xliff-code"], splitting_tags=["xliff-block", "xliff-break"])
XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"

_LONE_TAG = re.compile(r"<xliff-(?:code|break) n='(?P<lone>\d+)'/>")
_OUR_TAG = re.compile(rf"<xliff-(?:pair|block) n='(?P<pair>\d+)'>|{_LONE_TAG.pattern}|</xliff-\w+>")
_LIKE_OUR_TAG = re.compile(r"</?xliff-|__xliff_")
# An attribute of escaped HTML may hold a code, which must not look like a tag there.
_ESCAPED_TAG = re.compile(rf"<(?!xliff-)\w++\s[^<>=]*+=(?:[^<>]|{_LONE_TAG.pattern})*+>")
_CODE_IN_ATTRIBUTE = re.compile(r"__xliff_(\d+)__")
_WHITE_SPACE = re.compile(r"[ \t\r\n]+")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass
class _Code:
    start: list[Element | str]  # what is copied for it: one element, or a run that is not to be translated
    end: Element | None = None  # of a pair whose halves are two elements
    holds_text: bool = False  # a pair that is one element


class InlineContent:
    """`text` is what the pipeline translates, and `fill` writes its translation into a target."""

    def __init__(self, source: Element) -> None:
        self._codes: list[_Code] = []
        self.text = _ESCAPED_TAG.sub(lambda tag: _LONE_TAG.sub(r"__xliff_\1__", tag[0]), self._flatten(source))

    def is_well_nested(self, translation: str) -> bool:
        """It is, unless our pairs cross those of escaped HTML, so that the pipeline took them for lone tags."""
        depth = 0
        for tag in _OUR_TAG.finditer(translation):
            depth += 1 if tag["pair"] else 0 if tag["lone"] else -1
            if depth < 0:
                return False
        return depth == 0

    def fill(self, target: Element, translation: str, needs_unique_ids: bool) -> None:
        """Replace the target's content. A code comes several times if it has gone into the branches of a message."""
        translation = _CODE_IN_ATTRIBUTE.sub(r"<xliff-code n='\1'/>", translation)
        target.text, target[:] = None, []
        parent, position, uses = target, 0, Counter[int]()
        open_pairs: list[tuple[Element, list[Element]]] = []  # each with its parent, and what ends it
        for tag in _OUR_TAG.finditer(translation):
            _append(parent, without_controls(translation[position : tag.start()]))
            position = tag.end()
            if not (tag["pair"] or tag["lone"]):
                parent, ends = open_pairs.pop()
                parent.extend(ends)
                continue
            number = int(tag["pair"] or tag["lone"])
            code, repetition = self._codes[number], uses[number] * needs_unique_ids
            uses[number] += 1
            for node in code.start:
                _append(parent, node if isinstance(node, str) else _copy(node, repetition))
            if tag["pair"]:
                open_pairs.append((parent, [] if code.end is None else [_copy(code.end, repetition)]))
            if code.holds_text:
                parent = parent[-1]
                parent.text, parent[:] = None, []
        _append(parent, without_controls(translation[position:]))

    def _flatten(self, parent: Element) -> str:
        keeps_space = inherited(parent, XML_SPACE) == "preserve"
        ends = find_pairs(parent)
        is_menu = _has_only_links(parent, ends)
        parts, closing_tags = [self._flat_text(parent.text, keeps_space)], dict[Element, str]()
        child = next(iter(parent), None)
        while child is not None:
            name = "xliff-block" if is_menu or is_break(child) else "xliff-pair"
            if child in closing_tags:
                parts.append(closing_tags[child])
            elif child in ends and child.get("translate") == "no":
                parts.append(f"<xliff-code n='{self._add(_Code(_run(child, ends[child])))}'/>")
                child = ends[child]
            elif child in ends:
                parts.append(f"<{name} n='{self._add(_Code([child], ends[child]))}'>")
                closing_tags[ends[child]] = f"</{name}>"
            elif _holds_text(child):
                number = self._add(_Code([child], holds_text=True))
                parts.append(f"<{name} n='{number}'>{self._flatten(child)}</{name}>")
            else:
                parts.append(f"<xliff-{'break' if is_break(child) else 'code'} n='{self._add(_Code([child]))}'/>")
            parts.append(self._flat_text(child.tail, keeps_space))
            child = child.getnext()
        return "".join(parts)

    def _flat_text(self, text: str | None, keeps_space: bool) -> str:
        text = (text or "") if keeps_space else _WHITE_SPACE.sub(_without_layout, text or "")
        return _LIKE_OUR_TAG.sub(lambda match: f"<xliff-code n='{self._add(_Code([match[0]]))}'/>", text)

    def _add(self, code: _Code) -> int:
        self._codes.append(code)
        return len(self._codes) - 1


def text_of(element: Element) -> str:
    """Return the text of a source or a target without its codes."""
    inner = ((text_of(child) if _holds_text(child) else "") + (child.tail or "") for child in element)
    return (element.text or "") + "".join(inner)


def without_tags(flat_text: str) -> str:
    """Return a part of a flattened text as a person should read it."""
    return _CODE_IN_ATTRIBUTE.sub("", _OUR_TAG.sub("", flat_text))


def without_controls(text: str) -> str:
    return _NOT_IN_XML.sub("", text)


def _holds_text(element: Element) -> bool:
    """Other inline elements are empty, or hold the original document's own markup."""
    if name_of(element) not in {"g", "pc", "mrk"} or not (element.text or len(element)):
        return False
    return element.get("translate") != "no" and element.get("mtype") not in {"protected", "x-sdl-deleted"}


def _run(start: Element, end: Element) -> list[Element | str]:
    """Return two siblings, with the elements and the text between them."""
    between = takewhile(lambda sibling: sibling is not end, start.itersiblings())
    return [*(node for element in (start, *between) for node in (element, element.tail or "")), end]


def _has_only_links(parent: Element, ends: dict[Element, Element]) -> bool:
    """Return whether it is links side by side, as in a menu, each of which is a label of its own."""
    if any(map(str.isalpha, parent.text or "")) or not len(parent):
        return False
    end = None
    for child in parent:
        if end is None and not is_link(child):
            return False
        if end is None:
            end = ends.get(child, child)
        if child is end:
            end = None
            if any(map(str.isalpha, child.tail or "")):
                return False
    return True


def _without_layout(space: re.Match[str]) -> str:
    """A single line break before an indent only lays the file out."""
    return " " if space[0].count("\n") == 1 and ("\n\t" in space[0] or "\n  " in space[0]) else space[0]


def _copy(code: Element, repetition: int) -> Element:
    duplicate = copy.deepcopy(code)
    duplicate.tail = None
    for attribute in ("id", "startRef") if repetition and name_of(code) else ():
        if code.get(attribute):
            duplicate.set(attribute, f"{code.get(attribute)}-copy{repetition}")
    return duplicate


def _append(parent: Element, node: Element | str) -> None:
    last = next(reversed(parent), None)
    if not isinstance(node, str):
        parent.append(node)
    elif node and last is not None:
        last.tail = (last.tail or "") + node
    elif node:
        parent.text = (parent.text or "") + node
