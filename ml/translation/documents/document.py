"""What documents of all formats have in common: units go to the pipeline, and a file with warnings comes back."""

import re
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.matching import literal_key
from tolmach.ml.core.memory import Memory
from tolmach.ml.translation.documents.xliff_inline import TagSpelling
from tolmach.ml.translation.markup.formats import parse_markup
from tolmach.ml.translation.options import MessageSyntax, TextOptions
from tolmach.ml.translation.passages import OBJECT_CHAR, passages_of
from tolmach.ml.translation.results import (
    Match,
    Origin,
    TranslatedPassage,
    Translation,
    TranslationWarning,
    WarningCode,
)

ReviewState = Literal["unreviewed", "accepted", "edited"]

LINE_BREAK = re.compile(r"\r\n?|\n")

_BATCH_CHARACTERS, _BATCH_UNITS = 50_000, 2000
_MAX_ID_CHARACTERS = 200


class DecodedFile(NamedTuple):
    """A file that was sent for translation, as text."""

    name: str
    text: str
    needs_bom: bool
    """True if the program that wrote it may misread UTF-8 without one: it had a BOM, or another encoding."""
    guessed_encoding: str = ""  # the name of its encoding, if that had to be guessed


@dataclass(frozen=True)
class TranslationUnit:
    """A text that the pipeline translates by itself: a message, a segment, a paragraph or a page."""

    text: str
    line: int  # of the file, on which it starts
    id: str | None = None  # its msgid, or its id in XLIFF
    syntax: MessageSyntax = field(default_factory=MessageSyntax)
    plural: "PluralForm | None" = None


class PluralForm(NamedTuple):
    """What a unit must know of its message if it is one of that message's plural forms."""

    msgid_plural: str  # against whose arguments `msgfmt` checks every form
    is_for_one_number: bool  # and so may leave that number out


class Provenance(NamedTuple):
    """Where a translation has come from, how good it is estimated to be, and what a reviewer has made of it."""

    origin: Origin = "model"
    confidence: float = 0.0
    is_context_match: bool = False  # a memory has it, as it is, for the very same source and context
    state: ReviewState = "unreviewed"

    @property
    def needs_review(self) -> bool:
        """Whether nobody has approved this translation for this message, either here or by way of a memory."""
        return self.state == "unreviewed" and not self.is_context_match


class UnitTranslation(NamedTuple):
    """The translation of one unit: its text, its warnings, and what a reviewer is shown beside it."""

    text: str
    warnings: Sequence[TranslationWarning]
    provenance: Provenance = Provenance()
    matches: Sequence[Match] = ()
    passages: Sequence[TranslatedPassage] = ()

    @classmethod
    def of(cls, translation: Translation) -> Self:
        """Return what a document needs of the pipeline's answer."""
        provenance = Provenance(translation.origin, translation.confidence)
        return cls(translation.text, translation.warning_details, provenance, translation.matches, translation.passages)


class DocumentWarning(BaseModel):
    """A fault that is left in a translated file, with its place in the file that was sent."""

    code: WarningCode
    """The kind of fault. It stays the same in every release, while the message may change."""
    message: str
    line: int
    """The line in the file that was sent."""
    unit: str | None
    """The msgid in a PO file, and the unit's id in XLIFF."""
    subject: str
    """The thing concerned: a term, a number, a word, or the beginning of the sentence."""

    @classmethod
    def of(cls, warning: TranslationWarning, line: int, unit: str | None = None) -> Self:
        """Return the pipeline's warning, placed at a line and in a unit of the file."""
        unit = unit and unit[:_MAX_ID_CHARACTERS]
        return cls(code=warning.code, message=warning.message, line=line, unit=unit, subject=warning.subject)

    def note(self) -> str:
        """Return the warning as one line without its place, for a reviewer who sees it beside the translation."""
        subject = "" if self.subject in self.message else f' "{self.subject}"'
        return " ".join(f"[{self.code}] {self.message}{subject}".split())

    def __str__(self) -> str:
        unit = f" ({' '.join(self.unit.split())})" if self.unit else ""
        return f"Line {self.line:,}{unit}: {self.note()}"


class TranslatedDocument(NamedTuple):
    """A translated file, with the warnings about it."""

    content: bytes  # in UTF-8
    warnings: list[DocumentWarning]


class TranslatableDocument(ABC):
    """A file of one format, which gives its text as units and writes itself anew with their translations."""

    options = TextOptions()
    has_messages = False  # True if each unit is a segment of the review, and False if each of a unit's blocks is
    has_inline_codes = False  # True if its units have the tags of `xliff_inline`

    def __init__(self, file: DecodedFile) -> None:
        self.name = file.name
        self.declared_sources: list[str] = []  # language tags as the file spells them, for each of its parts
        self.declared_targets: list[str] = []
        self._guessed_encoding = file.guessed_encoding

    @abstractmethod
    def source_texts(self) -> list[str]:
        """Return its source text without markup, to tell its language by."""

    def target_texts(self) -> list[str]:
        """Return the translations that it has already, without those that only copy their source."""
        return []

    @abstractmethod
    def units(self, languages: LanguagePair) -> list[TranslationUnit]:
        """Return the texts that are to be translated in this direction, in order."""

    @staticmethod
    def usable(text: str, translation: UnitTranslation) -> UnitTranslation:
        """Return the translation of a unit's text as the format can take it, which as a rule is as it is."""
        return translation

    def write(self, translations: Sequence[UnitTranslation], languages: LanguagePair) -> TranslatedDocument:
        """Return the file with a translation for each of its `units`. A document is written once."""
        written = self._write(translations, languages)
        if self._guessed_encoding:
            warning = TranslationWarning.of("encoding_guessed", 0, 0, self._guessed_encoding)
            written.warnings.insert(0, DocumentWarning.of(warning, line=1))
        return written

    @abstractmethod
    def _write(self, translations: Sequence[UnitTranslation], languages: LanguagePair) -> TranslatedDocument:
        """Return the file in its own format, with the warnings about its units."""


def batch_units(units: Sequence[TranslationUnit]) -> Iterator[list[TranslationUnit]]:
    """Yield the units in runs that are small enough for one call of the pipeline."""
    batch: list[TranslationUnit] = []
    characters = 0
    for unit in units:
        batch.append(unit)
        characters += len(unit.text)
        if characters >= _BATCH_CHARACTERS or len(batch) == _BATCH_UNITS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def translate_units(
    units: Sequence[TranslationUnit],
    options: TextOptions,
    languages: LanguagePair,
    translate: Callable[[list[str], list[MessageSyntax]], list[Translation]],
    memory: Memory | None = None,
) -> list[UnitTranslation]:
    """Return a translation for each unit. A broken message is copied with a warning, and costs the others nothing.

    `memory` is the one that `translate` uses. It is asked which of its matches were made for these very messages.
    """
    copies = [_copy_if_broken(unit, options, languages) for unit in units]
    intact = [unit for unit, copy in zip(units, copies, strict=True) if copy is None]
    translations = iter(translate([unit.text for unit in intact], [unit.syntax for unit in intact]))
    results = [copy or UnitTranslation.of(next(translations)) for copy in copies]
    if memory is not None and options.format == "text":
        _mark_context_matches(units, results, memory)
    return results


def _mark_context_matches(units: Sequence[TranslationUnit], results: list[UnitTranslation], memory: Memory) -> None:
    """Mark each result that is word for word a memory's entry for the same source and context, and has no warning."""
    indexes = [i for i, result in enumerate(results) if result.provenance.origin == "memory" and not result.warnings]
    queries = [(units[index].text, units[index].syntax.context) for index in indexes]
    for index, (text, context), entries in zip(indexes, queries, memory.exact_entries(queries), strict=True):
        spelling, result = TagSpelling(text), results[index]
        pair = literal_key(spelling.source), literal_key(spelling.shown(result.text))
        if any((literal_key(e.source), literal_key(e.target)) == pair and e.context == context for e in entries):
            results[index] = result._replace(provenance=result.provenance._replace(is_context_match=True))


def _copy_if_broken(unit: TranslationUnit, options: TextOptions, languages: LanguagePair) -> UnitTranslation | None:
    """Return a copy of a message that cannot be parsed, with a warning, or None if it can be translated.

    In any other format than plain text, the unit is the whole file, so its refusal is the document's.
    """
    if options.format != "text":
        return None
    try:
        parse_markup(unit.text, options, languages, unit.syntax)
    except InputError as error:
        warning = TranslationWarning.of("untranslated", 0, len(unit.text), unit.text)
        return UnitTranslation(unit.text, [warning.model_copy(update={"message": f"It is left untranslated. {error}"})])
    return None


def prose_of(text: str, options: TextOptions, language: str) -> list[str]:
    """Return the passages of a text that would be translated from this language, without their markup."""
    skeleton = parse_markup(text, options, LanguagePair(source=language, target=language), MessageSyntax())
    return [passage.text.replace(OBJECT_CHAR, " ") for passage in passages_of(skeleton) if passage.text.strip()]


def warnings_by_line(unit: TranslationUnit, translation: UnitTranslation) -> list[DocumentWarning]:
    """Return a unit's warnings with their lines in the file. The unit's text must be a stretch of the file itself."""
    line_starts = [match.end() for match in LINE_BREAK.finditer(unit.text)] if translation.warnings else []
    return [
        DocumentWarning.of(warning, unit.line + bisect_right(line_starts, warning.start))
        for warning in translation.warnings
    ]
