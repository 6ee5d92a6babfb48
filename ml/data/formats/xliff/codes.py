"""What XLIFF's inline codes stand for: which hold text, which two are a pair, and which end a sentence.

The standard has elements for the halves of a pair. Many tools write lone ones instead, such as Angular's
`<x id="START_LINK"/>`, and only their attributes tell.
"""

import re
from collections import Counter
from typing import Literal, NamedTuple

from tolmach.ml.data.files.xml import Element, local_name
from tolmach.ml.data.formats.inline_codes import BREAK_NAMES, MARKUP_CODES, TRADOS_DELETION

# The side of its pair that each element is, and the name of the element that starts such a pair.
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
_LINK_NAMES = frozenset(["a", "link", "button"])
_FORMATTING_NAMES = _LINK_NAMES | frozenset("b bold em i italic span strong u underlined".split())


class _Half(NamedTuple):
    """A code that starts or ends a pair."""

    side: Literal["start", "end", "either"]
    kind: str  # which both halves have
    id: str = ""  # which both should have

    @property
    def key(self) -> tuple[str, str]:
        return self.kind, self.id


def holds_text(code: Element) -> bool:
    """Return whether an inline element encloses text to translate. The others are empty, protected, or hold markup."""
    if local_name(code) not in {"g", "pc", "mrk"} or not (code.text or len(code)):
        return False
    return code.get("translate") != "no" and code.get("mtype") not in {"protected", TRADOS_DELETION}


def translatable_text(content: Element) -> str:
    """Return the text of a source or a target that is open to translation. Codes leave nothing, not even a space."""
    texts = [content.text or ""]
    for child in content:
        if holds_text(child):
            texts.append(translatable_text(child))
        texts.append(child.tail or "")
    return "".join(texts)


def is_break(code: Element) -> bool:
    """Return whether a code stands for a line break or a block, which no sentence goes past."""
    return not BREAK_NAMES.isdisjoint(_meanings(code))


def is_link(code: Element) -> bool:
    """Return whether a code stands for a link or a button."""
    return not _LINK_NAMES.isdisjoint(_meanings(code))


def find_pairs(parent: Element) -> dict[Element, Element]:
    """Return the end of each child that starts a pair. Of two pairs that cross, the first counts."""
    halves = {child: half for child in parent if (half := _as_half(child))}
    start_keys = {half.key for half in halves.values() if half.side == "start"}
    ends: dict[Element, Element] = {}
    open_starts: list[Element] = []
    num_open = Counter[tuple[str, str]]()
    for child, half in halves.items():
        key = half.key
        if half.side == "end" and key not in start_keys and open_starts and halves[open_starts[-1]].kind == half.kind:
            key = halves[open_starts[-1]].key  # some tools number every code anew, and give no `rid`
        if half.side == "start" or (half.side == "either" and not num_open[key]):
            open_starts.append(child)
            num_open[key] += 1
        elif num_open[key]:
            start_key = None
            while start_key != key:
                start = open_starts.pop()
                start_key = halves[start].key
                num_open[start_key] -= 1
            ends[start] = child
    return ends


def _as_half(code: Element) -> _Half | None:
    """Return the half of a pair that a code is, by the standard or by its attributes, or None if it stands alone."""
    name = local_name(code)
    if name in _HALVES and code.get("isolated") != "yes":
        return _Half(*_HALVES[name], code.get("startRef") or code.get("rid") or code.get("id", ""))
    if name not in {"x", "ph"}:
        return None
    is_variable = code.get("equiv-text", "").startswith(("{{", "$"))  # `{{ startDate }}` may be named START_DATE
    if not is_variable:
        for attribute in ("id", "equiv", "ctype"):
            for pattern in _NAMED_HALVES:
                if match := pattern.fullmatch(code.get(attribute, "")[:_MAX_HINT_CHARACTERS]):
                    return _Half("start" if match["start"] else "end", match["name"].lower())
    tag = _original_tag(code)
    if tag and tag["name"]:
        return _Half("end" if tag["slash"] else "start", f"<{tag['name'].lower()}>")
    if rid := code.get("rid"):
        return _Half("either", f"rid {rid}")
    formatting = _FORMATTING_NAMES & _meanings(code)
    return _Half("either", f"type {min(formatting)}") if formatting and not tag else None


def _original_tag(code: Element) -> re.Match[str] | None:
    """Return the tag of the original document that the code holds or shows, if it is one."""
    hints = [code.get(attribute) for attribute in ("equiv-text", "disp", "dispStart")]
    if local_name(code) in MARKUP_CODES:
        hints.append(code.text)
    for hint in hints:
        if hint and (tag := _TAG.fullmatch(hint[:_MAX_HINT_CHARACTERS])):
            return tag
    return None


def _meanings(code: Element) -> set[str]:
    """Return the names that its attributes give it, such as `lb` for `subType="xlf:lb"` and `li` for `ctype="x-li"`."""
    if not local_name(code):  # a comment
        return set()
    types = [code.get(attribute, "").lower() for attribute in ("ctype", "type", "subType")]
    meanings = {re.sub(r"^(?:xlf:|x-html-|x-)", "", code_type) for code_type in types}
    if tag := _original_tag(code):
        meanings.add((tag["name"] or tag["lone"]).lower())
    if code.get("id", "").startswith("LINE_BREAK"):
        meanings.add("lb")
    return meanings
