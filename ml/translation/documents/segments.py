"""A translated document as the segments that a reviewer sees, and from revised segments to the file again.

A segment is a message of a PO or XLIFF file, or a block of a text or a page. Each knows enough of its place in the file
to be checked and translated again without the file, which is read only to write a download.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from markdown_it.common.utils import normalizeReference
from pydantic import BaseModel

from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.memory import Entry
from tolmach.ml.translation.documents.accelerator_marks import AcceleratorMark
from tolmach.ml.translation.documents.document import (
    LINE_BREAK,
    DocumentWarning,
    PluralForm,
    Provenance,
    TranslatableDocument,
    TranslationUnit,
    UnitTranslation,
)
from tolmach.ml.translation.documents.xliff_inline import TagSpelling
from tolmach.ml.translation.options import MessageSyntax, TextFormat
from tolmach.ml.translation.passages import Range
from tolmach.ml.translation.results import Match, TranslatedPassage, TranslationWarning

_MAX_ID_CHARACTERS = 200
_MAX_FRAME_CHARACTERS = 200  # on each side of a block
_ATTRIBUTE_START = re.compile(r"""[\w:-]\s*=\s*(?P<quote>["']?)\s*\Z""")
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_DEFINED_LABEL = re.compile(r"^[ \t>]*+\[([^\[\]\n]{1,500}+)\]:", re.MULTILINE)
_LABEL = re.compile(r"\[([^\[\]]{1,500}+)\]")


class Placement(BaseModel):
    """Where a segment lies in its file, and how it is read there."""

    unit: int  # the index of its unit
    target: Range | None = None  # of a block, in its unit's first translation; None for a message
    flat_source: str | None = None  # what the pipeline reads, if that is not what people see
    # A block is read within this frame, which stands for the markup around it: `<img alt="` and `">`.
    before: str = ""
    after: str = ""
    formats: frozenset[str] = frozenset()
    accelerator: AcceleratorMark | None = None
    from_program: bool = False
    count: int | None = None
    plural: PluralForm | None = None


@dataclass(frozen=True)
class Segment:
    """A source with its present translation, both as people see them."""

    number: int  # from 1
    first_form: int  # the number of the first plural form of its message, or else its own
    line: int
    unit: str | None
    context: str
    source: str
    target: str
    placement: Placement
    provenance: Provenance
    matches: Sequence[Match] = ()
    terms: Sequence[tuple[str, str]] = ()
    warnings: Sequence[DocumentWarning] = ()

    @property
    def is_block(self) -> bool:
        """Whether it is a part of a text or a page, and not a message."""
        return self.placement.target is not None

    @property
    def spelling(self) -> TagSpelling:
        """What turns its tags into the pipeline's, and back."""
        return TagSpelling(self.placement.flat_source or "")

    @property
    def syntax(self) -> MessageSyntax:
        """What its file says about it."""
        place = self.placement
        return MessageSyntax(place.formats, place.accelerator, place.from_program, place.count, self.context)

    @property
    def entry(self) -> Entry:
        """What a memory learns from it."""
        return Entry(self.source, self.target, self.context)

    def framed(self, text: str) -> str:
        """Return its source or a translation within the markup that it needs to be read as in its file."""
        return self.placement.before + text + self.placement.after

    def as_unit(self) -> TranslationUnit:
        """Return what the pipeline is given to translate this segment alone."""
        text = self.framed(self.placement.flat_source or self.source)
        return TranslationUnit(text, self.line, self.unit, self.syntax, self.placement.plural)

    def with_translation(self, translation: UnitTranslation) -> "Segment | None":
        """Return the segment with this translation of `as_unit`, or None if a block has been read otherwise alone."""
        if not self.is_block:
            return replace(
                self,
                target=self.spelling.shown(translation.text),
                provenance=translation.provenance,
                matches=translation.matches,
                terms=list(dict.fromkeys(term for passage in translation.passages for term in passage.terms)),
                warnings=[DocumentWarning.of(warning, self.line, self.unit) for warning in translation.warnings],
            )
        start = len(self.placement.before)
        end = start + len(self.source)
        passage = next((passage for passage in translation.passages if passage.source == (start, end)), None)
        if passage is None:
            return None
        warnings = [warning for warning in translation.warnings if start <= warning.start < end]
        return self._with_passage(passage, translation.text, warnings)

    def _with_passage(self, passage: TranslatedPassage, text: str, warnings: Sequence[TranslationWarning]) -> "Segment":
        """Return the block with the translation that this passage has in `text`."""
        offsets = (warning.start - passage.source[0] for warning in warnings)
        lines = (self.line + len(LINE_BREAK.findall(self.source, 0, offset)) for offset in offsets)
        return replace(
            self,
            target=text[slice(*passage.target)],
            provenance=Provenance(passage.origin, passage.confidence),
            matches=passage.matches,
            terms=list(dict.fromkeys(passage.terms)),
            warnings=[DocumentWarning.of(warning, line) for warning, line in zip(warnings, lines, strict=True)],
        )


def segments_of(
    document: TranslatableDocument, units: Sequence[TranslationUnit], translations: Sequence[UnitTranslation]
) -> Iterator[Segment]:
    """Yield the segments of a document whose units have these translations, in the order of the file."""
    if document.has_messages:
        yield from _messages(document, units, translations)
        return
    number = 1
    for index, (unit, translation) in enumerate(zip(units, translations, strict=True)):
        for block in _blocks(index, unit, translation, document.options.format, number):
            number += 1
            yield block


def blank_message(kind: type[TranslatableDocument], unit: TranslationUnit, number: int, first_form: int) -> Segment:
    """Return the segment for a unit of a PO or XLIFF file, as yet without a translation."""
    source = TagSpelling(unit.text).source if kind.has_inline_codes else unit.text
    placement = Placement(
        unit=number - 1,
        flat_source=None if source == unit.text else unit.text,
        formats=unit.syntax.formats,
        accelerator=unit.syntax.accelerator,
        from_program=unit.syntax.from_program,
        count=unit.syntax.count,
        plural=unit.plural,
    )
    unit_id = unit.id and unit.id[:_MAX_ID_CHARACTERS]
    return Segment(number, first_form, unit.line, unit_id, unit.syntax.context, source, "", placement, Provenance())


def write_revised(
    document: TranslatableDocument, languages: LanguagePair, first_texts: Sequence[str], segments: Iterable[Segment]
) -> bytes:
    """Return the file with the present translations of its segments, which come in their order.

    A file of messages needs all of them. Any other needs only those that have changed, and `first_texts`, which are
    the first translations of its units.
    """
    if document.has_messages:
        return document.write(list(map(_as_translation, segments)), languages).content
    parts: defaultdict[int, list[str]] = defaultdict(list)
    positions = [0] * len(first_texts)
    for segment in segments:
        assert segment.placement.target
        index, (start, end) = segment.placement.unit, segment.placement.target
        parts[index] += [first_texts[index][positions[index] : start], segment.target]
        positions[index] = end
    texts = ("".join(parts.get(index, ())) + text[positions[index] :] for index, text in enumerate(first_texts))
    return document.write([UnitTranslation(text, ()) for text in texts], languages).content


def distinct_warnings(forms: Sequence[Sequence[DocumentWarning]]) -> list[DocumentWarning]:
    """Return the warnings of a segment, or of a message's plural forms without the faults that those share."""
    if len(forms) == 1:
        return list(forms[0])
    return list({(warning.code, warning.subject): warning for form in forms for warning in form}.values())


def _messages(
    document: TranslatableDocument, units: Sequence[TranslationUnit], translations: Sequence[UnitTranslation]
) -> Iterator[Segment]:
    first_form = 0
    for index, (unit, translation) in enumerate(zip(units, translations, strict=True)):
        previous = units[index - 1]
        if not (index and unit.plural and (previous.line, previous.id) == (unit.line, unit.id)):
            first_form = index + 1
        blank = blank_message(type(document), unit, index + 1, first_form)
        segment = blank.with_translation(document.usable(unit.text, translation))
        assert segment
        yield segment


def _blocks(
    index: int, unit: TranslationUnit, translation: UnitTranslation, text_format: TextFormat, first_number: int
) -> Iterator[Segment]:
    """Yield a segment for each block of a unit, with the warnings that begin within it."""
    passages = list(_without_overlaps(translation.passages))
    line_starts = [match.end() for match in LINE_BREAK.finditer(unit.text)]
    starts = [passage.source[0] for passage in passages]
    warnings: defaultdict[int, list[TranslationWarning]] = defaultdict(list)
    for warning in translation.warnings:
        position = bisect_right(starts, warning.start) - 1
        if position >= 0 and warning.start < passages[position].source[1]:
            warnings[position].append(warning)

    framer = _Framer(unit.text, text_format)
    for position, passage in enumerate(passages):
        start, end = passage.source
        before, after = framer.frame(start, end)
        placement = Placement(unit=index, target=passage.target, before=before, after=after)
        number, line = first_number + position, unit.line + bisect_right(line_starts, start)
        blank = Segment(number, number, line, None, "", unit.text[start:end], "", placement, Provenance())
        yield blank._with_passage(passage, translation.text, warnings.get(position, ()))


def _without_overlaps(passages: Sequence[TranslatedPassage]) -> Iterator[TranslatedPassage]:
    """Yield the passages that can be replaced each by itself, in the order of the translation."""
    end = 0
    for passage in sorted(passages, key=lambda passage: (passage.target[0], -passage.target[1])):
        if passage.target[0] >= end and passage.source[0] < passage.source[1]:
            end = passage.target[1]
            yield passage


def _as_translation(message: Segment) -> UnitTranslation:
    warnings = [
        TranslationWarning(code=warning.code, message=warning.message, start=0, end=0, subject=warning.subject)
        for warning in message.warnings
    ]
    return UnitTranslation(message.spelling.flat(message.target), warnings, message.provenance)


class _Frame(NamedTuple):
    before: str = ""
    after: str = ""


class _Framer:
    """Finds for each block of a text a little markup within which it is read as it is in the whole text."""

    def __init__(self, text: str, text_format: TextFormat) -> None:
        self._text = text
        self._format = text_format
        labels = _DEFINED_LABEL.findall(text) if text_format == "markdown" else []
        self._labels = set(map(normalizeReference, labels))

    def frame(self, start: int, end: int) -> _Frame:
        """Return the frame of the block with this range."""
        if self._format == "text":
            return _Frame()
        before = self._text[max(start - _MAX_FRAME_CHARACTERS, 0) : start]
        attribute = _ATTRIBUTE_START.search(before)
        if attribute and before.rfind(">") <= before.rfind("<"):
            return _Frame(f"<img alt={attribute['quote']}", f"{attribute['quote']}>")
        if self._format != "markdown":
            return _Frame()

        before = LINE_BREAK.split(before)[-1].lstrip(" \t\ufeff")
        after = LINE_BREAK.split(self._text[end : end + _MAX_FRAME_CHARACTERS])[0]
        if _CELL_BORDER.search(before + " " + after):
            before, after = "| ", " |\n|-|"
        elif before.endswith(">") and "<" in before:  # within a block of HTML
            before, after = "<div>", "</div>"
        used = (label for label in _LABEL.findall(self._text, start, end) if normalizeReference(label) in self._labels)
        return _Frame(before, after + "".join(f"\n\n[{label}]: #" for label in dict.fromkeys(used)))
