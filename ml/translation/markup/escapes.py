"""The character references of HTML and XML: reading them, and writing them into a translation."""

import html
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from html.entities import html5

from tolmach.ml.translation.passages import Fragment, FragmentEscaper, InlineCode, PassageItem, TextRun

CDATA_START, CDATA_END = "<![CDATA[", "]]>"

# HTML lets the semicolon be left out, but `&copy=1` is a part of an address.
_REFERENCE = re.compile(
    r"""
      &\#(?P<base>[xX])0*(?P<hexadecimal>[0-9a-fA-F]+);?
    | &\#0*(?P<decimal>[0-9]+);?
    | &(?P<name>[^\s&;<>\#]++;)
    | &[A-Za-z][A-Za-z0-9]{1,31}+(?!=)
    """,
    re.VERBOSE,
)
_ENTITY_NAME = re.compile(r"[\w.:-]+;")
_MAX_DIGITS = 7  # of a code point
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_QUOTE_ESCAPES = {'"': "&quot;", "'": "&#39;"}
_NEEDS_NO_QUOTES = re.compile(r"[^\s\"'=<>`]+")


def read_references(raw: str, start: int, declared: frozenset[str] = frozenset()) -> Iterator[TextRun | InlineCode]:
    """Yield the items of escaped text. An entity that is unknown, or `declared` by the document, is a word."""
    position = 0
    for reference in _REFERENCE.finditer(raw) if "&" in raw else ():
        item = _read_reference(reference, start + reference.start(), declared)
        if item is None:
            continue
        if before := raw[position : reference.start()]:
            yield TextRun(before, before, start + position)
        yield item
        position = reference.end()
    if rest := raw[position:]:
        yield TextRun(rest, rest, start + position)


def _read_reference(reference: re.Match[str], start: int, declared: frozenset[str]) -> TextRun | InlineCode | None:
    """Return a reference as its character, or as a word if it is an unknown entity, or None if it is mere text."""
    raw, name = reference[0], reference["name"]
    if digits := reference["hexadecimal"] or reference["decimal"]:
        if len(digits) > _MAX_DIGITS:
            return TextRun("\ufffd", raw, start)
        return TextRun(html.unescape(f"&#{reference['base'] or ''}{digits};") or "\ufffd", raw, start)
    if name is None:
        return TextRun(html5[raw[1:]], raw, start) if raw[1:] in html5 else None
    if name in html5 and name[:-1] not in declared:
        return TextRun(html5[name], raw, start)
    return InlineCode([raw], start, start + len(raw), is_word=True) if _ENTITY_NAME.fullmatch(name) else None


class ReferenceEscaper:
    """Escapes the translation of one passage, and spells each character as its source did where that is safe.

    `quote` is the mark around an attribute's value. `in_cdata` says that the passage begins in a CDATA section.
    """

    def __init__(self, items: Sequence[PassageItem], is_xml: bool, quote: str = "", in_cdata: bool = False) -> None:
        self._items = items
        self._is_xml = is_xml
        self._quote = quote
        self._in_cdata = in_cdata

    @cached_property
    def _table(self) -> tuple[dict[int, str], set[str]]:
        """How to spell the characters that are escaped, and those of them that may stay bare before a space."""
        texts = [item for item in self._items if isinstance(item, TextRun)]
        bare = set("".join(item.text for item in texts if item.text == item.raw))
        return str.maketrans(self._spellings(texts, bare)), set() if self._is_xml else bare & {"&", "<"}

    def __call__(self, fragments: list[Fragment]) -> list[Fragment]:
        spellings, may_be_bare = self._table
        escaped = []
        in_cdata = self._in_cdata
        tail = ""  # the last two characters, with which the next could spell the end of a CDATA section
        for fragment, following in zip(fragments, [*fragments[1:], None], strict=True):
            text = fragment.text
            is_before_space = following is None or following.text[:1].isspace()
            if fragment.kind == "translation":
                text = _NOT_IN_XML.sub("", text)
                if not in_cdata and not (text in may_be_bare and is_before_space):
                    text = text.translate(spellings)
            elif fragment.kind == "copy":
                if not in_cdata and text[-1:] in may_be_bare and not is_before_space:
                    text = text[:-1] + _ESCAPES[text[-1]]  # or it would begin a tag or a reference
            elif text in {CDATA_START, CDATA_END}:
                in_cdata = text == CDATA_START
            if fragment.kind in {"translation", "copy"}:
                harmless_end = f"]]{CDATA_END}{CDATA_START}>" if in_cdata else "]]&gt;"
                text = (tail + text).replace(CDATA_END, harmless_end)[len(tail) :]
            tail = (tail + text)[-2:]
            escaped.append(fragment._replace(text=text))
        return escaped

    def _spellings(self, texts: list[TextRun], bare: set[str]) -> dict[str, str]:
        """Return how to write each character that is escaped. `bare` are those that the source has unescaped."""
        spellings = dict(_ESCAPES)
        if ">" in bare:
            del spellings[">"]
        if self._quote:
            spellings[self._quote] = _QUOTE_ESCAPES[self._quote]
        for item in texts:
            is_reference = len(item.text) == 1 and item.raw.startswith("&") and item.raw.endswith(";")
            if is_reference and item.text not in bare and item.text not in " \ufffd":
                spellings[item.text] = item.raw
        return spellings


def attribute_value_escaper(items: Sequence[PassageItem], quote: str) -> FragmentEscaper:
    """Return the escaper for an attribute's value in HTML. A value without quotes gains them if it needs them."""
    escape = ReferenceEscaper(items, is_xml=False, quote=quote or '"')
    if quote:
        return escape

    def escape_and_quote(fragments: list[Fragment]) -> list[Fragment]:
        value = "".join(fragment.text for fragment in escape(fragments))
        if not _NEEDS_NO_QUOTES.fullmatch(value) or value.endswith("]"):  # which `>` may follow, in a CDATA section
            value = '"' + value.replace('"', "&quot;") + '"'
        return [Fragment("code", value)]

    return escape_and_quote
