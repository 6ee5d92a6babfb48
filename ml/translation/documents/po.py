"""gettext catalogues. Each entry that lacks a translation gets one, and all others stay as they are spelt."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.memory_entries import plural_context
from tolmach.ml.translation.documents.accelerator_marks import MARKS, AcceleratorMark, infer_mark
from tolmach.ml.translation.documents.document import (
    DecodedFile,
    DocumentWarning,
    PluralForm,
    Provenance,
    TranslatableDocument,
    TranslatedDocument,
    TranslationUnit,
    UnitTranslation,
)
from tolmach.ml.translation.documents.languages import declares_language
from tolmach.ml.translation.documents.po_plurals import PluralRule
from tolmach.ml.translation.documents.po_syntax import (
    CatalogEntry,
    is_flag_comment,
    read_entries,
    with_utf8_escapes,
    write_field,
)
from tolmach.ml.translation.options import MessageSyntax
from tolmach.ml.translation.results import TranslationWarning

_COMMENT_PREFIX = "# Tolmach: "  # a translator's comment, which `msgmerge` keeps
_FORMAT_FLAG = re.compile(r"(?<!\S)(?!no-|impossible-)(?:possible-)?(\S+)-format(?!\S)")
_QT_FORMATS = frozenset(["qt", "qt-plural", "kde", "kde-kuit"])
# Messages by which GNOME and KDE ask the translator for a name or a setting. Their copies mean the default.
_NO_TEXT = re.compile(r"translator[-_]credits|Your (?:names|emails)|(?:default|calendar):\S+|QT_LAYOUT_DIRECTION")


@dataclass
class _IncompleteEntry:
    """An entry that lacks translations."""

    entry: CatalogEntry
    keywords: list[str]  # of all the msgstrs that it needs
    units: dict[str, TranslationUnit]  # for those of them that are empty


class PoDocument(TranslatableDocument):
    """A gettext catalogue or template, in which each empty `msgstr` is a unit."""

    has_messages = True

    def __init__(self, file: DecodedFile) -> None:
        super().__init__(file)
        self._newline = "\r\n" if file.text.partition("\n")[0].endswith("\r") and "\n" in file.text else "\n"
        text = file.text.replace("\r\n", "\n") if "\n" in file.text else file.text.replace("\r", "\n")
        self._text = with_utf8_escapes(text)
        entries = read_entries(self._text, self.name)
        self._header = next((entry for entry in entries if entry.is_header and not entry.is_plural), None)
        self._entries = [entry for entry in entries if entry.msgid]
        if not self._entries:
            raise InputError(f"{self.name} has no messages. Is it a PO file?")
        self.declared_sources = [self._header_value("X-Source-Language")]
        self.declared_targets = [self._header_value("Language")]

    def source_texts(self) -> list[str]:
        return [entry.msgid for entry in self._entries]

    def target_texts(self) -> list[str]:
        return [
            msgstr.value
            for entry in self._entries
            for msgstr in entry.msgstrs
            if msgstr.value not in {"", entry.msgid, entry.value("msgid_plural")}
        ]

    def units(self, languages: LanguagePair) -> list[TranslationUnit]:
        incomplete_entries = self._incomplete_entries(self._plural_rule(languages.target))
        return [
            unit
            for incomplete in incomplete_entries
            if _is_translatable(incomplete.entry)
            for unit in incomplete.units.values()
        ]

    def _write(self, translations: Sequence[UnitTranslation], languages: LanguagePair) -> TranslatedDocument:
        rule = self._plural_rule(languages.target)
        remaining = iter(translations)
        edits = [self._edit_header(languages.target, rule)]
        warnings: list[DocumentWarning] = []
        for incomplete in self._incomplete_entries(rule):
            entry = incomplete.entry
            if _is_translatable(entry):
                msgstrs = {keyword: next(remaining) for keyword in incomplete.units}
            else:
                msgstrs = {keyword: _untranslated(entry) for keyword in incomplete.units}
            entry_warnings = _distinct_warnings(entry, list(msgstrs.values()))
            edits.append((entry.start, entry.end, self._write_entry(incomplete, msgstrs, entry_warnings)))
            warnings += entry_warnings

        parts: list[str] = []
        position = 0
        for start, end, replacement in sorted(edits):
            parts += [self._text[position:start], replacement]
            position = end
        text = "".join([*parts, self._text[position:]]).removesuffix("\n") + "\n"
        return TranslatedDocument(text.replace("\n", self._newline).encode(), warnings)

    def _incomplete_entries(self, rule: PluralRule) -> Iterator[_IncompleteEntry]:
        """Yield each entry that has an empty `msgstr`, with a unit for each of its empty forms."""
        mark = self._accelerator_mark()
        for entry in self._entries:
            syntax = MessageSyntax(_formats(entry), mark, from_program=True, context=entry.value("msgctxt"))
            units: dict[str, TranslationUnit] = {}
            keywords = [f"msgstr[{form}]" for form in range(len(rule.numbers))] if entry.is_plural else ["msgstr"]
            for form, keyword in enumerate(keywords):
                if entry.value(keyword):
                    continue
                if entry.is_plural:
                    units[keyword] = _plural_unit(entry, form, rule, syntax)
                else:
                    units[keyword] = TranslationUnit(entry.msgid, entry.line, entry.msgid, syntax)
            if units:
                yield _IncompleteEntry(entry, keywords, units)

    def _accelerator_mark(self) -> AcceleratorMark | None:
        """Return the mark of the file's accelerators, by its header, its formats or its messages."""
        declared = self._header_value("X-Accelerator-Marker")
        if declared:
            return next((mark for mark in MARKS if declared.startswith(mark)), None)
        is_qt = self._header_value("X-Qt-Contexts") or any(_formats(entry) & _QT_FORMATS for entry in self._entries)
        return "&" if is_qt else infer_mark(self.source_texts())

    def _plural_rule(self, language: str) -> PluralRule:
        """Return the file's own rule, unless it is only a template's: no language or translation goes with it."""
        rule = PluralRule.parse(self._header_value("Plural-Forms"))
        is_in_use = any(msgstr.value for entry in self._entries if entry.is_plural for msgstr in entry.msgstrs)
        if rule and (is_in_use or declares_language(self._header_value("Language"), language)):
            return rule
        usual = PluralRule.of_language(language)
        return rule if rule and rule.numbers == usual.numbers else usual

    def _header_lines(self) -> list[str]:
        return list(filter(None, self._header.value("msgstr").split("\n"))) if self._header else []

    def _header_value(self, name: str) -> str:
        values = (line.partition(":")[2].strip() for line in self._header_lines() if _is_named(line, name))
        return next(values, "")

    def _edit_header(self, language: str, rule: PluralRule) -> tuple[int, int, str]:
        """Return the range of the text to replace, and what goes there, for the header to fit the new file."""
        values = {"Content-Type": "text/plain; charset=UTF-8", "Plural-Forms": rule.header}
        if not declares_language(self._header_value("Language"), language):
            values = {"Language": language.replace("-", "_")} | values
        lines = self._header_lines()
        for name, value in values.items():
            index = next((index for index, line in enumerate(lines) if _is_named(line, name)), len(lines))
            lines[index : index + 1] = [f"{name}: {value}"]

        msgstr = write_field("msgstr", "".join(f"{line}\n" for line in lines))
        if self._header is None:
            return 0, 0, f'msgid ""\n{msgstr}\n\n'
        if lines == self._header_lines():
            return 0, 0, ""
        return self._header.msgstrs[0].start, self._header.end, msgstr

    def _write_entry(
        self, incomplete: _IncompleteEntry, msgstrs: dict[str, UnitTranslation], warnings: list[DocumentWarning]
    ) -> str:
        """Return an entry's text with its new `msgstrs`, and their origins, scores and warnings as comments.

        It is fuzzy if any of them needs a review, or if it has other forms, which were fuzzy.
        """
        entry = incomplete.entry
        comments = [
            line for line in entry.comments if not is_flag_comment(line) and not line.startswith(_COMMENT_PREFIX)
        ]
        has_fuzzy_forms = "fuzzy" in entry.flags and len(msgstrs) < len(incomplete.keywords)
        is_fuzzy = has_fuzzy_forms or any(msgstr.provenance.needs_review for msgstr in msgstrs.values())
        flags = ["fuzzy"] * is_fuzzy + [flag for flag in dict.fromkeys(entry.flags) if flag != "fuzzy"]
        notes = [warning.note() for warning in warnings]
        if _is_translatable(entry):
            notes += [_provenance_note(keyword, msgstr.provenance) for keyword, msgstr in msgstrs.items()]
        lines = [_COMMENT_PREFIX + note for note in notes] + [line for line in comments if not line.startswith("#|")]
        if flags:
            lines.append("#, " + ", ".join(flags))
        if is_fuzzy:  # the previous source comes last
            lines += [line for line in comments if line.startswith("#|")]
        for keyword, field in entry.fields.items():
            if not keyword.startswith("msgstr"):
                lines.append(self._text[field.start : field.end])
        for keyword in incomplete.keywords:
            if keyword in msgstrs:
                lines.append(write_field(keyword, msgstrs[keyword].text))
            else:
                lines.append(self._text[entry.fields[keyword].start : entry.fields[keyword].end])
        # Forms beyond the rule's are somebody's work, unless they are empty.
        surplus = entry.msgstrs[len(incomplete.keywords) :]
        if any(field.value for field in surplus):
            lines.append(self._text[surplus[0].start : entry.end])
        return "\n".join(lines)


def _plural_unit(entry: CatalogEntry, form: int, rule: PluralRule, syntax: MessageSyntax) -> TranslationUnit:
    """Return the unit for one plural form. Several forms may have one source, so its number joins its context."""
    plural = entry.value("msgid_plural") or entry.msgid
    source, count = rule.source(form, entry.msgid, plural, syntax)
    syntax = replace(syntax, count=count, context=plural_context(syntax.context, form))
    return TranslationUnit(source, entry.line, entry.msgid, syntax, PluralForm(plural, len(rule.numbers[form]) == 1))


def _provenance_note(keyword: str, provenance: Provenance) -> str:
    """Return the comment on where a `msgstr` has come from, such as `origin=model score=0.62`."""
    form = "" if keyword == "msgstr" else f"{keyword} "
    if provenance.state == "edited":
        return f"{form}origin=reviewer"
    review = " accepted" if provenance.state == "accepted" else ""
    return f"{form}origin={provenance.origin} score={provenance.confidence:.2f}{review}"


def _formats(entry: CatalogEntry) -> frozenset[str]:
    """Return the format languages that an entry's flags name, such as `c` for `c-format`."""
    return frozenset(_FORMAT_FLAG.findall(" ".join(entry.flags)))


def _is_named(header_line: str, name: str) -> bool:
    return header_line.partition(":")[0].strip().lower() == name.lower()


def _is_translatable(entry: CatalogEntry) -> bool:
    """Return whether an entry is text for people, and `msgfmt` would accept a translation of it."""
    return not _NO_TEXT.fullmatch(entry.msgid) and _newlines_agree(entry)


def _newlines_agree(entry: CatalogEntry) -> bool:
    """Return whether the singular and the plural begin and end alike, with a line break or without.

    `msgfmt` accepts no translation at all of a message whose two sources begin or end differently.
    """
    sources = [entry.msgid, entry.value("msgid_plural")] if entry.is_plural else []
    return len({(source.startswith("\n"), source.endswith("\n")) for source in sources}) <= 1


def _untranslated(entry: CatalogEntry) -> UnitTranslation:
    """Return what is written for an entry that is not translated: a copy or nothing, with a warning."""
    warning = TranslationWarning.of("untranslated", 0, len(entry.msgid), entry.msgid)
    return UnitTranslation(entry.msgid if _newlines_agree(entry) else "", [warning])


def _distinct_warnings(entry: CatalogEntry, msgstrs: list[UnitTranslation]) -> list[DocumentWarning]:
    """Return an entry's warnings, each once, since plural forms from one source often share a fault."""
    warnings = {(warning.code, warning.subject): warning for msgstr in msgstrs for warning in msgstr.warnings}
    return [DocumentWarning.of(warning, entry.line, entry.msgid) for warning in warnings.values()]
