"""From a file to a document."""

import codecs
from collections.abc import Callable

from tolmach.ml.corpora.decoding import decode
from tolmach.ml.errors import InputError
from tolmach.ml.translation.documents.plain import HtmlDocument, TextDocument
from tolmach.ml.translation.documents.po import PoDocument
from tolmach.ml.translation.documents.units import Document
from tolmach.ml.translation.documents.xliff import XliffDocument

ENDINGS: dict[str, Callable[[str, str, bool], Document]] = {
    ".txt": TextDocument,
    ".html": HtmlDocument,
    ".htm": HtmlDocument,
    ".xlf": XliffDocument,
    ".xliff": XliffDocument,
    ".po": PoDocument,
    ".pot": PoDocument,
}


def open_document(name: str, content: bytes, language: str | None = None) -> Document:
    """`language` is the source's, and helps to guess an old encoding."""
    if (kind := ENDINGS.get(name[name.rfind(".") :].lower())) is None:
        raise InputError(f"{name} is of no format that can be translated. Its name must end in {', '.join(ENDINGS)}.")
    text, encoding = decode(content, name, languages=[language] if language else [])
    if not text.strip():
        raise InputError(f"{name} is empty.")
    return kind(name, text, encoding != "utf-8" or content.startswith(codecs.BOM_UTF8))
