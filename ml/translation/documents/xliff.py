"""Translating XLIFF 1.2 and 2 by segments. What is translated or locked stays, and what is new says its origin."""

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
    inline_codes,
    is_well_nested,
    without_controls,
    without_tags,
)
from tolmach.ml.translation.documents.xliff_writers import Version1Writer, Version2Writer, WrittenSegment, note_prefix
from tolmach.ml.translation.options import MessageSyntax
from tolmach.ml.translation.results import TranslationWarning


class XliffDocument(TranslatableDocument):
    """An XLIFF file, of which each segment that needs a translation is a unit for the pipeline."""

    options = OPTIONS
    has_messages = has_inline_codes = True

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
        mark = infer_mark(self.source_texts())
        return [
            TranslationUnit(
                content.text, line_of(segment.source), unit.id, MessageSyntax(accelerator=mark, context=unit.name)
            )
            for unit, segments in self._untranslated.items()
            for segment, content in segments
        ]

    @staticmethod
    def usable(text: str, translation: UnitTranslation) -> UnitTranslation:
        """Return the translation with readable warnings, or a copy of the source if its codes cannot be written."""
        if not is_well_nested(translation.text) or not set(inline_codes(translation.text)) <= set(inline_codes(text)):
            translation = UnitTranslation(text, [TranslationWarning.of("untranslated", 0, len(text), text)])
        return translation._replace(warnings=[_readable(warning, text) for warning in translation.warnings])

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
            notes, written = [], []
            for segment, content in segments:
                translation = self.usable(content.text, next(remaining))
                target = writer.open_target(segment)
                content.fill(target, translation.text, needs_unique_ids=self._tree.version is VERSION_2)
                written.append(WrittenSegment(segment, target, translation.provenance))
                line = line_of(segment.source)
                segment_warnings = [DocumentWarning.of(warning, line, unit.id) for warning in translation.warnings]
                notes += [note_prefix(segment) + warning.note() for warning in segment_warnings]
                warnings += segment_warnings
            writer.replace_notes([segment for segment, _ in segments], notes)
            writer.mark(written, is_whole_unit=len(written) == len(unit.segments))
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


def _readable(warning: TranslationWarning, text: str) -> TranslationWarning:
    """Return the warning without our own tags in its subject."""
    subject = warning.subject
    if "xliff" in subject and warning.start < warning.end:
        subject = without_tags(text[warning.start : warning.end])
    readable = TranslationWarning.of(warning.code, warning.start, warning.end, without_controls(subject))
    if warning.code == "untranslated":  # its message may give a reason
        readable.message = without_controls(without_tags(warning.message))
    return readable
