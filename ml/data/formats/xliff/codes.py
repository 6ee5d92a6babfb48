"""What XLIFF's inline codes stand for: which two are a pair, and which end a sentence.

The standard has elements for the halves of a pair. Many tools write lone ones instead, such as Angular's
`<x id="START_LINK"/>`, and only their attributes tell.
"""

import re
from collections import Counter
from typing import Literal, NamedTuple

from tolmach.ml.data.files.xml import Element, local_name

_HALVES: dict[str, tuple[Literal["start", "end"], str]] = {
    "bpt": ("start", "bpt"),
    "ept": ("end", "bpt"),
    "bx": ("start", "bx"),
    "ex": ("end", "bx"),
    "sc": ("start", "sc"),
    "ec": ("end", "sc"),
    "sm": ("start", "sm"),
    "em": ("end", "sm"),
}
_SIDE = r"(?:(?P<start>start|open|begin)|close|end)"
_NAMED_HALVES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (rf"(?:x-)?{_SIDE}[_-](?P<name>.+?)(?:_\d+)?", rf"(?P<name>.+?)[_-]{_SIDE}(?:_\d+)?")
]
_TAG = re.compile(r"\s*<(?P<slash>/?)(?P<name>\w[\w:.-]*+)[^<]*(?<!/)>\s*|\s*<(?P<lone>\w+)[^<]*/>\s*")
_MAX_HINT_CHARACTERS = 1000

# By the names that HTML or XLIFF has for them.
_LINKS = frozenset(["a", "link", "button"])
_FORMATTING = _LINKS | frozenset("b bold em i italic span strong u underlined".split())
_BREAKS = frozenset(
    """blockquote br dd div dl dt h1 h2 h3 h4 h5 h6 hr lb li ol p pb tab table tbody td th thead tr ul""".split()
)


class _Half(NamedTuple):
    side: Literal["start", "end", "either"]
    family: str  # which both halves belong to
    id: str = ""  # which both should have


def name_of(node: Element) -> str:
    """Return its name without a namespace. A comment has none."""
    return local_name(node) if isinstance(node.tag, str) else ""


def is_break(code: Element) -> bool:
    """Return whether a code stands for a line break or a block, which no sentence goes past."""
    return not _BREAKS.isdisjoint(_meanings(code))


def is_link(code: Element) -> bool:
    return not _LINKS.isdisjoint(_meanings(code))


def find_pairs(parent: Element) -> dict[Element, Element]:
    """Return the end of each child that starts a pair. Of two pairs that cross, the first counts."""
    ends: dict[Element, Element] = {}
    stack: list[tuple[Element, tuple[str, str]]] = []
    num_open = Counter[tuple[str, str]]()
    halves = {child: half for child in parent if (half := _half(child))}
    start_keys = {(half.family, half.id) for half in halves.values() if half.side == "start"}
    for child, (side, family, code_id) in halves.items():
        key = family, code_id
        if side == "end" and key not in start_keys and stack and stack[-1][1][0] == family:
            key = stack[-1][1]  # some tools number every code anew, and give no `rid`
        if side == "start" or (side == "either" and not num_open[key]):
            stack.append((child, key))
            num_open[key] += 1
        elif num_open[key]:
            start_key = None
            while start_key != key:
                start, start_key = stack.pop()
                num_open[start_key] -= 1
            ends[start] = child
    return ends


def _half(code: Element) -> _Half | None:
    name = name_of(code)
    if name in _HALVES and code.get("isolated") != "yes":
        return _Half(*_HALVES[name], code.get("startRef") or code.get("rid") or code.get("id", ""))
    if name not in {"x", "ph"}:
        return None
    tag = _original_tag(code)
    for attribute in ("id", "equiv", "ctype"):
        for pattern in _NAMED_HALVES:
            # A variable such as `{{ startDate }}` may be named START_DATE.
            match = pattern.fullmatch(code.get(attribute, "")[:_MAX_HINT_CHARACTERS])
            if match and not code.get("equiv-text", "").startswith(("{{", "$")):
                return _Half("start" if match["start"] else "end", match["name"].lower())
    if tag and tag["name"]:
        return _Half("end" if tag["slash"] else "start", f"<{tag['name'].lower()}>")
    if rid := code.get("rid"):
        return _Half("either", f"rid {rid}")
    formatting = sorted(_FORMATTING & _meanings(code))
    return _Half("either", f"type {formatting[0]}") if formatting and not tag else None


def _original_tag(code: Element) -> re.Match[str] | None:
    """Return the tag of the original document that the code holds or shows, if it is one."""
    hints = [code.get(attribute) for attribute in ("equiv-text", "disp", "dispStart")]
    if name_of(code) in {"ph", "bpt", "ept", "it"}:
        hints.append(code.text)
    return next(filter(None, (_TAG.fullmatch(hint[:_MAX_HINT_CHARACTERS]) for hint in hints if hint)), None)


def _meanings(code: Element) -> set[str]:
    """Return the names that its attributes give it, such as `lb` for `subType="xlf:lb"` and `li` for `ctype="x-li"`."""
    if not name_of(code):
        return set()
    types = [code.get(attribute, "").lower() for attribute in ("ctype", "type", "subType")]
    meanings = {re.sub(r"^(?:xlf:|x-html-|x-)", "", code_type) for code_type in types}
    if tag := _original_tag(code):
        meanings.add((tag["name"] or tag["lone"]).lower())
    if code.get("id", "").startswith("LINE_BREAK"):
        meanings.add("lb")
    return meanings
