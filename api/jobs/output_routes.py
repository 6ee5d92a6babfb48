"""What a job has produced beside its curves: samples, checkpoints, its log and its artifacts."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import FileResponse, PlainTextResponse
from pydantic import BaseModel
from sqlalchemy import select

from tolmach.api.auth.dependencies import MayRead, StoreDep
from tolmach.api.http.schemas import MAX_INTEGER, Label, Limit, Offset, Page, View
from tolmach.ml.core.events import Sample
from tolmach.ml.tasks.plan import ARTIFACTS
from tolmach.store.artifacts import attempt_key, log_name
from tolmach.store.errors import NotFound
from tolmach.store.installation import Store
from tolmach.store.job import jobs
from tolmach.store.sql.database import page
from tolmach.store.tables import Allocation, Checkpoint, Samples

router = APIRouter(tags=["jobs"])


class SamplesView(View):
    step: int
    samples: list[Sample]


class CheckpointView(View):
    id: str
    step: int
    averaged: bool
    metric: str | None
    score: float | None
    best: bool
    weights_sha256: str
    attempt: int
    created_at: datetime


class ArtifactView(BaseModel):
    path: str
    bytes: int


@router.get("/jobs/{id}/samples")
def list_samples(id: Label, store: StoreDep, _: MayRead, limit: Limit = 100, offset: Offset = 0) -> Page[SamplesView]:
    """The same few validation sentences, as translated at each validation."""
    with store.transaction() as db:
        query = select(Samples).filter_by(job_id=jobs.get(db, id).id).order_by(Samples.step)
        rows, total = page(db, query, limit, offset)
    return Page(items=[SamplesView.model_validate(row) for row in rows], total=total)


@router.get("/jobs/{id}/checkpoints")
def list_checkpoints(
    id: Label, store: StoreDep, _: MayRead, limit: Limit = 100, offset: Offset = 0
) -> Page[CheckpointView]:
    with store.transaction() as db:
        query = select(Checkpoint).filter_by(job_id=jobs.get(db, id).id).order_by(Checkpoint.step, Checkpoint.averaged)
        rows, total = page(db, query, limit, offset)
    return Page(items=[CheckpointView.model_validate(row) for row in rows], total=total)


@router.get("/jobs/{id}/logs", response_class=PlainTextResponse)
def get_logs(
    id: Label, store: StoreDep, _: MayRead, tail: Annotated[int, Query(ge=1, le=MAX_INTEGER)] = MAX_INTEGER
) -> PlainTextResponse:
    """The output of every node of every attempt, oldest first. With `tail`, only so many bytes of the end of each."""
    with store.transaction() as db:
        query = select(Allocation.attempt, Allocation.node).filter_by(job_id=jobs.get(db, id).id)
        nodes = db.execute(query.order_by(Allocation.attempt, Allocation.node)).all()
    parts = [
        f"--- attempt {attempt}{f', node {node}' if node else ''} ---\n{_end_of(path, tail)}"
        for attempt, node in nodes
        if (path := store.artifacts.path(attempt_key(id, attempt)) / log_name(node)).exists()
    ]
    return PlainTextResponse("".join(parts))


@router.get("/jobs/{id}/artifacts")
def list_artifacts(
    id: Label, store: StoreDep, _: MayRead, limit: Limit = 100, offset: Offset = 0
) -> Page[ArtifactView]:
    found = sorted(_artifacts(store, id).items())
    items = [ArtifactView(path=name, bytes=path.stat().st_size) for name, path in found[offset : offset + limit]]
    return Page(items=items, total=len(found))


@router.get("/jobs/{id}/artifacts/{path:path}", response_class=FileResponse)
def get_artifact(id: Label, path: Label, store: StoreDep, _: MayRead) -> FileResponse:
    # Looked up among the files that are there, never joined to a folder, so it cannot lead outside.
    if (file := _artifacts(store, id).get(path)) is None:
        raise NotFound(f"Job {id} has no artifact {path!r}. GET /api/v1/jobs/{id}/artifacts lists them.")
    return FileResponse(file, filename=file.name)


def _end_of(path: Path, size: int) -> str:
    with path.open("rb") as file:
        start = file.seek(max(path.stat().st_size - size, 0))
        return ("…" if start else "") + file.read().decode(errors="replace")


def _artifacts(store: Store, job_id: str) -> dict[str, Path]:
    """By relative path. Of two attempts that wrote the same one, the later counts."""
    with store.transaction() as db:
        latest = jobs.get(db, job_id).attempt
    folders = [store.artifacts.path(attempt_key(job_id, n)) / ARTIFACTS for n in range(1, latest + 1)]
    return {f.relative_to(folder).as_posix(): f for folder in folders for f in folder.rglob("*") if f.is_file()}
