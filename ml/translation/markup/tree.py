"""The tree of elements that the filters for HTML, XML and plain text all build.

Unlike a parser's tree, it keeps every tag as the source spelt it, so its nodes add up to the source. `scope` and
`structure` then mark what is translated and where sentences end, and `skeleton` turns it into passages.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from tolmach.ml.core.errors import InputError
from tolmach.ml.translation.markup.attributes import Attribute
from tolmach.ml.translation.passages import OBJECT_CHAR, FragmentEscaper, InlineCode, PassageItem, TextRun

MAX_NESTING = 256  # as in libxml2; the tree is walked by recursion
_EDGE = 30  # characters kept of each end of an element's text
_WHITE_SPACE = re.compile(r"\s+")


@dataclass(frozen=True)
class MarkupDialect:
    """What a format's element names mean, and how its text is escaped."""

    escaper_for: Callable[[Sequence[PassageItem]], FragmentEscaper | None]
    blocks: frozenset[str] = frozenset()
    """Elements that end a sentence."""
    untranslated: frozenset[str] = frozenset()
    """Elements that are left alone, unless they say `translate="yes"`."""
    links: frozenset[str] = frozenset()
    """Elements that are separate labels where they stand side by side, and not in a sentence."""
    is_xml: bool = False
    """Whether it is XML, where case counts in names, no attribute is translated, and elements among no text
    are structure."""


@dataclass(slots=True, eq=False)
class TextNode:
    """The text between two tags."""

    raw: str
    items: Sequence[TextRun | InlineCode]
    is_block: bool = False  # a separator between labels
    text: str = field(init=False)

    def __post_init__(self) -> None:
        self.text = "".join(item.text if isinstance(item, TextRun) else OBJECT_CHAR for item in self.items)

    def split(self, position: int) -> tuple["TextNode", "TextNode"]:
        """Return the two parts on either side of a position in `text`. No escape is cut."""
        before, after = list[TextRun | InlineCode](), list[TextRun | InlineCode]()
        for item in self.items:
            length = len(item.text) if isinstance(item, TextRun) else 1
            if isinstance(item, TextRun) and item.text == item.raw and 0 < position < length:
                head, tail = item.text[:position], item.text[position:]
                before.append(TextRun(head, head, item.start))
                after.append(TextRun(tail, tail, item.start + position))
            else:
                (before if position > 0 else after).append(item)
            position -= length
        cut = after[0].start - self.items[0].start if after else len(self.raw)
        return TextNode(self.raw[:cut], before), TextNode(self.raw[cut:], after)


@dataclass(slots=True, eq=False)
class MarkupElement:
    """A pair of tags with what lies between them, or a lone tag. A comment is a lone tag without a name."""

    name: str
    dialect: MarkupDialect
    start: int  # in the source
    start_tag: str
    end_tag: str = ""
    attributes: dict[str, Attribute] = field(default_factory=dict)
    children: list["MarkupNode"] = field(default_factory=list)
    is_word: bool | None = None  # as `InlineCode.is_word`, should it become a code
    is_block: bool = False  # it ends the sentences before it, within it and after it
    end_tag_start: int = 0
    text: str = ""  # all that it holds, or only the two ends if that is long

    # Set by `scope`.
    is_translated: bool = True
    holds_translated: bool = False  # some descendant is translated, even if this element is not
    keeps_lines: bool = False
    shares_name: bool = False  # with another control of a form, so that only its value tells which was used
    new_attributes: dict[str, str] = field(default_factory=dict)

    # Set by `structure`.
    is_link: bool = False
    is_subflow: bool = False  # one word of its sentence, with passages of its own

    def __post_init__(self) -> None:
        self.end_tag_start = self.start + len(self.start_tag)

    @property
    def end(self) -> int:
        """Where the element ends in the source."""
        return self.end_tag_start + len(self.end_tag)

    def value_of(self, name: str) -> str:
        """Return an attribute's value in small letters, or an empty string."""
        return self.attributes[name].value.strip().lower() if name in self.attributes else ""


MarkupNode = TextNode | MarkupElement


class TreeBuilder:
    """Builds a tree from nodes and end tags, which it takes in the order of the source."""

    def __init__(self, root: MarkupElement, depth: int = 0) -> None:
        """Begin inside `root`. `depth` is that of the root, if it lies in another tree."""
        self._open_elements = [root]
        self._open_names = Counter[str]()
        self._max_open = MAX_NESTING - depth

    @property
    def current(self) -> MarkupElement:
        """The innermost element that is still open."""
        return self._open_elements[-1]

    @property
    def depth(self) -> int:
        """How many elements are open, the root among them."""
        return len(self._open_elements)

    def is_open(self, name: str) -> bool:
        """Return whether an element of this name is open."""
        return self._open_names[name] > 0

    def add(self, node: MarkupNode) -> None:
        """Add a text, or an element that is complete, to the current element."""
        self.current.children.append(node)

    def open(self, element: MarkupElement) -> None:
        """Add an element, and make it the current one. Raise `InputError` if it lies too deep."""
        if self.depth > self._max_open:
            raise InputError(f"It has elements more than {MAX_NESTING} deep. Close or flatten them.")
        self.add(element)
        self._open_elements.append(element)
        self._open_names[element.name] += 1

    def close(self, name: str, end_tag: str, start: int) -> None:
        """End the innermost open element of this name, and all that are still open within it."""
        while self.current.name != name:
            self.close_current("", start)
        self.close_current(end_tag, start)

    def close_current(self, end_tag: str, start: int) -> None:
        """End the current element with this end tag, which begins at `start` and may be empty."""
        element = self._open_elements.pop()
        self._open_names[element.name] -= 1
        element.end_tag, element.end_tag_start = end_tag, start
        element.is_block |= not end_tag  # only what follows it ends it, so it must not move
        text = _WHITE_SPACE.sub(" ", "".join(child.text for child in element.children))
        element.text = text if len(text) <= 2 * _EDGE else text[:_EDGE] + text[-_EDGE:]

    def finish(self, end: int) -> None:
        """End all open elements and the root, at the position `end` of the source."""
        while self.depth > 1:
            self.close_current("", end)
        self.close_current(self.current.end_tag, end)
