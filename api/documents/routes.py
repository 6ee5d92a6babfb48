"""Whole files, translated in the background."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.responses import FileResponse

from tolmach.api.auth.dependencies import MayTranslate, StoreDep
from tolmach.api.documents.service import DocumentQueueDep
from tolmach.api.files.routes import RAW_BODY, refuse_form
from tolmach.api.http.schemas import Label, Limit, Offset, Page, View
from tolmach.api.translation.selection import ModelChoice
from tolmach.ml.translation.documents.document import DocumentWarning
from tolmach.ml.translation.options import SplitMode
from tolmach.store import documents
from tolmach.store.auth import keys
from tolmach.store.sql.database import page
from tolmach.store.tables import DocumentState

router = APIRouter(tags=["documents"])


class NewDocument(ModelChoice):
    name: Label
    """The file's name, whose ending says its format."""
    split: SplitMode = "auto"
    """Where its text is cut for the model, as in `/translate`."""


class DocumentView(View):
    id: str
    name: str
    key_id: str
    """The key that has sent it."""
    model: str
    source_language: str
    target_language: str
    characters: int
    state: DocumentState
    fraction: float
    split: SplitMode
    warnings: list[str]
    """The first 100, each as a line with its place."""
    warning_details: list[DocumentWarning]
    """The same ones. `/documents/{id}/warnings` has all."""
    warning_counts: dict[str, int]
    """How many there are in all, by their codes."""
    error: str | None
    created_at: datetime


@router.post("/documents", status_code=202, openapi_extra={"requestBody": RAW_BODY})
async def add_document(
    new: Annotated[NewDocument, Query()], request: Request, queue: DocumentQueueDep, key: MayTranslate
) -> DocumentView:
    """The body is a text, Markdown, HTML, XLIFF or PO file."""
    refuse_form(request)
    task, _ = await queue.submit(request, key, new.name, await request.body(), new, new.split)
    return DocumentView.model_validate(task)


@router.get("/documents")
def list_documents(
    store: StoreDep,
    caller: MayTranslate,
    key: Annotated[Label | None, Query(description="Only those that the key with this id has sent.")] = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Page[DocumentView]:
    """List this key's documents, or for an admin those of all keys, the newest first."""
    is_admin = keys.allows(caller, "admin")
    if key not in {None, caller.id} and not is_admin:
        raise HTTPException(403, "The documents of another key need the scope 'admin'.")
    with store.transaction() as db:
        rows, total = page(db, documents.newest_first(key if is_admin else caller.id), limit, offset)
    return Page(items=[DocumentView.model_validate(row) for row in rows], total=total)


@router.get("/documents/{id}")
def get_document(id: Label, store: StoreDep, key: MayTranslate) -> DocumentView:
    with store.transaction() as db:
        return DocumentView.model_validate(documents.get(db, id, key))


@router.get("/documents/{id}/result", response_class=FileResponse)
def get_result(id: Label, store: StoreDep, queue: DocumentQueueDep, key: MayTranslate) -> FileResponse:
    with store.transaction() as db:
        return queue.result(documents.get(db, id, key))


@router.get("/documents/{id}/warnings")
def list_warnings(
    id: Label, store: StoreDep, queue: DocumentQueueDep, key: MayTranslate, limit: Limit = 100, offset: Offset = 0
) -> Page[DocumentWarning]:
    """List all the warnings of a translated document, in the order of the file."""
    with store.transaction() as db:
        task = documents.get(db, id, key)
    return Page(items=queue.warnings(task, limit, offset), total=sum(task.warning_counts.values()))


@router.delete("/documents/{id}", status_code=204)
def delete_document(id: Label, queue: DocumentQueueDep, key: MayTranslate) -> None:
    """Delete a document with its files. If it is being translated, that stops."""
    queue.delete(id, key)
