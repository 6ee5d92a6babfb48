"""Accepting documents for the queue, and handing out their results, whichever protocol asks."""

import secrets
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse
from sqlalchemy.orm import Session

from tolmach.api.concurrency.fairness import has_room
from tolmach.api.documents.files import DocumentFiles
from tolmach.api.documents.queue import DocumentQueue
from tolmach.api.documents.schemas import DocumentView
from tolmach.api.documents.segments import revised_content
from tolmach.api.documents.warnings import present_warnings
from tolmach.api.http.schemas import Page
from tolmach.api.translation.admission import overloaded
from tolmach.api.translation.caller import Caller
from tolmach.api.translation.selection import ModelChoice, Selection
from tolmach.api.translation.service import TranslationService
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.folders import sync
from tolmach.ml.translation.documents.document import DocumentWarning, TranslatableDocument
from tolmach.ml.translation.documents.formats import open_document
from tolmach.ml.translation.documents.languages import declared_source_language, require_languages
from tolmach.ml.translation.options import SplitMode
from tolmach.store import documents, glossaries, tenancy
from tolmach.store.artifacts import document_key
from tolmach.store.auth import audit, keys
from tolmach.store.errors import Conflict, Invalid
from tolmach.store.memories import memories
from tolmach.store.models import loans
from tolmach.store.projects import storage
from tolmach.store.sql import locks
from tolmach.store.tables import DocumentTask, Key, new_id
from tolmach.store.trash import transaction_with_file

MAX_DOCUMENT_BYTES = 5_000_000
MAX_UNFINISHED = 100  # documents of all a project's keys together


class DocumentService:
    """Checks and stores the documents that `queue` then translates, and reads what that has made of them."""

    def __init__(self, translation_service: TranslationService, queue: DocumentQueue) -> None:
        self._translation_service = translation_service
        self._store = translation_service.store
        self.queue = queue

    async def submit(
        self, request: Request, key: Key, name: str, content: bytes, choice: ModelChoice, split: SplitMode = "auto"
    ) -> tuple[DocumentTask, str]:
        """Queue a file, and return its row and the secret that fetches its result. A bad file is refused now."""
        work = partial(self._check_and_queue, key, name, content, choice, split)
        return await self._translation_service.admission.run_uncharged(key, request, len(content), work)

    def _check_and_queue(
        self, key: Key, name: str, content: bytes, choice: ModelChoice, split: SplitMode, caller: Caller
    ) -> tuple[DocumentTask, str]:
        with self._store.transaction() as db:
            _require_room_in_queue(db, key)
        if len(content) > MAX_DOCUMENT_BYTES:
            raise InputError(
                f"A document may have at most {MAX_DOCUMENT_BYTES:,} bytes, but this has {len(content):,}. Split it."
            )
        document = open_document(name, content)
        texts = document.source_texts()
        selection = self._select(key, choice, document, texts)
        if fields := selection.model.version.fields:
            raise InputError(
                f"{selection.reference} reads the fields {', '.join(fields)}, which a document does not have."
            )
        require_languages(document, texts, selection.languages)
        memory = self._translation_service.memory_row(selection)

        secret = secrets.token_hex(32)
        task = DocumentTask(
            id=new_id(),
            name=name,
            model=selection.reference,
            glossary_id=selection.glossary.id if selection.glossary else None,
            glossary_languages=selection.glossary.languages if selection.glossary else None,
            memory_id=memory.id if memory else None,
            source_language=selection.languages.source,
            target_language=selection.languages.target,
            characters=sum(len(unit.text) for unit in document.units(selection.languages)),
            split=split,
            key_id=key.id,
            secret_digest=keys.digest(secret),
        )
        caller.check_cancelled()  # a sender who has gone would never learn its id
        self._store_and_charge(key, task, content)
        self.queue.wake()
        return task, secret

    def _select(self, key: Key, choice: ModelChoice, document: TranslatableDocument, texts: list[str]) -> Selection:
        """Select the model. The language that the file declares goes before detection, which labels can mislead."""
        declared_source = None if choice.known_source else declared_source_language(document, texts)
        if declared_source:
            with suppress(Invalid):  # `require_languages` will say it better
                return self._translation_service.select(key, choice.with_source(declared_source))
        return self._translation_service.select(key, choice.with_source(choice.source or "auto"), texts)

    def _store_and_charge(self, key: Key, task: DocumentTask, content: bytes) -> None:
        """Store a document's file, its row and its charge, or none of them."""
        self._store.artifacts.require_room()
        storage.require_room(self._store, len(content))
        files = DocumentFiles.of(self._store, task)
        charging = self._translation_service.meter.charging_in_database(key, task.characters)
        with charging, transaction_with_file(self._store, document_key(task.id)) as db:
            files.folder.mkdir(parents=True)
            files.source.write_bytes(content)
            for path in (files.source, files.folder, files.folder.parent):
                sync(path)

            # What was checked before the file was parsed may have changed since. It cannot until this commits.
            locks.prevent_deletions(db)
            locks.advisory_lock(db, "document queue")  # or two keys could both take its last place
            keys.require_valid(db, key)
            _require_room_in_queue(db, key)
            loans.resolve(db, task.model)
            if task.glossary_id:
                glossaries.get(db, task.glossary_id)
            if task.memory_id and memories.find(db, task.memory_id) is None:
                raise Conflict("The memory has just been deleted. Send the document again, with another or with none.")
            documents.add(db, task)

    def get(self, document_id: str, key: Key) -> DocumentTask:
        """Return a document's row, or raise `NotFound` if there is none that the key may see."""
        with self._store.snapshot() as db:
            return documents.get(db, document_id, key)

    def describe(self, task: DocumentTask) -> DocumentView:
        """Return the view of a document, with the name of its memory."""
        with self._store.snapshot() as db:
            return DocumentView.of(task, documents.memory_names(db, [task]))

    async def download_in_turn(self, request: Request, document_id: str, key: Key) -> Response:
        """Return what `download` does. A revised document takes some work, which waits for its key's turn."""
        task = await run_in_threadpool(self.get, document_id, key)
        if not task.revision:
            return self.download(task)
        admission = self._translation_service.admission
        return await admission.run_uncharged(key, request, task.characters, lambda _: self.download(task))

    def download(self, task: DocumentTask) -> Response:
        """Return the response that sends a document's translation as it is now, or raise `Conflict` if it has none."""
        require_translated(task)
        name = Path(task.name.replace("\\", "/"))
        ending = ".po" if name.suffix.lower() == ".pot" else name.suffix
        first_translation = FileResponse(
            DocumentFiles.of(self._store, task).result,
            headers={"Cache-Control": "no-store"},  # a review changes what this address sends
            media_type="application/octet-stream",  # never as a page, which would run in the dashboard's origin
            filename=f"{name.stem}.{task.target_language}{ending}",
        )
        if not task.revision:
            return first_translation
        headers = {name: value for name, value in first_translation.headers.items() if name != "accept-ranges"}
        with tenancy.within(task.project):  # which a link with the document's secret does not name
            return Response(revised_content(self._store, task), headers=headers)

    def warnings(self, document_id: str, key: Key, limit: int, offset: int) -> Page[DocumentWarning]:
        """Return one page of all the warnings that a document has now, in the order of the file."""
        with self._store.snapshot() as db:
            task = documents.get(db, document_id, key)
            total = sum(task.warning_counts.values())
            if offset >= total:
                return Page(items=[], total=total)
            warnings = present_warnings(db, task, DocumentFiles.of(self._store, task))
            return Page(items=list(islice(warnings, offset, offset + limit)), total=total)

    def delete(self, document_id: str, key: Key) -> None:
        """Delete a document with its files, and stop its translation if that is under way."""
        with self._store.transaction() as db:
            documents.remove(db, documents.get(db, document_id, key).id)
            audit.note(db, key, "document.delete", document_id)
        self._store.artifacts.remove([document_key(document_id)])
        self.queue.wake()


def require_translated(task: DocumentTask) -> None:
    """Raise `Conflict` unless the document is done. If it has failed, the message says why."""
    if task.state == "failed":
        raise Conflict(f"{task.name} could not be translated. {task.error}")
    if task.state != "done":
        raise Conflict(f"{task.name} is not translated yet. Ask again when its state is 'done'.")


def _require_room_in_queue(db: Session, key: Key) -> None:
    """Raise a 429 unless the key's fair share of the queue has room for one more document."""
    unfinished_by_key = documents.unfinished_by_key(db)
    if not has_room(unfinished_by_key, key.id, 1, MAX_UNFINISHED):
        total = sum(unfinished_by_key.values())
        raise overloaded(f"{total} documents are waiting, {unfinished_by_key.get(key.id, 0)} of them this key's.", 10)


def warning_fields(task: DocumentTask) -> dict[str, Any]:
    """Return what we add to another protocol's answer about a document, which is nothing if it has no warnings."""
    return {"warnings": task.warning_details, "warning_counts": task.warning_counts} if task.warning_counts else {}


async def _service_of(request: Request) -> DocumentService:
    service: DocumentService = request.app.state.documents
    return service


DocumentServiceDep = Annotated[DocumentService, Depends(_service_of)]
