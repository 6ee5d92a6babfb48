"""A document's warnings: in its files, in its segments once it has been revised, and summed up in its row."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from sqlalchemy.orm import Session

from tolmach.api.documents.files import DocumentFiles
from tolmach.ml.translation.documents.document import DocumentWarning
from tolmach.ml.translation.documents.segments import distinct_warnings
from tolmach.store import segments
from tolmach.store.tables import DocumentTask, JsonObject

MAX_WARNINGS_IN_ROW = 100


def write_warnings(path: Path, warnings: Iterable[DocumentWarning]) -> None:
    """Write warnings to a file, as JSON Lines."""
    path.write_bytes("".join(f"{warning.model_dump_json()}\n" for warning in warnings).encode())


def row_values(first_warnings: Sequence[DocumentWarning], counts: Counter[str]) -> dict[str, Any]:
    """Return by column what a document's row says of its warnings, given the first ones and the counts of all."""
    return {
        "warnings": [str(warning) for warning in first_warnings[:MAX_WARNINGS_IN_ROW]],
        "warning_details": [warning.model_dump() for warning in first_warnings[:MAX_WARNINGS_IN_ROW]],
        "warning_counts": dict((+counts).most_common()),
    }


def present_warnings(db: Session, task: DocumentTask, files: DocumentFiles) -> Iterator[DocumentWarning]:
    """Yield the warnings that a translated document has now, in the order of the file."""
    if not task.revision:
        return _read(files.warnings)
    of_segments = warnings_of_messages(segments.warnings_of(db, task.id))
    return heapq.merge(_read(files.other_warnings), of_segments, key=lambda warning: warning.line)


def warnings_of_messages(rows: Iterable[tuple[int, list[JsonObject]]]) -> Iterator[DocumentWarning]:
    """Yield the warnings of segments, which come in order with their `first_form`, as the document counts them."""
    for _, forms in groupby(rows, key=lambda row: row[0]):
        yield from distinct_warnings([list(map(DocumentWarning.model_validate, form)) for _, form in forms if form])


def _read(path: Path) -> Iterator[DocumentWarning]:
    with path.open("rb") as lines:
        yield from map(DocumentWarning.model_validate_json, lines)
