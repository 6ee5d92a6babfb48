"""XLIFF's paired codes in a text of XML, as translation tools send their segments.

Two lone tags such as `<bx id="1"/>` and `<ex id="1"/>` are taken for the tags of one element, so that they stay in
order and around their words.
"""

import html
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from lxml import etree

from tolmach.ml.data.files.xml import Element
from tolmach.ml.data.formats.xliff.codes import find_pairs, is_break, is_link
from tolmach.ml.translation.markup.attributes import read_attributes

# The names of the elements that pairs become. No element of XML has a space in its name.
INLINE_PAIR, LINK_PAIR, BLOCK_PAIR = "inline pair", "link pair", "block pair"

_EMPTY_CODES = frozenset("x bx ex sc ec ph bpt ept".split())
_CODES_WITH_MARKUP = frozenset(["bpt", "ept"])  # of the original document. DITA's `ph` holds prose.
_PLAIN_NAME = re.compile(r"[A-Za-z][A-Za-z-]*")


class PairHalf(NamedTuple):
    """The start or the end of a pair."""

    name: str | None  # of the element that it starts, or None if it ends one
    end: int  # in the text


def find_halves(tokens: Sequence[re.Match[str]], excluded: Collection[str]) -> dict[int, PairHalf]:
    """Return the halves of all pairs by where they start. `tokens` are those of well-formed XML."""
    parents = [etree.Element("parent")]
    ranges: dict[Element, tuple[int, int]] = {}
    pairs: dict[Element, Element] = {}
    for index, token in enumerate(tokens):
        if token["slash"]:
            pairs |= find_pairs(parents.pop())
        elif token["name"]:
            if token["name"] not in excluded and (code := _read_code(tokens[index : index + 3])):
                element, end = code
                parents[-1].append(element)
                ranges[element] = token.start(), end
            if not token[0].endswith("/>"):
                parents.append(etree.Element("parent"))
    pairs |= find_pairs(parents.pop())

    halves = {}
    for first, last in pairs.items():
        name = INLINE_PAIR
        if is_break(first):
            name = BLOCK_PAIR
        elif is_link(first):
            name = LINK_PAIR
        halves[ranges[first][0]] = PairHalf(name, ranges[first][1])
        halves[ranges[last][0]] = PairHalf(None, ranges[last][1])
    return halves


def _read_code(tokens: Sequence[re.Match[str]]) -> tuple[Element, int] | None:
    """Return the code that the tokens begin with and its end, or None if they begin with another element."""
    tag, *following = tokens
    name, content = tag["name"], ""
    if name not in _EMPTY_CODES:
        return None
    if tag[0].endswith("/>"):
        end = tag.end()
    elif following[0]["slash"]:
        end = following[0].end()
    elif name in _CODES_WITH_MARKUP and following[0]["text"] and following[1]["slash"]:
        content, end = following[0][0], following[1].end()
    else:
        return None
    attributes = read_attributes(tag[0], is_xml=True).items()
    values = {key: html.unescape(attribute.value) for key, attribute in attributes if _PLAIN_NAME.fullmatch(key)}
    code = etree.Element(name, values)
    code.text = html.unescape(content)
    return code, end
