"""The requests and answers of a review."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field

from tolmach.api.http.schemas import MAX_INTEGER, LongText, View
from tolmach.api.memories.access import visible_matches
from tolmach.ml.core.settings import Settings
from tolmach.ml.translation.documents.document import DocumentWarning
from tolmach.ml.translation.results import Match, Origin
from tolmach.store.tables import DocumentSegment, Key, SegmentState

SavedAs = Literal["entry", "suggestion"]


class SegmentView(View):
    """A message of a PO or XLIFF file, or a block of a text or a page, with its present translation."""

    number: int
    """Its place in the file, from 1."""
    line: int
    """The line on which it starts in the file that was sent."""
    unit: str | None
    """The msgid in a PO file, and the unit's id in XLIFF."""
    context: str
    """Its `msgctxt` or resource key. That of a plural form ends in the form's number, as in `[1]`."""
    source: str
    """With its inline markup. XLIFF's codes are written as `<g id="1">…</g>` and `<x id="2"/>`."""
    target: str
    state: SegmentState
    origin: Origin
    """Where the translation came from before any review."""
    confidence: float
    """The estimated quality of the translation before any review, from 0 to 1."""
    is_context_match: bool
    """Whether a memory has this translation for the very same source and context, so the file asks for no review."""
    matches: list[Match]
    """The entries that were most like it when it was last translated, the best first."""
    terms: list[tuple[str, str]]
    """The glossary's terms in its source, each with its translation."""
    warnings: list[DocumentWarning]
    """The faults of its translation. A reviewed segment has none."""
    revision: int
    """It grows whenever the segment changes."""
    reviewer: str | None
    """The name of the key or the person that has reviewed it last."""
    reviewed_at: datetime | None

    @classmethod
    def of(cls, row: DocumentSegment, key: Key) -> Self:
        """Return a segment with only those matches that the key may see."""
        view = cls.model_validate(row)
        view.matches = visible_matches(key, view.source, view.matches)
        return view


class SegmentNumbers(View):
    """The order of a document's segments at one moment."""

    numbers: list[int]


class SegmentReview(Settings):
    """What a reviewer has made of a segment."""

    target: LongText | None = None
    """The right translation. If it is left out, the present one is accepted."""
    revision: Annotated[int, Field(ge=0, le=MAX_INTEGER)] | None = None
    """The segment's `revision` as you saw it. If someone has reviewed it otherwise since, the answer is 409."""
    force: bool = False
    """Whether to accept a change to what only looks like a placeholder or a tag."""


class ReviewOutcome(View):
    """What has come of reviewing a segment."""

    segment: SegmentView
    saved_as: SavedAs | None
    """What it has become in the document's memory, if anything."""
    retranslated: list[SegmentView]
    """The unreviewed segments that have changed with it."""
    notes: list[str]
    """Why it has not reached the memory, or why similar segments could not be translated again."""
    num_reviewed: int
    """How many of the document's segments are reviewed now."""
