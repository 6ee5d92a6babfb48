"""A memory's entries in TMX: reading what a unit says beside its texts, and writing all of it so that it reads back."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from urllib.parse import quote, unquote
from xml.sax.saxutils import escape, quoteattr

from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.memory_entries import SignedEntry
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.files.xml import Element, children
from tolmach.ml.data.formats.tagged_text import CHARACTER_TYPE, TaggedText

MEDIA_TYPE = "application/x-tmx+xml"

# Ours, and OmegaT's `id`. Trados's `x-Context` holds hashes of the neighbouring sentences, and is left alone.
_CONTEXT_TYPES = ("x-context", "context", "id")
_ENCODED_CONTEXT_TYPE = "x-context-percent-encoded"  # for a context with a character that XML cannot hold
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def annotated_example(line: int, source: Element, target: Element) -> Example:
    """Return the example of two `seg` of one unit, with its inline codes, its context, its author and its time."""
    text = TaggedText(source, is_tmx=True)
    holders = list(target.iterancestors("{*}tuv", "{*}tu"))  # the nearest goes first

    def attribute(*names: str) -> str:
        return next((value for name in names for holder in holders if (value := holder.get(name))), "")

    annotations = {
        "context": _context([*holders, *source.iterancestors("{*}tuv")]),
        "author": attribute("changeid", "creationid"),
        "time": attribute("changedate", "creationdate"),
    }
    return Example(line, text.source, text.target(target), annotations=annotations)


def _context(holders: Iterable[Element]) -> str:
    properties = {prop.get("type"): prop.text or "" for holder in holders for prop in children(holder, "prop")}
    if encoded := properties.get(_ENCODED_CONTEXT_TYPE):
        return unquote(encoded)
    return next(filter(None, map(properties.get, _CONTEXT_TYPES)), "")


def write_tmx(entries: Iterable[SignedEntry], languages: LanguagePair) -> Iterator[str]:
    """Yield the text of a TMX file, with one piece for each entry."""
    yield (
        '<?xml version="1.0" encoding="UTF-8"?>\n<tmx version="1.4">\n'
        '<header creationtool="Tolmach" creationtoolversion="1" segtype="block" o-tmf="Tolmach" adminlang="en" '
        f'srclang={quoteattr(languages.source)} datatype="plaintext"/>\n<body>\n'
    )
    for entry in entries:
        attributes = f" changeid={quoteattr(_NOT_IN_XML.sub(' ', entry.author))}" if entry.author else ""
        if entry.authored_at:
            attributes += f' changedate="{_timestamp(entry.authored_at)}"'
        variants = _variant(languages.source, entry.source) + _variant(languages.target, entry.target)
        yield f"<tu{attributes}>{_context_property(entry.context)}{variants}</tu>\n"
    yield "</body>\n</tmx>\n"


def _timestamp(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y%m%dT%H%M%SZ}"


def _context_property(context: str) -> str:
    if _NOT_IN_XML.search(context):
        return f'<prop type="{_ENCODED_CONTEXT_TYPE}">{quote(context)}</prop>'
    return f'<prop type="x-context">{_escaped(context)}</prop>' if context else ""


def _variant(language: str, text: str) -> str:
    segment = _NOT_IN_XML.sub(lambda match: f'<ph type="{CHARACTER_TYPE}">&amp;#{ord(match[0])};</ph>', _escaped(text))
    return f"<tuv xml:lang={quoteattr(language)}><seg>{segment}</seg></tuv>"


def _escaped(text: str) -> str:
    return escape(text, {"\r": "&#13;"})  # a parser would make LF of a bare CR
