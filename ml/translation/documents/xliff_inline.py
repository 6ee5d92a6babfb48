"""The content of an XLIFF source as a small XML fragment to translate, and from its translation to a target.

Inline elements travel by their numbers: `g` has text, `pair` is what lies between two codes, `seg` is a segment and
`x` stands alone. Markup that is only text to XLIFF travels in attributes: `tag` within a sentence, `cut` between two.
"""

import copy
import re
from xml.sax.saxutils import escape, quoteattr

from tolmach.ml.corpora.markup import Element, inherited, local_name
from tolmach.ml.translation.markup.outline import BREAKS, pairs
from tolmach.ml.translation.markup.tokens import tokenize
from tolmach.ml.translation.options import TextOptions

OPTIONS = TextOptions(format="xml", non_splitting_tags=["g", "pair", "x", "tag"], splitting_tags=["seg", "cut"])

_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_WITH_TEXT = {"g", "pc", "mrk"}  # other inline elements hold the original document's own codes
_ENDS = {"bpt": "ept", "bx": "ex", "sc": "ec", "sm": "em"}
_BREAK = re.compile(r"([\r\n]+)")
_MEANT_BREAK = re.compile(r"([\r\n]++)(?!\t|  )")  # one before an indent only lays the file out


class Inline:
    def __init__(self) -> None:
        self._elements: list[tuple[Element, Element | None]] = []  # each with its end, if it starts a pair

    def flattened(self, element: Element) -> str:
        breaks = _BREAK if inherited(element, _SPACE) == "preserve" else _MEANT_BREAK
        parts, ends = [_flat_text(element.text, breaks)], _paired(element)
        closing = set(ends.values())
        for child in element:
            number = len(self._elements)
            self._elements.append((child, ends.get(child)))
            if _name(child) in _WITH_TEXT and child.get("translate") != "no" and child.get("mtype") != "protected":
                tag = "seg" if child.get("mtype") == "seg" else "g"
                parts.append(f'<{tag} n="{number}">{self.flattened(child)}</{tag}>')
            else:
                parts.append(
                    f'<pair n="{number}">' if child in ends else "</pair>" if child in closing else f'<x n="{number}"/>'
                )
            parts.append(_flat_text(child.tail, breaks))
        return "".join(parts)

    def fill(self, target: Element, flat: Element) -> None:
        _add_text(target, flat.text)
        for part in flat:
            if part.tag in {"tag", "cut"}:
                _add_text(target, part.get("start"))
                self.fill(target, part)
                _add_text(target, part.get("end"))
            else:
                original, end = self._elements[int(part.get("n", ""))]
                target.append(own := _alone(original))
                if part.tag in {"g", "seg"}:
                    own.text, own[:] = None, []
                    self.fill(own, part)
                elif end is not None:
                    self.fill(target, part)
                    target.append(_alone(end))
            _add_text(target, part.tail)


def text_of(element: Element) -> str:
    """Without the codes."""
    inner = ((text_of(child) if _name(child) in _WITH_TEXT else "") + (child.tail or "") for child in element)
    return (element.text or "") + "".join(inner)


def _flat_text(text: str | None, breaks: re.Pattern[str]) -> str:
    tokens, parts = tokenize(text or "", "text"), []
    ends, _ = pairs(tokens)
    closing = set(ends.values())
    for n, token in enumerate(tokens):
        tag = "cut" if token.name in BREAKS else "tag"
        if token.kind == "text":
            lines = breaks.split(token.text)
            parts += [f"<cut start={quoteattr(own)}/>" if k % 2 else escape(own) for k, own in enumerate(lines)]
        elif n in ends:
            parts.append(f"<{tag} start={quoteattr(token.raw)} end={quoteattr(tokens[ends[n]].raw)}>")
        else:
            parts.append(f"</{tag}>" if n in closing else f"<{tag} start={quoteattr(token.raw)}/>")
    return "".join(parts)


def _paired(parent: Element) -> dict[Element, Element]:
    """The end of each code that starts a pair, unless another pair crosses it."""
    found, stack = {}, list[Element]()
    for child in parent:
        if _name(child) in _ENDS:
            stack.append(child)
        elif stack and _name(child) == _ENDS[_name(stack[-1])] and _pairing(child) == _pairing(stack[-1]):
            found[stack.pop()] = child
    return found


def _pairing(code: Element) -> str | None:
    return code.get("startRef") or code.get("rid") or code.get("id")


def _name(element: Element) -> str:
    return local_name(element) if isinstance(element.tag, str) else ""  # a comment has none


def _alone(element: Element) -> Element:
    own = copy.deepcopy(element)
    own.tail = None
    return own


def _add_text(element: Element, text: str | None) -> None:
    last = next(reversed(element), None)
    if text and last is not None:
        last.tail = (last.tail or "") + text
    elif text:
        element.text = (element.text or "") + text
