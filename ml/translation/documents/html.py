"""Web pages as documents.

The HTML filter rewrites the `lang` and `dir` of whatever declares the source language, so the page's root is first made
to declare it.
"""

import codecs
import re
from collections.abc import Iterator, Sequence

from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.translation.documents.document import (
    DecodedFile,
    TranslatableDocument,
    TranslatedDocument,
    TranslationUnit,
    UnitTranslation,
    prose_of,
    warnings_by_line,
)
from tolmach.ml.translation.options import TextOptions

# Comments and scripts match too, so that no tag within them does.
_TAGS = re.compile(
    r"""<!--.*?(?:-->|\Z) | <script\b.*?(?:</script|\Z)
    | <(?P<name>!doctype|\?xml|html|head|meta)(?=[\s>/]) (?: [^<>"']++ | "[^"]{0,2000}" | '[^']{0,2000}' ){0,60}+ >""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_ATTRIBUTE = re.compile(r"""(?P<name>[^\s=<>/"']++)(?:\s*+=\s*+(?P<value>"[^"]*"|'[^']*'|[^\s>]*))?""")
_CHARSET = re.compile(r"""([\s;](?:charset|encoding)\s*=\s*["']?)[\w.:-]+""", re.IGNORECASE)
_LANGUAGE_TAG = re.compile(r"[A-Za-z]{2,3}(?:[-_][A-Za-z0-9]{1,8}){0,5}")


class HtmlDocument(TranslatableDocument):
    """A web page or a fragment of one, which is translated whole."""

    options = TextOptions(format="html")

    def __init__(self, file: DecodedFile) -> None:
        super().__init__(file)
        self._file = file
        if root := next(_tags(file.text, "html"), None):
            values = (attribute["value"].strip("\"' ") for attribute in _language_attributes(root[0]))
            self.declared_sources = [value for value in values if _LANGUAGE_TAG.fullmatch(value)]

    def source_texts(self) -> list[str]:
        language = next(iter(self.declared_sources), "en")  # without a declaration, any will do
        prose = prose_of(_with_language(self._file.text, language), self.options, language)
        return prose or [self._file.text]  # all of it may lie in an element that declares another language

    def units(self, languages: LanguagePair) -> list[TranslationUnit]:
        return [TranslationUnit(_with_language(self._file.text, languages.source), line=1)]

    def _write(self, translations: Sequence[UnitTranslation], languages: LanguagePair) -> TranslatedDocument:
        (unit,), (translation,) = self.units(languages), translations
        page = _declaring_utf8(translation.text)
        bom = codecs.BOM_UTF8 if page is None and self._file.needs_bom else b""
        return TranslatedDocument(bom + (page or translation.text).encode(), warnings_by_line(unit, translation))


def _tags(page: str, *names: str) -> Iterator[re.Match[str]]:
    """Yield the page's tags of these names, but for those within comments and scripts."""
    return (match for match in _TAGS.finditer(page) if (match["name"] or "").lower() in names)


def _language_attributes(tag: str) -> list[re.Match[str]]:
    attributes = _ATTRIBUTE.finditer(tag)
    return [match for match in attributes if match["name"].lower() in {"lang", "xml:lang"} and match["value"]]


def _with_language(page: str, language: str) -> str:
    """Return the page with this language on its root, and on the same lines. A fragment has no root."""
    root = next(_tags(page, "html"), None)
    if root is None:
        doctype = next(_tags(page, "!doctype"), None)
        return _inserted(page, doctype.end(), f'<html lang="{language}">') if doctype else page

    tag, attributes = root[0], _language_attributes(root[0])
    for attribute in reversed(attributes):
        value = attribute["value"].strip("\"' ")
        if not value or _LANGUAGE_TAG.fullmatch(value):  # anything else is for a template to fill in
            tag = f'{tag[: attribute.start("value")]}"{language}"{tag[attribute.end("value") :]}'
    if not any(attribute["name"].lower() == "lang" for attribute in attributes):
        tag = _inserted(tag, len("<html"), f' lang="{language}"')
    return page[: root.start()] + tag + page[root.end() :]


def _declaring_utf8(page: str) -> str | None:
    """Return the page with UTF-8 as its declared encoding, or None for a fragment, which has no place for that."""
    declarations = [tag for tag in _tags(page, "?xml", "meta") if _is_declaration(tag[0])][:3]
    for tag in reversed(declarations):
        page = page[: tag.start()] + _CHARSET.sub(_as_utf8, tag[0], count=1) + page[tag.end() :]
    if any(tag["name"].lower() == "meta" for tag in declarations):
        return page
    if parent := next(_tags(page, "head"), None) or next(_tags(page, "html"), None):
        return _inserted(page, parent.end(), '<meta charset="utf-8"/>')
    return page if declarations else None


def _is_declaration(tag: str) -> bool:
    """Return whether a tag declares the page's encoding."""
    names = {attribute["name"].lower() for attribute in _ATTRIBUTE.finditer(tag)}
    return bool(names & {"charset", "http-equiv", "encoding"} and _CHARSET.search(tag))


def _as_utf8(charset: re.Match[str]) -> str:
    return charset[0] if charset[0].lower().endswith("utf-8") else f"{charset[1]}utf-8"


def _inserted(text: str, position: int, addition: str) -> str:
    return text[:position] + addition + text[position:]
