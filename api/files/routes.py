"""Uploads."""

from datetime import datetime

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import select

from tolmach.api.auth.dependencies import MayRead, MayTrain, StoreDep
from tolmach.api.http.schemas import Label, Limit, Offset, Page, View
from tolmach.store.errors import NotFound
from tolmach.store.files import Upload
from tolmach.store.sql.database import page
from tolmach.store.tables import File

router = APIRouter(tags=["files"])

RAW_BODY = {
    "required": True,
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
}


class FileView(View):
    id: str
    name: str
    bytes: int
    sha256: str
    created_at: datetime


@router.post("/files", status_code=201, openapi_extra={"requestBody": RAW_BODY})
async def upload_file(name: Label, request: Request, store: StoreDep, _: MayTrain) -> FileView:
    """Store the body as a file. The name is a label for messages, never a path."""
    refuse_form(request)
    with Upload(store, name) as upload:
        async for chunk in request.stream():
            await run_in_threadpool(upload.write, chunk)
        return FileView.model_validate(await run_in_threadpool(upload.finish))


@router.get("/files")
def list_files(store: StoreDep, _: MayRead, limit: Limit = 100, offset: Offset = 0) -> Page[FileView]:
    """The newest first."""
    with store.transaction() as db:
        rows, total = page(db, select(File).order_by(File.created_at.desc(), File.id), limit, offset)
    return Page(items=[FileView.model_validate(row) for row in rows], total=total)


@router.get("/files/{id}")
def get_file(id: Label, store: StoreDep, _: MayRead) -> FileView:
    with store.transaction() as db:
        if (file := db.get(File, id)) is None:
            raise NotFound(f"There is no file with the id {id!r}. `tolmach files` lists them.")
        return FileView.model_validate(file)


def refuse_form(request: Request) -> None:
    """One would be spooled to disk in full before the key is looked at."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "Send the file's own bytes, not a form. With curl, use --data-binary @FILE.")
