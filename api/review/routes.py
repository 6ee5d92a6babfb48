"""Reviewing a translated document, segment by segment."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request
from pydantic import Field

from tolmach.api.auth.dependencies import MayTranslate, StoreDep
from tolmach.api.http.schemas import MAX_INTEGER, Label, Limit, Offset, Page, query_page
from tolmach.api.review.schemas import ReviewOutcome, SegmentNumbers, SegmentReview, SegmentView
from tolmach.api.review.service import Review, reviewable_document
from tolmach.api.translation.service import TranslationServiceDep
from tolmach.store import segments
from tolmach.store.segments import SegmentOrder, StateFilter

router = APIRouter(tags=["documents"])

Order = Annotated[SegmentOrder, Query(description="`confidence` puts the most doubtful first.")]
State = Annotated[StateFilter | None, Query(description="Only the segments in this state.")]
Numbers = Annotated[
    list[Annotated[int, Field(ge=1, le=MAX_INTEGER)]] | None,
    Query(max_length=1000, description="Only the segments with these numbers."),
]


@router.get("/documents/{id}/segments")
def list_segments(
    id: Label,
    store: StoreDep,
    key: MayTranslate,
    order: Order = "confidence",
    state: State = None,
    number: Numbers = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Page[SegmentView]:
    """List the segments of a translated document, with their matches, terms and warnings."""
    with store.snapshot() as db:
        query = segments.listed(reviewable_document(db, id, key).id, order, state, number)
        return query_page(db, query, lambda row: SegmentView.of(row, key), limit, offset)


@router.get("/documents/{id}/segment-order")
def get_segment_order(
    id: Label, store: StoreDep, key: MayTranslate, order: Order = "confidence", state: State = None
) -> SegmentNumbers:
    """List the numbers of all segments. A review changes the order, so pages by offset would skip or repeat some."""
    with store.snapshot() as db:
        return SegmentNumbers(numbers=segments.numbers_in_order(db, reviewable_document(db, id, key).id, order, state))


@router.put("/documents/{id}/segments/{number}")
async def review_segment(
    id: Label,
    number: Annotated[int, Path(ge=1, le=MAX_INTEGER)],
    body: SegmentReview,
    request: Request,
    service: TranslationServiceDep,
    key: MayTranslate,
) -> ReviewOutcome:
    """Accept or correct a segment, write it to the document's memory, and translate again those that it bears on."""
    review = Review(service, key, id, number, body)
    return await service.admission.run_uncharged(key, request, len(body.target or ""), review.carry_out)
