"""Sending whole files for translation, and fetching their results."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from tolmach.api.auth.dependencies import MayTranslate, StoreDep
from tolmach.api.documents.schemas import DocumentView, NewDocument
from tolmach.api.documents.service import DocumentServiceDep
from tolmach.api.http.limits import FILE_AS_BODY, refuse_form
from tolmach.api.http.schemas import Label, Limit, Offset, Page
from tolmach.api.keys.service import require_self_or_admin
from tolmach.ml.translation.documents.document import DocumentWarning
from tolmach.store import documents
from tolmach.store.auth import keys
from tolmach.store.sql.database import page

router = APIRouter(tags=["documents"])


@router.post("/documents", status_code=202, openapi_extra=FILE_AS_BODY)
async def add_document(
    new_document: Annotated[NewDocument, Query()], request: Request, service: DocumentServiceDep, key: MayTranslate
) -> DocumentView:
    """Queue a file for translation. The body is a text, Markdown, HTML, XLIFF or PO file."""
    refuse_form(request)
    content = await request.body()
    task, _ = await service.submit(request, key, new_document.name, content, new_document, new_document.split)
    return await run_in_threadpool(service.describe, task)


@router.get("/documents")
def list_documents(
    store: StoreDep,
    caller: MayTranslate,
    key: Annotated[Label | None, Query(description="Only documents that the key with this id has sent.")] = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Page[DocumentView]:
    """List this key's documents, or for an admin those of all keys, the newest first."""
    require_self_or_admin(caller, key, "documents")
    sender_id = key if keys.allows(caller, "admin") else caller.id
    with store.snapshot() as db:
        tasks, total = page(db, documents.newest_first(sender_id), limit, offset)
        memory_names = documents.memory_names(db, tasks)
    return Page(items=[DocumentView.of(task, memory_names) for task in tasks], total=total)


@router.get("/documents/{id}")
def get_document(id: Label, service: DocumentServiceDep, key: MayTranslate) -> DocumentView:
    """Describe one document, with its progress and its first warnings."""
    return service.describe(service.get(id, key))


@router.get("/documents/{id}/result", response_class=FileResponse)
async def get_result(id: Label, request: Request, service: DocumentServiceDep, key: MayTranslate) -> Response:
    """Download the translation of a document that is done, with all that a review has changed so far."""
    return await service.download_in_turn(request, id, key)


@router.get("/documents/{id}/warnings")
def list_warnings(
    id: Label, service: DocumentServiceDep, key: MayTranslate, limit: Limit = 100, offset: Offset = 0
) -> Page[DocumentWarning]:
    """List all the warnings of a translated document, in the order of the file."""
    return service.warnings(id, key, limit, offset)


@router.delete("/documents/{id}", status_code=204)
def delete_document(id: Label, service: DocumentServiceDep, key: MayTranslate) -> None:
    """Delete a document with its files. If it is being translated, that stops."""
    service.delete(id, key)
