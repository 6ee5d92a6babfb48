"""The segments of translated documents, which reviewers change.

Whoever changes a segment first calls `begin_change`, which locks its document's row. Changes to one document therefore
take turns, and its counts stay right.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Literal

from sqlalchemy import Select, delete, insert, select, update
from sqlalchemy.orm import Session

from tolmach.store import tenancy
from tolmach.store.errors import NotFound
from tolmach.store.tables import DocumentSegment, DocumentTask, JsonObject

SegmentOrder = Literal["confidence", "file"]
StateFilter = Literal["unreviewed", "reviewed"]

_WARNED_ROWS_AT_ONCE = 200


def add(db: Session, document_id: str, rows: Sequence[Mapping[str, Any]]) -> None:
    """Add segments to a document, each given as the values of its columns."""
    shared = {"project": tenancy.current(), "document_id": document_id, "revision": 0}
    db.execute(insert(DocumentSegment), [{**row, **shared} for row in rows], execution_options={"render_nulls": True})


def remove_all(db: Session, document_id: str) -> None:
    """Remove the segments that an earlier attempt at a document has left."""
    removal = delete(DocumentSegment).filter_by(document_id=document_id)
    db.execute(removal, execution_options={"synchronize_session": False})


def listed(
    document_id: str,
    order: SegmentOrder = "file",
    state: StateFilter | None = None,
    numbers: Collection[int] | None = None,
) -> Select[DocumentSegment]:
    """Select a document's segments, or those in one state or with these numbers."""
    query = select(DocumentSegment).filter_by(document_id=document_id)
    if state:
        is_unreviewed = DocumentSegment.state == "unreviewed"
        query = query.where(is_unreviewed if state == "unreviewed" else ~is_unreviewed)
    if numbers is not None:
        query = query.where(DocumentSegment.number.in_(numbers))
    if order == "confidence":
        query = query.order_by(DocumentSegment.confidence)
    return query.order_by(DocumentSegment.number)


def numbers_in_order(db: Session, document_id: str, order: SegmentOrder, state: StateFilter | None) -> list[int]:
    """Return the numbers of the segments that `listed` selects."""
    return list(db.scalars(listed(document_id, order, state).with_only_columns(DocumentSegment.number)))


def changed(document_id: str) -> Select[DocumentSegment]:
    """Select the segments that have been reviewed or translated again, in the order of the file."""
    return listed(document_id).where(DocumentSegment.revision > 0)


def get(db: Session, task: DocumentTask, number: int) -> DocumentSegment:
    """Return one segment, or raise `NotFound`."""
    segment = db.scalar(listed(task.id, numbers=[number]))
    if segment is None:
        raise NotFound(f"{task.name} has {task.num_segments or 0:,} segments, and none with the number {number}.")
    return segment


def forms_of(db: Session, document_id: str, first_forms: Collection[int], max_forms: int) -> list[DocumentSegment]:
    """Return all segments of the messages that begin with these, none of which has more than `max_forms`."""
    numbers = {first + form for first in first_forms for form in range(max_forms)}
    return list(db.scalars(listed(document_id, numbers=numbers).where(DocumentSegment.first_form.in_(first_forms))))


def warnings_of(db: Session, document_id: str) -> Iterator[tuple[int, list[JsonObject]]]:
    """Yield the `first_form` and the warnings of each segment that has any, in order, and read them lazily."""
    columns = DocumentSegment.number, DocumentSegment.first_form, DocumentSegment.warnings
    query = listed(document_id).with_only_columns(*columns).where(DocumentSegment.has_warnings)
    last_number = 0
    while rows := db.execute(query.where(DocumentSegment.number > last_number).limit(_WARNED_ROWS_AT_ONCE)).all():
        yield from ((row.first_form, row.warnings) for row in rows)
        last_number = rows[-1].number


def begin_change(db: Session, document_id: str) -> DocumentTask:
    """Lock a document's row, count one more revision, and return the row. Raise `NotFound` if it has been deleted."""
    counting = update(DocumentTask).filter_by(id=document_id).values(revision=DocumentTask.revision + 1)
    task = db.scalar(counting.returning(DocumentTask).execution_options(populate_existing=True))
    if task is None:
        raise NotFound(f"The document {document_id!r} has been deleted.")
    return task


def clear_matches(db: Session, memory_id: str) -> None:
    """Forget the entries that segments show as their matches, in all documents that were translated with a memory."""
    of_memory = DocumentSegment.document_id.in_(select(DocumentTask.id).filter_by(memory_id=memory_id))
    clearing = update(DocumentSegment).where(of_memory).values(matches=[])
    db.execute(clearing, execution_options={"synchronize_session": False})
