"""Translating XLIFF 1.2 and 2 by segments. What is translated or locked stays, and what is new is marked for review."""

from collections.abc import Sequence
from functools import cached_property

from lxml import etree

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.files.xml import Element, line_of, local_name, safe_xml_options, without_declaration
from tolmach.ml.data.formats.xliff.codes import translatable_text
from tolmach.ml.data.formats.xliff.model import VERSION_2, XliffSegment, XliffTree, XliffUnit
from tolmach.ml.translation.documents.accelerator_marks import infer_mark
from tolmach.ml.translation.documents.document import (
    DecodedFile,
    DocumentWarning,
    TranslatableDocument,
    TranslatedDocument,
    TranslationUnit,
    UnitTranslation,
)
from tolmach.ml.translation.documents.languages import declares_language
from tolmach.ml.translation.documents.xliff_inline import (
    OPTIONS,
    InlineContent,
    without_controls,
    without_tags,
)
from tolmach.ml.translation.documents.xliff_writers import UnitWriter, Version1Writer, Version2Writer, note_prefix
from tolmach.ml.translation.options import MessageSyntax
from tolmach.ml.translation.results import TranslationWarning


class XliffDocument(TranslatableDocument):
    """An XLIFF file, of which each segment that needs a translation is a unit for the pipeline."""

    options = OPTIONS

    def __init__(self, file: DecodedFile) -> None:
        super().__init__(file)
        self._tree = XliffTree(_parse(file))
        self.declared_sources = self._tree.source_languages()
        self.declared_targets = self._tree.target_languages()

    def source_texts(self) -> list[str]:
        return [translatable_text(segment.source) for segment in self._tree.segments]

    def target_texts(self) -> list[str]:
        translations = []
        for segment in self._tree.segments:
            target = "" if segment.target is None else translatable_text(segment.target)
            if target.strip() not in {"", translatable_text(segment.source).strip()}:
                translations.append(target)
        return translations

    def units(self, languages: LanguagePair) -> list[TranslationUnit]:
        syntax = MessageSyntax(accelerator=infer_mark(self.source_texts()))
        return [
            TranslationUnit(content.text, line_of(segment.source), unit.id, syntax)
            for unit, segments in self._untranslated.items()
            for segment, content in segments
        ]

    def _write(self, translations: Sequence[UnitTranslation], languages: LanguagePair) -> TranslatedDocument:
        attribute = self._tree.version.target_language
        for element in self._tree.language_holders:
            if not declares_language(element.get(attribute, ""), languages.target):
                element.set(attribute, languages.target)
        writer_type = Version2Writer if self._tree.version is VERSION_2 else Version1Writer
        remaining = iter(translations)
        warnings: list[DocumentWarning] = []
        for unit, segments in self._untranslated.items():
            writer = writer_type(unit.element)
            notes = []
            for segment, content in segments:
                segment_warnings = self._fill(writer, unit, segment, content, next(remaining))
                notes += [note_prefix(segment) + warning.note() for warning in segment_warnings]
                warnings += segment_warnings
            writer.replace_notes([segment for segment, _ in segments], notes)
        content_bytes = etree.tostring(self._tree.root.getroottree(), encoding="UTF-8", xml_declaration=True)
        return TranslatedDocument(content_bytes + b"\n", warnings)

    @cached_property
    def _untranslated(self) -> dict[XliffUnit, list[tuple[XliffSegment, InlineContent]]]:
        """The segments that need a translation, by their units."""
        untranslated: dict[XliffUnit, list[tuple[XliffSegment, InlineContent]]] = {}
        for unit in self._tree.units:
            for segment in unit.segments:
                if segment.needs_translation:
                    untranslated.setdefault(unit, []).append((segment, InlineContent(segment.source)))
        return untranslated

    def _fill(
        self,
        writer: UnitWriter,
        unit: XliffUnit,
        segment: XliffSegment,
        content: InlineContent,
        translation: UnitTranslation,
    ) -> list[DocumentWarning]:
        """Write a segment's translation, and return its warnings."""
        if not content.is_well_nested(translation.text):
            warning = TranslationWarning.of("untranslated", 0, len(content.text), translatable_text(segment.source))
            translation = UnitTranslation(content.text, [warning])
        content.fill(writer.open_target(segment), translation.text, needs_unique_ids=self._tree.version is VERSION_2)
        return [
            DocumentWarning.of(_readable(warning, content), line_of(segment.source), unit.id)
            for warning in translation.warnings
        ]


def _parse(file: DecodedFile) -> Element:
    """Return the root of the file. Raise `InputError` unless it is well-formed XML, and XLIFF."""
    text = without_declaration(file.text)
    try:
        root = etree.fromstring(text.encode(), etree.XMLParser(strip_cdata=False, **safe_xml_options()))
    except etree.XMLSyntaxError as error:
        raise InputError(f"{file.name} is not well-formed XML: {error.msg}. Export it again.") from None
    if local_name(root) != "xliff":
        raise InputError(f"{file.name} is XML, but not XLIFF. Send other XML as a text, with the format 'xml'.")
    return root


def _readable(warning: TranslationWarning, content: InlineContent) -> TranslationWarning:
    """Return the warning without our own tags in its subject."""
    subject = warning.subject
    if "xliff" in subject:
        subject = without_tags(content.text[warning.start : warning.end])
    readable = TranslationWarning.of(warning.code, warning.start, warning.end, without_controls(subject))
    if warning.code == "untranslated":  # its message may give a reason
        readable.message = without_controls(without_tags(warning.message))
    return readable
