"""Reviewing one segment: it is saved with its entry in one transaction, and the segments like it follow in another."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from sqlalchemy.orm import Session

from tolmach.api.documents.files import DocumentFiles
from tolmach.api.documents.segments import MAX_SEGMENTS, columns_of, languages_of, segment_of
from tolmach.api.documents.service import require_translated
from tolmach.api.documents.translator import DocumentTranslator, options_of, stored_memory
from tolmach.api.documents.warnings import MAX_WARNINGS_IN_ROW, present_warnings, row_values, warnings_of_messages
from tolmach.api.memories.access import may_write
from tolmach.api.review.schemas import ReviewOutcome, SavedAs, SegmentReview, SegmentView
from tolmach.api.translation.caller import Caller
from tolmach.api.translation.service import TranslationService
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.memory import MAX_ENTRY_CHARACTERS, Memory
from tolmach.ml.serving.served_checkpoint import UnloadableCheckpoint
from tolmach.ml.translation.documents import revision
from tolmach.ml.translation.documents.edits import checked_target
from tolmach.ml.translation.documents.formats import document_type
from tolmach.ml.translation.documents.segments import Segment
from tolmach.ml.translation.memory.index import IndexedMemory
from tolmach.store import documents, segments
from tolmach.store.auth import audit, idempotency
from tolmach.store.errors import Conflict, Invalid, Refusal
from tolmach.store.memories import entries, memories, reviews, suggestions
from tolmach.store.sql import locks
from tolmach.store.sql.database import now
from tolmach.store.tables import DocumentSegment, DocumentTask, Key

_MAX_CANDIDATES = 1000  # of the segments that are like a reviewed one
_MAX_PLURAL_FORMS = 6  # as in Arabic. With more, a fault that they share may be counted twice


def reviewable_document(db: Session, document_id: str, key: Key) -> DocumentTask:
    """Return a document that the key may see, or raise `Conflict` if it has no segments to review."""
    task = documents.get(db, document_id, key)
    require_translated(task)
    if task.num_segments is None:
        raise Conflict(
            f"{task.name} cannot be reviewed, because it has more than {MAX_SEGMENTS:,} segments or an earlier release "
            "has translated it. Send it again, in parts if it is that long."
        )
    return task


@dataclass
class Review:
    """One request to accept or correct a segment. It blocks, so it belongs in a thread."""

    service: TranslationService
    key: Key
    document_id: str
    number: int
    request: SegmentReview
    _notes: list[str] = field(default_factory=list)

    def carry_out(self, caller: Caller) -> ReviewOutcome:
        """Save the review, and then bring it to bear on the unreviewed segments."""
        store = self.service.store
        with store.snapshot() as db:
            task = reviewable_document(db, self.document_id, self.key)
            segment = segment_of(segments.get(db, task, self.number))
        target = self.request.target
        if target is not None:  # before any lock is held, because a long text takes a while
            target = checked_target(segment, target, options_of(task), languages_of(task), self.request.force)
        with store.transaction() as db:
            locks.prevent_deletions(db)
            task = segments.begin_change(db, task.id)
            row, saved_as = self._save(db, task, target)
            idempotency.record(db)

        revised = self._revise_others(task, segment_of(row), saved_as, caller)
        changed_rows = self._save_others(revised, row.revision) if revised else []
        return ReviewOutcome(
            segment=SegmentView.of(row, self.key),
            saved_as=saved_as,
            retranslated=[SegmentView.of(changed, self.key) for changed in changed_rows],
            notes=self._notes,
            num_reviewed=task.num_reviewed,
        )

    def _save(self, db: Session, task: DocumentTask, target: str | None) -> tuple[DocumentSegment, SavedAs | None]:
        """Give the segment this translation, or else its present one, as reviewed. Offer that to the memory."""
        row = segments.get(db, task, self.number)
        before = segment_of(row)
        is_stale = self.request.revision not in {None, row.revision}
        if is_stale and target is None and row.state != "accepted":  # it would accept what its reviewer has not seen
            raise Conflict("This segment has changed since you read it. Read it again, or send the target to accept.")
        target = before.target if target is None else target
        is_first_review, is_edit = row.state == "unreviewed", target != before.target
        if is_edit and not is_first_review and is_stale:
            raise Conflict(
                f"{row.reviewer} has reviewed this segment since you read it. Read it again, and then send yours anew."
            )
        provenance = before.provenance._replace(state="edited" if is_edit or row.state == "edited" else "accepted")
        reviewed = replace(before, target=target, provenance=provenance, warnings=())
        self._write(db, task, [(row, reviewed)], task.revision)
        row.reviewer, row.reviewed_at = self.key.name, now(db)
        task.num_reviewed += is_first_review

        memory = memories.find(db, task.memory_id) if task.memory_id else None
        if memory is None:
            if task.memory_id:
                self._notes.append("The document's memory has been deleted, so only the file has changed.")
            return row, None
        if is_first_review:
            reviews.record(db, memory, before.target, target, before.provenance.origin)
        if max(map(len, reviewed.entry)) > MAX_ENTRY_CHARACTERS:
            self._notes.append(f"A memory takes no text of more than {MAX_ENTRY_CHARACTERS:,} characters, as this is.")
            return row, None
        try:
            if may_write(db, self.key, memory):
                entries.put(db, memory, [reviewed.entry], self.key)
                audit.note(db, self.key, "memory.write", memory.name)
                return row, "entry"
            suggestions.add(db, memory, reviewed.entry, self.key)
        except (Conflict, Invalid) as refusal:
            self._notes.append(f"Only the file has changed. {refusal}")
            return row, None
        return row, "suggestion"

    def _revise_others(
        self, task: DocumentTask, reviewed: Segment, saved_as: SavedAs | None, caller: Caller
    ) -> list[Segment]:
        """Return the unreviewed segments whose translations change with the reviewed one."""
        store, options, languages = self.service.store, options_of(task), languages_of(task)
        try:
            sketches = DocumentFiles.of(store, task).sketches.read_bytes().decode().split("\n")
        except FileNotFoundError:  # the document has just been deleted
            return []
        numbers = revision.similar_numbers(reviewed.number, sketches)[:_MAX_CANDIDATES]
        with store.snapshot() as db:
            rows = {row.number: row for row in db.scalars(segments.listed(task.id, numbers=numbers))}
        unreviewed = {n: segment_of(rows[n]) for n in numbers if n in rows and rows[n].state == "unreviewed"}
        affected = revision.affected_by(reviewed, unreviewed.values())

        translated: list[Segment] = []
        if affected.to_translate:
            earlier = sorted((row for row in rows.values() if row.state != "unreviewed"), key=lambda row: row.revision)
            memory = self._memory(task, [] if saved_as == "entry" else [*map(segment_of, earlier), reviewed])
            try:
                translate = DocumentTranslator(self.service, task, memory, caller)
                translated = revision.translate_again(
                    affected.to_translate, document_type(task.name), options, languages, translate, memory
                )
            except (InputError, Refusal, UnloadableCheckpoint) as error:
                self._notes.append(f"The segments that are like it have not been translated again. {error}")
        revised = [
            new
            for new in affected.copies + translated
            if revision.fits(unreviewed[new.number], new, options, languages)
        ]
        return [new for new in revised if columns_of(new) != columns_of(unreviewed[new.number])]

    def _memory(self, task: DocumentTask, unwritten: Sequence[Segment]) -> Memory:
        """Return the document's memory together with these reviewed segments, which that does not have."""
        stored = stored_memory(self.service.store, task)
        if stored and not unwritten:
            return stored
        own = IndexedMemory([segment.entry for segment in unwritten])
        return revision.LayeredMemory(own, stored) if stored else own

    def _save_others(self, revised: Sequence[Segment], cause: int) -> list[DocumentSegment]:
        """Save the segments, unless they have since been reviewed or have followed a later review than `cause`."""
        by_number = {segment.number: segment for segment in revised}
        with self.service.store.transaction() as db:
            locks.prevent_deletions(db)
            task = segments.begin_change(db, self.document_id)
            still_open = db.scalars(segments.listed(task.id, state="unreviewed", numbers=by_number))
            rows = [row for row in still_open if row.revision < cause]
            self._write(db, task, [(row, by_number[row.number]) for row in rows], cause)
        return rows

    def _write(
        self, db: Session, task: DocumentTask, changes: Sequence[tuple[DocumentSegment, Segment]], cause: int
    ) -> None:
        """Write segments into their rows, and keep what the document's row says of its warnings in step."""
        warned = [segment for row, segment in changes if row.has_warnings or segment.warnings]
        max_forms = _MAX_PLURAL_FORMS if any(segment.placement.plural for segment in warned) else 1
        forms = segments.forms_of(db, task.id, {segment.first_form for segment in warned}, max_forms) if warned else []
        counts_before = _count_warnings(forms)
        for row, segment in changes:
            for column, value in (columns_of(segment) | {"revision": cause}).items():
                setattr(row, column, value)
        if not warned:
            return
        db.flush()
        counts = Counter(task.warning_counts) + _count_warnings(forms) - counts_before
        first = islice(present_warnings(db, task, DocumentFiles.of(self.service.store, task)), MAX_WARNINGS_IN_ROW)
        for column, value in row_values(list(first), counts).items():
            setattr(task, column, value)


def _count_warnings(rows: Sequence[DocumentSegment]) -> Counter[str]:
    return Counter(warning.code for warning in warnings_of_messages((row.first_form, row.warnings) for row in rows))
