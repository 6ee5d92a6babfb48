"""The text of a TMX or XLIFF segment, without the inline codes that stand for the original document's markup."""

import html
import re
from collections.abc import Iterator
from enum import IntEnum

import regex

from tolmach.ml.data.files.xml import Element, local_name

MARKUP_CODES = frozenset(["bpt", "ept", "it", "ph"])
"""The codes whose content is the original document's markup, and not text."""
BREAK_NAMES = frozenset(
    "blockquote br dd div dl dt h1 h2 h3 h4 h5 h6 hr lb li ol p pb tab table tbody td th thead tr ul".split()
)
"""What HTML and XLIFF call line breaks and blocks."""
TRADOS_DELETION = "x-sdl-deleted"
"""The `mtype` of text that Trados tracks as deleted."""

_CODES_WITH_MARKUP = MARKUP_CODES | {"ut"}  # which only TMX has
_STANDALONE_CODES = {"ph", "ut", "x"}
_HINT_ATTRIBUTES = ("type", "ctype", "subType", "equiv-text", "equiv", "disp")  # that say what a code stands for

_BREAK_NAMES = "|".join([*sorted(BREAK_NAMES), "break", "cb", "line", "linebreak", "par"])  # those of Word and RTF too
_INLINE_NAMES = (
    "a|b|bold|code|em|font|i|italic|link|s|scap|shy|softhyphen|span|strong|sub|sup|u|ulined|underlined|wbr|"
    "bookmark(?:start|end)?"
)
# A name as a type (`x-br`, `xlf:lb`), as a tag (`<w:br/>`), or as RTF's control word (`{\par}`).
_NAMED = r"^(?:x-(?:html-)?|xlf:)?(?:{0})$|</?(?:\w+:)?(?:{0})[\s/>]|\\(?:{0})(?![a-z])"
_BREAK = re.compile(_NAMED.format(_BREAK_NAMES) + r"|^(?:\s|\\[nrt]|%n)+$|\\n$", re.IGNORECASE)
_WITHIN_WORD = re.compile(_NAMED.format(_INLINE_NAMES) + r"|^(?:[&_~\xad}]|\\-)$", re.IGNORECASE)
_ENTITY = re.compile(r"&#?\w+;")
_CODE_POINT = re.compile(r"0*(10|[0-9A-F])?[0-9A-F]{1,4}", re.IGNORECASE)

_SPACED_WORD = r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]]"
_WORD_BOUNDARY = regex.compile(rf"(?:{_SPACED_WORD}|[.,;:!?)\]…])(?:{_SPACED_WORD}|[(\[¿¡])", regex.V1)


class _Gap(IntEnum):
    """What a code leaves behind. Of several codes in a row, the widest gap counts."""

    NONE = 0
    BETWEEN_WORDS = 1  # a space if two words would touch
    SPACE = 2


def plain_text(element: Element) -> str:
    """Return an element's text. A code leaves a space where it is a break, or stands alone between two words."""
    if not len(element):
        return element.text or ""
    texts: list[str] = []
    gap = _Gap.NONE
    for piece in _texts_and_gaps(element):
        if isinstance(piece, _Gap):
            gap = max(gap, piece)
        elif piece:
            if texts and _needs_space(texts[-1][-1], gap, piece[0]):
                texts.append(" ")
            texts.append(piece)
            gap = _Gap.NONE
    return "".join(texts)


def _needs_space(before: str, gap: _Gap, after: str) -> bool:
    if gap is _Gap.SPACE:
        return not (before.isspace() or after.isspace())
    return gap is _Gap.BETWEEN_WORDS and _WORD_BOUNDARY.fullmatch(before + after) is not None


def _texts_and_gaps(element: Element) -> Iterator[str | _Gap]:
    yield element.text or ""
    for child in element:
        name, content = local_name(child), child.text or ""
        if name == "cp" and _CODE_POINT.fullmatch(child.get("hex", "")):
            yield chr(int(child.get("hex", ""), 16))
        elif name in _CODES_WITH_MARKUP and _ENTITY.fullmatch(content) and html.unescape(content) != content:
            yield html.unescape(content)  # a character, such as `&nbsp;` or `&uuml;`
        elif name in _CODES_WITH_MARKUP:
            yield _gap_of(child, content)
        elif not _is_deleted(child):
            gap = _gap_of(child)
            yield from (gap, *_texts_and_gaps(child), gap)
        yield child.tail or ""


def _gap_of(code: Element, markup: str = "") -> _Gap:
    hints = [hint for hint in (markup, *map(code.get, _HINT_ATTRIBUTES)) if hint]
    if any(map(_BREAK.search, hints)):
        return _Gap.SPACE
    if local_name(code) in _STANDALONE_CODES and not any(map(_WITHIN_WORD.search, hints)):
        return _Gap.BETWEEN_WORDS
    return _Gap.NONE


def _is_deleted(element: Element) -> bool:
    """Return whether Trados or memoQ tracks the element as a deletion."""
    tracked_changes = (value for name, value in element.attrib.items() if str(name).endswith("tctype"))
    return element.get("mtype") == TRADOS_DELETION or "del" in tracked_changes
