"""The attributes of a start tag: reading them, which of HTML's hold text for people, and writing the tag anew."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tolmach.ml.translation.markup.escapes import attribute_value_escaper, read_references
from tolmach.ml.translation.passages import Passage, Skeleton, TextRun

# As HTML's tokenizer reads one. What is well-formed XML reads the same.
ATTRIBUTE = r"""
    (?P<attribute> [^\s/>] [^\s/>=]*+ )
    (?: \s*+ = \s*+ (?P<value> "[^"]*+" | '[^']*+' | (?!["']) [^\s>]*+ ) | (?! \s*+ = ) )
"""
_ATTRIBUTE = re.compile(ATTRIBUTE, re.VERBOSE)
_TAG_NAME = re.compile(r"<[^\s/>]*")

_ON_ANY_ELEMENT = """alt title placeholder
    aria-label aria-description aria-placeholder aria-roledescription aria-valuetext""".split()
_BY_ELEMENT = {"optgroup": "label", "option": "label", "table": "summary", "th": "abbr", "track": "label"}
_META_WITH_TEXT = frozenset(
    """description keywords og:title og:description og:image:alt
    twitter:title twitter:description twitter:image:alt""".split()
)
_SHOWN_IN_LINES = frozenset(["title", "placeholder"])


class Attribute(NamedTuple):
    """The value of one attribute of a start tag, with its place in the tag."""

    value: str  # as it is written, without its quotes
    start: int  # of the value, in the tag
    quote: str
    has_value: bool

    @property
    def end(self) -> int:
        """The offset in the tag just after the value."""
        return self.start + len(self.value)


def read_attributes(start_tag: str, is_xml: bool = False) -> dict[str, Attribute]:
    """Return a tag's attributes by name. Of two with one name, the first counts."""
    attributes: dict[str, Attribute] = {}
    tag_name = _TAG_NAME.match(start_tag)
    for match in _ATTRIBUTE.finditer(start_tag, tag_name.end()) if tag_name else ():
        name, value = match["attribute"] if is_xml else match["attribute"].lower(), match["value"]
        if value is None:
            attribute = Attribute("", match.end(), "", has_value=False)
        elif value.startswith(('"', "'")):
            attribute = Attribute(value[1:-1], match.start("value") + 1, value[0], has_value=True)
        else:
            attribute = Attribute(value, match.start("value"), "", has_value=True)
        attributes.setdefault(name, attribute)
    return attributes


def names_with_text(element: str, attributes: Mapping[str, Attribute], shares_name: bool) -> list[str]:
    """Return the names of an HTML element's attributes that people read, and that no program depends on.

    `shares_name` says that a form tells this button from another by its value.
    """
    values = {name: attribute.value.strip().lower() for name, attribute in attributes.items()}
    names = [*_ON_ANY_ELEMENT, _BY_ELEMENT.get(element, "")]
    if element == "meta" and {values.get("name"), values.get("property")} & _META_WITH_TEXT:
        names.append("content")
    if element == "input":
        input_type = values.get("type")
        if input_type in {"button", "reset"} or (input_type == "submit" and not shares_name):
            names.append("value")
    return [name for name in names if values.get(name)]


def write_start_tag(
    tag: str, start: int, attributes: Mapping[str, Attribute], translated: Iterable[str], new_values: Mapping[str, str]
) -> Skeleton:
    """Return a tag's skeleton, with a passage for each `translated` value, and with `new_values` replaced or added."""
    edits: list[tuple[int, int, str | Passage]] = []
    for name in translated:
        attribute = attributes[name]
        items = list(read_references(attribute.value, start + attribute.start))
        if any(isinstance(item, TextRun) for item in items):
            passage = Passage(
                items, attribute_value_escaper(items, attribute.quote), keeps_lines=name in _SHOWN_IN_LINES
            )
            edits.append((attribute.start, attribute.end, passage))
    for name, value in new_values.items():
        if name in attributes:
            attribute = attributes[name]
            edits.append((attribute.start, attribute.end, value if attribute.has_value else f'="{value}"'))
        else:
            end = _end_of_attributes(tag, attributes)
            edits.append((end, end, f' {name}="{value}"'))

    skeleton: Skeleton = []
    position = 0
    for first, last, replacement in sorted(edits, key=lambda edit: edit[:2]):
        skeleton += [tag[position:first], replacement]
        position = last
    return [*skeleton, tag[position:]]


def _end_of_attributes(tag: str, attributes: Mapping[str, Attribute]) -> int:
    """Return the position in a tag at which a further attribute can go."""
    ends = (attribute.end + len(attribute.quote) for attribute in attributes.values())
    return max(ends, default=len(tag.rstrip("/>")))
