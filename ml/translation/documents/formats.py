"""From a file to a document, by the ending of its name."""

import codecs
from collections.abc import Callable

from tolmach.ml.core.errors import InputError
from tolmach.ml.data.files.encodings import decode
from tolmach.ml.data.formats.po import declared_charset
from tolmach.ml.translation.documents.document import Document, SourceFile
from tolmach.ml.translation.documents.html import HtmlDocument
from tolmach.ml.translation.documents.po import PoDocument
from tolmach.ml.translation.documents.text import MarkdownDocument, TextDocument
from tolmach.ml.translation.documents.xliff import XliffDocument

ENDINGS: dict[str, Callable[[SourceFile], Document]] = {
    ".txt": TextDocument,
    ".md": MarkdownDocument,
    ".markdown": MarkdownDocument,
    ".html": HtmlDocument,
    ".htm": HtmlDocument,
    ".xlf": XliffDocument,
    ".xliff": XliffDocument,
    ".sdlxliff": XliffDocument,
    ".mqxliff": XliffDocument,
    ".po": PoDocument,
    ".pot": PoDocument,
}


def open_document(name: str, content: bytes) -> Document:
    """Read a file, or raise `InputError`."""
    ending = name[name.rfind(".") :].lower()
    if ending not in ENDINGS:
        raise InputError(f"{name} is of no format that can be translated. Its name must end in {', '.join(ENDINGS)}.")
    charset = declared_charset(content.decode("ascii", "replace")) if ENDINGS[ending] is PoDocument else ""
    text, encoding = decode(content, name, charset)
    if not text.strip():
        raise InputError(f"{name} is empty.")
    needs_bom = encoding.name != "utf-8" or content.startswith(codecs.BOM_UTF8)
    return ENDINGS[ending](SourceFile(name, text, needs_bom, encoding.name if encoding.guessed else ""))
