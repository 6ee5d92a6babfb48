"""The content of an XLIFF source as a text for the pipeline, and from its translation to the content of a target.

The text is plain, because what XLIFF holds is a message like any other: it may have line breaks that matter, ICU
syntax, and HTML that XLIFF has escaped. Its inline codes become tags of our own, each with a number:

    Click <g id="b">here</g><x id="7"/>    becomes    Click <xliff-pair n='0'>here</xliff-pair><xliff-code n='1'/>

Those names occur in no real text. Reviewers and memories get shorter ones: `Click <g id="1">here</g><x id="2"/>`.
"""

import copy
import re
from collections import Counter
from dataclasses import dataclass
from itertools import takewhile

from tolmach.ml.core.errors import InputError
from tolmach.ml.data.files.xml import XML_SPACE, Element, inherited, local_name
from tolmach.ml.data.formats.xliff.codes import find_pairs, holds_text, is_break, is_link
from tolmach.ml.translation.options import TextOptions

OPTIONS = TextOptions(non_splitting_tags=["xliff-pair", "xliff-code"], splitting_tags=["xliff-block", "xliff-break"])

_LONE_TAG = re.compile(r"<xliff-(?:code|break) n='(?P<lone>\d+)'/>")
_OUR_TAG = re.compile(rf"<xliff-(?:pair|block) n='(?P<pair>\d+)'>|{_LONE_TAG.pattern}|</xliff-\w+>")
_LIKE_OUR_TAG = re.compile(r"</?xliff-|__xliff_")
# An attribute of escaped HTML may hold a code, which must not look like a tag there.
_ESCAPED_TAG = re.compile(rf"<(?!xliff-)\w++\s[^<>=]*+=(?:[^<>]|{_LONE_TAG.pattern})*+>")
_CODE_IN_ATTRIBUTE = re.compile(r"__xliff_(\d+)__")
_SHOWN_TAG = re.compile(r"""<(?P<name>[gx]) id=["']?(?P<id>[0-9]{1,9})["']? ?(?P<empty>/?)>|</g>""")
_LIKE_SHOWN_TAG = re.compile(r"<[gx] id=|</g>")
_WHITE_SPACE = re.compile(r"[ \t\r\n]+")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass
class _InlineCode:
    """What one of our tags stands for in the source, and is replaced by in the target."""

    start: list[Element | str]  # what is copied for it: one element, or a run that is not to be translated
    end: Element | None = None  # of a pair whose halves are two elements
    holds_text: bool = False  # a pair that is one element


class InlineContent:
    """The content of one source. `text` is what the pipeline translates, and `fill` writes that into a target."""

    def __init__(self, source: Element) -> None:
        self._codes: list[_InlineCode] = []
        flat_text = self._flatten(source)
        self.text = _ESCAPED_TAG.sub(lambda tag: _LONE_TAG.sub(r"__xliff_\1__", tag[0]), flat_text)

    def fill(self, target: Element, translation: str, needs_unique_ids: bool) -> None:
        """Replace the target's content by a translation of `text`, with a copy of the source's code for each tag.

        A code comes several times if it has gone into the branches of a message. With `needs_unique_ids`, each further
        copy gets an id of its own.
        """
        translation = _CODE_IN_ATTRIBUTE.sub(r"<xliff-code n='\1'/>", translation)
        _empty(target)
        parent = target
        position = 0
        uses = Counter[int]()
        open_pairs: list[tuple[Element, list[Element]]] = []  # each with its parent, and what ends it
        for tag in _OUR_TAG.finditer(translation):
            _append(parent, without_controls(translation[position : tag.start()]))
            position = tag.end()
            if not (tag["pair"] or tag["lone"]):
                parent, ends = open_pairs.pop()
                parent.extend(ends)
                continue
            number = int(tag["pair"] or tag["lone"])
            code = self._codes[number]
            repetition = uses[number] if needs_unique_ids else 0
            uses[number] += 1
            for node in code.start:
                _append(parent, node if isinstance(node, str) else _copy(node, repetition))
            if tag["pair"]:
                open_pairs.append((parent, [] if code.end is None else [_copy(code.end, repetition)]))
            if code.holds_text:
                parent = parent[-1]
                _empty(parent)
        _append(parent, without_controls(translation[position:]))

    def _flatten(self, parent: Element) -> str:
        """Return an element's content as text with our tags, and remember the code that each tag stands for."""
        keeps_space = inherited(parent, XML_SPACE) == "preserve"
        ends = find_pairs(parent)
        is_menu = _has_only_links(parent, ends)
        parts = [self._flat_text(parent.text, keeps_space)]
        closing_tags: dict[Element, str] = {}
        child = next(iter(parent), None)
        while child is not None:
            name = "xliff-block" if is_menu or is_break(child) else "xliff-pair"
            if child in closing_tags:
                parts.append(closing_tags[child])
            elif child in ends and child.get("translate") == "no":
                number = self._add(_InlineCode(_nodes_between(child, ends[child])))
                parts.append(f"<xliff-code n='{number}'/>")
                child = ends[child]
            elif child in ends:
                number = self._add(_InlineCode([child], ends[child]))
                parts.append(f"<{name} n='{number}'>")
                closing_tags[ends[child]] = f"</{name}>"
            elif holds_text(child):
                number = self._add(_InlineCode([child], holds_text=True))
                parts.append(f"<{name} n='{number}'>{self._flatten(child)}</{name}>")
            else:
                number = self._add(_InlineCode([child]))
                lone_name = "xliff-break" if is_break(child) else "xliff-code"
                parts.append(f"<{lone_name} n='{number}'/>")
            parts.append(self._flat_text(child.tail, keeps_space))
            child = child.getnext()
        return "".join(parts)

    def _flat_text(self, text: str | None, keeps_space: bool) -> str:
        """Return a text without the file's layout. What looks like the start of our tags becomes a code itself."""
        text = text or ""
        if not keeps_space:
            text = _WHITE_SPACE.sub(_without_layout, text)
        return _LIKE_OUR_TAG.sub(lambda match: f"<xliff-code n='{self._add(_InlineCode([match[0]]))}'/>", text)

    def _add(self, code: _InlineCode) -> int:
        """Remember a code, and return the number for its tag."""
        self._codes.append(code)
        return len(self._codes) - 1


class TagSpelling:
    """Turns the tags of one flattened source, and of its translations, into those that people see, and back.

    A text without codes stays as it is, and so does one whose own words look like the shorter tags.
    """

    def __init__(self, flat_source: str) -> None:
        self._flat_source = flat_source
        self._tags = {int(tag["pair"] or tag["lone"]): tag[0] for tag in _opening_and_lone_tags(flat_source)}
        self._is_shortened = bool(self._tags) and not _LIKE_SHOWN_TAG.search(flat_source)
        self.source = self.shown(flat_source)

    def shown(self, flat_text: str) -> str:
        """Return a flattened text with the tags that people see."""
        return _OUR_TAG.sub(_shown_tag, flat_text) if self._is_shortened else flat_text

    def flat(self, shown_text: str) -> str:
        """Return a translation with our own tags. Raise `InputError` for a code that the source does not have."""
        if not self._is_shortened:
            return shown_text
        closing_tags: list[str] = []

        def our_tag(shown: re.Match[str]) -> str:
            if not shown["id"]:
                if not closing_tags:
                    raise InputError("The translation has a </g> that closes nothing. Put it after its <g>.")
                return closing_tags.pop()
            tag = self._tags.get(int(shown["id"]) - 1, "")
            is_lone = tag.endswith("/>")
            if not tag or (shown["name"], shown["empty"]) != (("x", "/") if is_lone else ("g", "")):
                raise InputError(f"The translation has {shown[0]}, which its source has not. Remove it.")
            if not is_lone:
                closing_tags.append(f"</{tag[1:].partition(' ')[0]}>")
            return tag

        flat_text = _SHOWN_TAG.sub(our_tag, shown_text)
        if closing_tags:
            raise InputError("The translation has a <g> that is never closed. Add its </g>.")
        if broken := _LIKE_SHOWN_TAG.search(flat_text):
            raise InputError(f"The translation has a broken tag at {broken[0]}. Copy it from the source.")
        return flat_text


def inline_codes(flat_text: str) -> list[str]:
    """Return every code of a flattened text as it is spelt there, with anything that only looks like one."""
    codes = [tag[0] for tag in _opening_and_lone_tags(flat_text)]
    codes += [code[0] for code in _CODE_IN_ATTRIBUTE.finditer(flat_text)]
    return codes + _LIKE_OUR_TAG.findall(without_tags(flat_text))


def has_shown_tags(text: str) -> bool:
    """Return whether a text has anything like the tags that people see."""
    return bool(_LIKE_SHOWN_TAG.search(text))


def is_well_nested(translation: str) -> bool:
    """Return whether each of our pairs in a translation opens before it closes.

    The pipeline's do, unless they cross the pairs of escaped HTML, so that it took them for lone tags.
    """
    depth = 0
    for tag in _OUR_TAG.finditer(translation):
        if tag["pair"]:
            depth += 1
        elif not tag["lone"]:
            depth -= 1
        if depth < 0:
            return False
    return depth == 0


def _opening_and_lone_tags(flat_text: str) -> list[re.Match[str]]:
    return [tag for tag in _OUR_TAG.finditer(flat_text) if tag["pair"] or tag["lone"]]


def _shown_tag(tag: re.Match[str]) -> str:
    if tag["pair"]:
        return f'<g id="{int(tag["pair"]) + 1}">'
    return f'<x id="{int(tag["lone"]) + 1}"/>' if tag["lone"] else "</g>"


def without_tags(flat_text: str) -> str:
    """Return a part of a flattened text as a person should read it."""
    return _CODE_IN_ATTRIBUTE.sub("", _OUR_TAG.sub("", flat_text))


def without_controls(text: str) -> str:
    """Return the text without the control characters that XML cannot hold."""
    return _NOT_IN_XML.sub("", text)


def _nodes_between(start: Element, end: Element) -> list[Element | str]:
    """Return two siblings, with the elements and the text between them."""
    nodes: list[Element | str] = [start, start.tail or ""]
    for element in takewhile(lambda sibling: sibling is not end, start.itersiblings()):
        nodes += [element, element.tail or ""]
    return [*nodes, end]


def _has_only_links(parent: Element, ends: dict[Element, Element]) -> bool:
    """Return whether an element's content is links side by side, as in a menu, where each is a label of its own."""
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
    """Return one space for a single line break before an indent, which only lays the file out. Other space stays."""
    is_indent = space[0].count("\n") == 1 and ("\n\t" in space[0] or "\n  " in space[0])
    return " " if is_indent else space[0]


def _copy(code: Element, repetition: int) -> Element:
    """Return a copy of a code without the text after it. From the first repetition on, its ids get a suffix."""
    duplicate = copy.deepcopy(code)
    duplicate.tail = None
    if repetition and local_name(code):  # a comment has no attributes
        for attribute in ("id", "startRef"):
            if value := code.get(attribute):
                duplicate.set(attribute, f"{value}-copy{repetition}")
    return duplicate


def _empty(element: Element) -> None:
    element.text = None
    element[:] = []


def _append(parent: Element, node: Element | str) -> None:
    """Add an element or a text at the end of the parent's content."""
    last = next(reversed(parent), None)
    if not isinstance(node, str):
        parent.append(node)
    elif node and last is not None:
        last.tail = (last.tail or "") + node
    elif node:
        parent.text = (parent.text or "") + node
