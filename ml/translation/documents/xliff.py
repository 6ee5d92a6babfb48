"""XLIFF 1.2 and 2, segment by segment. What has a translation or a lock stays, and each new one is for review."""

import re
from collections.abc import Sequence
from functools import cached_property

from lxml import etree

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.files.xml import XML_LANG, Element, children, line_of, local_name, safe_xml_options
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
    text_of,
    without_controls,
    without_tags,
)
from tolmach.ml.translation.documents.xliff_segments import Segment, Version1Unit, Version2Unit, XliffUnit, note_prefix
from tolmach.ml.translation.options import MessageSyntax
from tolmach.ml.translation.results import TranslationWarning

_XML_DECLARATION = re.compile(r"\A\s*<\?xml\s[^>]*>")


class XliffDocument(TranslatableDocument):
    options = OPTIONS

    def __init__(self, file: DecodedFile) -> None:
        super().__init__(file)
        self._root = _parse(file)
        self._is_version_2 = self._root.get("version", "1").startswith("2")
        self._units: list[XliffUnit]
        if self._is_version_2:
            self._units = [Version2Unit(element) for element in self._root.iter("{*}unit")]
            self._declaring, source_attribute, self._target_attribute = [self._root], "srcLang", "trgLang"
        else:
            self._units = [Version1Unit(element) for element in self._root.iter("{*}trans-unit")]
            self._declaring = children(self._root, "file")
            source_attribute, self._target_attribute = "source-language", "target-language"
        self._segments = [segment for unit in self._units for segment in unit.segments]
        self.declared_sources = [element.get(source_attribute, "") for element in self._declaring]
        self.declared_targets = [element.get(self._target_attribute, "") for element in self._declaring]
        if not any(self.declared_targets):  # before XLIFF 1.2, the targets said it themselves
            targets = (segment.target for segment in self._segments if segment.target is not None)
            self.declared_targets = [target.get(XML_LANG, "") for target in targets]

    def source_texts(self) -> list[str]:
        return [text_of(segment.source) for segment in self._segments]

    def target_texts(self) -> list[str]:
        pairs = [(text_of(seg.source), text_of(seg.target)) for seg in self._segments if seg.target is not None]
        return [target for source, target in pairs if target.strip() not in {"", source.strip()}]

    def units(self, languages: LanguagePair) -> list[TranslationUnit]:
        syntax = MessageSyntax(accelerator=infer_mark(self.source_texts()))
        return [
            TranslationUnit(content.text, line_of(segment.source), unit.id, syntax)
            for unit, segments in self._untranslated.items()
            for segment, content in segments
        ]

    def _write(self, translations: Sequence[UnitTranslation], languages: LanguagePair) -> TranslatedDocument:
        for element in self._declaring:
            if not declares_language(element.get(self._target_attribute, ""), languages.target):
                element.set(self._target_attribute, languages.target)
        remaining, warnings = iter(translations), list[DocumentWarning]()
        for unit, segments in self._untranslated.items():
            notes = []
            for segment, content in segments:
                segment_warnings = self._fill(unit, segment, content, next(remaining))
                notes += [note_prefix(segment) + warning.note() for warning in segment_warnings]
                warnings += segment_warnings
            unit.replace_notes([segment for segment, _ in segments], notes)
        content_bytes = etree.tostring(self._root.getroottree(), encoding="UTF-8", xml_declaration=True)
        return TranslatedDocument(content_bytes + b"\n", warnings)

    @cached_property
    def _untranslated(self) -> dict[XliffUnit, list[tuple[Segment, InlineContent]]]:
        """The segments that need a translation, by their units."""
        untranslated: dict[XliffUnit, list[tuple[Segment, InlineContent]]] = {}
        for unit in self._units:
            for segment in unit.segments:
                if segment.needs_translation:
                    untranslated.setdefault(unit, []).append((segment, InlineContent(segment.source)))
        return untranslated

    def _fill(
        self, unit: XliffUnit, segment: Segment, content: InlineContent, translation: UnitTranslation
    ) -> list[DocumentWarning]:
        """Write a segment's translation, and return its warnings."""
        if not content.is_well_nested(translation.text):
            warning = TranslationWarning.of("untranslated", 0, len(content.text), text_of(segment.source))
            translation = UnitTranslation(content.text, [warning])
        content.fill(unit.open_target(segment), translation.text, needs_unique_ids=self._is_version_2)
        return [
            DocumentWarning.of(_readable(warning, content), line_of(segment.source), unit.id)
            for warning in translation.warnings
        ]


def _parse(file: DecodedFile) -> Element:
    # The declaration may name an encoding that the text no longer has.
    text = _XML_DECLARATION.sub(lambda declaration: "\n" * declaration[0].count("\n"), file.text)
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
