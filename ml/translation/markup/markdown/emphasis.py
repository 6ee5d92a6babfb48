"""Repairs for emphasis and strikethrough whose delimiters have got other neighbours in a translation.

A delimiter opens only if it is left-flanking: no space follows it, and punctuation only if a space or punctuation
is before it as well. Closing is the mirror image. An underscore does neither within a word, and delimiters of one
character that touch are read as one run.
"""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from markdown_it.common.utils import isMdAsciiPunct, isPunctChar

from tolmach.ml.translation.passages import Fragment
from tolmach.ml.translation.words import needs_space

_ELEMENTS = {"*": "em", "_": "em", "**": "strong", "__": "strong", "~": "del", "~~": "del"}
_OTHER_CHARACTER = str.maketrans("*_", "_*")
_SPACE_OR_SOFT_BREAK = re.compile(r"[^\S\r\n]+| ?[\r\n]+[> \t]*")
_SPACE = Fragment("translation", " ")


def is_delimiter(fragment: Fragment) -> bool:
    """Return whether a fragment opens or closes emphasis or strikethrough, as `**` does."""
    return fragment.kind in {"opening", "closing"} and fragment.text in _ELEMENTS


def with_flanking_delimiters(fragments: list[Fragment]) -> list[Fragment]:
    """Make each delimiter flank its words: by moving it over a space, by adding a space, or by using asterisks."""
    fragments = _flanking(fragments, "opening")
    fragments = _flanking(fragments[::-1], "closing")[::-1]
    for opening, closing in _pairs(fragments):
        if _character(fragments, opening - 1, -1).isalnum() or _character(fragments, closing + 1, 0).isalnum():
            _respell(fragments, opening, closing, fragments[opening].text.replace("_", "*"))
    return fragments


def with_unlike_delimiters(fragments: list[Fragment]) -> list[Fragment]:
    """Keep delimiters that touch from being read as one run, as in `**_a_**` and `*a* *b*`."""
    output = fragments[:1]
    for left, right in pairwise(fragments):
        if is_delimiter(left) and is_delimiter(right) and (left.kind, right.kind) == ("closing", "opening"):
            output.append(_SPACE)
        output.append(right)
    for opening, closing in _pairs(output):
        delimiter = output[opening].text
        neighbours = output[max(opening - 1, 0) : opening] + output[closing + 1 : closing + 2]
        if any(is_delimiter(neighbour) and neighbour.text[0] == delimiter[0] for neighbour in neighbours):
            _respell(output, opening, closing, delimiter.translate(_OTHER_CHARACTER))
    return output


def as_html(fragments: list[Fragment]) -> list[Fragment]:
    """Write tags in place of the delimiters. They can say what no delimiter can, such as emphasis without a word."""
    output = []
    for fragment in fragments:
        if is_delimiter(fragment):
            slash = "/" if fragment.kind == "closing" else ""
            fragment = fragment._replace(text=f"<{slash}{_ELEMENTS[fragment.text]}>")
        output.append(fragment)
    return output


def _flanking(fragments: list[Fragment], kind: str) -> list[Fragment]:
    """Make the delimiters of one kind flank what follows them. For closing ones, the fragments are in reverse."""
    inner_edge, outer_edge = (0, -1) if kind == "opening" else (-1, 0)
    output: list[Fragment] = []
    run: list[Fragment] = []
    for is_run, group in groupby(fragments, lambda fragment: is_delimiter(fragment) and fragment.kind == kind):
        if is_run:
            run += group
            continue
        for fragment in group:
            if run and fragment.kind in {"translation", "copy"} and _SPACE_OR_SOFT_BREAK.fullmatch(fragment.text):
                output.append(fragment)
                continue
            inner, outer = fragment.text[inner_edge], _character(output, len(output) - 1, outer_edge)
            if run and (_is_punctuation(inner) or len(run) > 1) and not (outer.isspace() or _is_punctuation(outer)):
                if fragment.kind == "translation" and len(fragment.text) == 1 and not needs_space(outer, outer):
                    output.append(fragment)  # a script without spaces leaves its punctuation outside
                    continue
                output.append(_SPACE)
            output += [*run, fragment]
            run = []
    return output + run


def _pairs(fragments: list[Fragment]) -> Iterator[tuple[int, int]]:
    """Yield the indices of each pair of delimiters, the outer ones first."""
    openings: list[int] = []
    pairs: list[tuple[int, int]] = []
    for index, fragment in enumerate(fragments):
        if is_delimiter(fragment) and fragment.kind == "opening":
            openings.append(index)
        elif is_delimiter(fragment):
            pairs.append((openings.pop(), index))
    yield from sorted(pairs)


def _respell(fragments: list[Fragment], opening: int, closing: int, delimiter: str) -> None:
    """Write another delimiter in place of the pair at these indices."""
    for index in (opening, closing):
        fragments[index] = fragments[index]._replace(text=delimiter)


def _character(fragments: list[Fragment], index: int, edge: int) -> str:
    """Return the first or last character of a fragment. The ends of the passage count as spaces."""
    return fragments[index].text[edge] if 0 <= index < len(fragments) else " "


def _is_punctuation(character: str) -> bool:
    return isMdAsciiPunct(ord(character)) or isPunctChar(character)
