"""Keeping a translated document's segments for its review, and writing its file anew from them."""

import json
from collections.abc import Sequence
from itertools import islice
from typing import Any

from starlette.requests import ClientDisconnect

from tolmach.api.documents.files import DocumentFiles
from tolmach.api.documents.warnings import write_warnings
from tolmach.ml.core.folders import sync
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.translation.documents.document import (
    DocumentWarning,
    Provenance,
    TranslatableDocument,
    TranslationUnit,
    UnitTranslation,
)
from tolmach.ml.translation.documents.formats import open_document
from tolmach.ml.translation.documents.revision import sketch
from tolmach.ml.translation.documents.segments import Placement, Segment, segments_of, write_revised
from tolmach.ml.translation.results import Match
from tolmach.store import documents, segments
from tolmach.store.installation import Store
from tolmach.store.tables import DocumentSegment, DocumentTask

MAX_SEGMENTS = 200_000  # of a document that can be reviewed
_ROWS_AT_ONCE = 1000  # in a transaction, during which SQLite has no other writer


def store_segments(
    store: Store,
    task: DocumentTask,
    document: TranslatableDocument,
    units: Sequence[TranslationUnit],
    translations: Sequence[UnitTranslation],
    warnings: Sequence[DocumentWarning],
) -> None:
    """Store all that the review of a claimed document needs, unless it has too many segments.

    Raise `ClientDisconnect` if the claim is lost.
    """
    all_segments = list(islice(segments_of(document, units, translations), MAX_SEGMENTS + 1))
    if len(all_segments) > MAX_SEGMENTS:
        return
    files = DocumentFiles.of(store, task)
    of_segments = {_identity(warning) for segment in all_segments for warning in segment.warnings}
    write_warnings(files.other_warnings, (warning for warning in warnings if _identity(warning) not in of_segments))
    files.unit_translations.write_text(json.dumps([] if document.has_messages else [t.text for t in translations]))
    files.sketches.write_bytes("\n".join(sketch(segment.source) for segment in all_segments).encode())
    for path in (files.other_warnings, files.unit_translations, files.sketches):
        sync(path)

    for start in range(0, len(all_segments) or 1, _ROWS_AT_ONCE):
        rows = [columns_of(segment) for segment in all_segments[start : start + _ROWS_AT_ONCE]]
        with store.transaction() as db:
            if not documents.renew(db, task, store.settings.lease_seconds, num_segments=len(all_segments)):
                raise ClientDisconnect
            if start == 0:
                segments.remove_all(db, task.id)
            if rows:
                segments.add(db, task.id, rows)


def revised_content(store: Store, task: DocumentTask) -> bytes:
    """Return a document's file with the translations that its segments have now."""
    files = DocumentFiles.of(store, task)
    document = open_document(task.name, files.source.read_bytes())
    first_texts = json.loads(files.unit_translations.read_bytes())
    with store.snapshot() as db:
        documents.require_exists(db, task.id)
        rows = db.scalars(segments.listed(task.id) if document.has_messages else segments.changed(task.id)).all()
    return write_revised(document, languages_of(task), first_texts, map(segment_of, rows))


def languages_of(task: DocumentTask) -> LanguagePair:
    """Return the direction in which a document is translated."""
    return LanguagePair(source=task.source_language, target=task.target_language)


def columns_of(segment: Segment) -> dict[str, Any]:
    """Return a segment as the values of its row."""
    return {
        "number": segment.number,
        "first_form": segment.first_form,
        "line": segment.line,
        "unit": segment.unit and _storable(segment.unit),
        "context": _storable(segment.context),
        "source": _storable(segment.source),
        "target": _storable(segment.target),
        "placement": segment.placement.model_dump(mode="json", exclude_defaults=True),
        **segment.provenance._asdict(),
        "matches": [match.model_dump() for match in segment.matches],
        "terms": [list(term) for term in segment.terms],
        "warnings": [warning.model_dump() for warning in segment.warnings],
        "has_warnings": bool(segment.warnings),
    }


def segment_of(row: DocumentSegment) -> Segment:
    """Return the segment that a row holds."""
    return Segment(
        number=row.number,
        first_form=row.first_form,
        line=row.line,
        unit=row.unit,
        context=row.context,
        source=row.source,
        target=row.target,
        placement=Placement.model_validate(row.placement),
        provenance=Provenance(row.origin, row.confidence, row.is_context_match, row.state),
        matches=list(map(Match.model_validate, row.matches)),
        terms=[(source, target) for source, target in row.terms],
        warnings=list(map(DocumentWarning.model_validate, row.warnings)),
    )


def _storable(text: str) -> str:
    r"""Return the text without NUL, which a PO file can spell as `\0` and Postgres cannot store."""
    return text.replace("\0", "\ufffd")


def _identity(warning: DocumentWarning) -> tuple[object, ...]:
    return warning.line, warning.unit, warning.code, warning.subject
