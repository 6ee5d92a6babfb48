"""From a file to a document, by the ending of its name."""

import codecs

from tolmach.ml.core.errors import InputError
from tolmach.ml.data.files.encodings import decode
from tolmach.ml.data.formats.po import declared_charset
from tolmach.ml.translation.documents.document import DecodedFile, TranslatableDocument
from tolmach.ml.translation.documents.html import HtmlDocument
from tolmach.ml.translation.documents.po import PoDocument
from tolmach.ml.translation.documents.text import MarkdownDocument, TextDocument
from tolmach.ml.translation.documents.xliff import XliffDocument

DOCUMENT_TYPES: dict[str, type[TranslatableDocument]] = {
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


def document_type(name: str) -> type[TranslatableDocument]:
    """Return the kind of document that the ending of a file's name calls for. Raise `InputError` if it is none."""
    ending = name[name.rfind(".") :].lower()
    if ending not in DOCUMENT_TYPES:
        raise InputError(
            f"{name} is of no format that can be translated. Its name must end in {', '.join(DOCUMENT_TYPES)}."
        )
    return DOCUMENT_TYPES[ending]


def open_document(name: str, content: bytes) -> TranslatableDocument:
    """Return a file as a document of its `document_type`. Raise `InputError` if it is none."""
    kind = document_type(name)
    charset = declared_charset(content.decode("ascii", "replace")) if kind is PoDocument else ""
    text, encoding = decode(content, name, charset)
    if not text.strip():
        raise InputError(f"{name} is empty.")
    needs_bom = encoding.name != "utf-8" or content.startswith(codecs.BOM_UTF8)
    return kind(DecodedFile(name, text, needs_bom, encoding.name if encoding.guessed else ""))
