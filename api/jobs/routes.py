"""Submitting, listing and steering jobs."""

from datetime import datetime
from typing import Annotated, Any, Self

from fastapi import APIRouter, Header, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from tolmach.api.auth import model_access
from tolmach.api.auth.dependencies import MayRead, MayTrain, StoreDep
from tolmach.api.http.schemas import Label, Limit, Offset, Page, View
from tolmach.api.jobs import submission
from tolmach.api.models.versions import JobVersionView, ValidationView, best_score_origin, job_versions
from tolmach.ml.core.field_errors import FieldError
from tolmach.ml.tasks.parsing import parse_recipe
from tolmach.store.auth import audit
from tolmach.store.job import attempts, jobs, workers
from tolmach.store.sql.database import contains, page
from tolmach.store.tables import Attempt, Job, JobState, Model, Outcome

router = APIRouter(tags=["jobs"])

_RECIPE = {"schema": {"$ref": "#/components/schemas/Recipe"}}
_RECIPE_BODY = {"required": True, "content": {"application/json": _RECIPE, "application/yaml": _RECIPE}}


class ProgressView(View):
    step: int
    fraction: float
    eta_seconds: float | None
    best_score: float | None


class WaitingView(View):
    position: int
    reason: str


class JobView(BaseModel):
    id: str
    kind: str
    name: str
    state: JobState
    attempt: int
    cancel_requested: bool
    discarded: bool  # its version has been deleted
    parent_id: str | None
    role: dict[str, Any]
    recipe: dict[str, Any]
    resolved_recipe: dict[str, Any] | None
    progress: ProgressView
    metric: str | None  # of the best score, if that is a model's
    validation: ValidationView | None  # what that score was measured on
    waiting: WaitingView | None
    version: JobVersionView | None  # that it makes
    result: dict[str, Any] | None
    error: str | None
    created_at: datetime
    finished_at: datetime | None

    @classmethod
    def of(cls, db: Session, job: Job) -> Self:
        return cls.of_all(db, [job])[0]

    @classmethod
    def of_all(cls, db: Session, rows: list[Job]) -> list[Self]:
        queued = {job.id for job in rows if job.state == "queued"}
        line = workers.line(db) if queued else ()
        waiting = {turn.job.id: WaitingView.model_validate(turn) for turn in line if turn.job.id in queued}
        versions = job_versions(db, rows)
        columns = cls.model_fields.keys() - {"progress", "metric", "validation", "waiting", "version"}
        views = []
        for job in rows:
            metric, validation = best_score_origin(db, job)
            view = cls(
                progress=ProgressView.model_validate(job),
                metric=metric,
                validation=validation,
                waiting=waiting.get(job.id),
                version=versions.get(job.id),
                **{name: getattr(job, name) for name in columns},
            )
            views.append(view)
        return views


class Verdict(BaseModel):
    errors: list[FieldError]


class NodeView(View):
    worker: str
    gpus: list[str]


class AttemptView(BaseModel):
    number: int
    nodes: list[NodeView]
    outcome: Outcome | None
    error: str | None
    started_at: datetime
    finished_at: datetime | None

    @classmethod
    def of(cls, db: Session, attempt: Attempt) -> Self:
        nodes = [NodeView.model_validate(node) for node in attempts.nodes(db, attempt.job_id, attempt.number)]
        return cls(nodes=nodes, **{name: getattr(attempt, name) for name in cls.model_fields if name != "nodes"})


@router.post("/jobs", status_code=202, openapi_extra={"requestBody": _RECIPE_BODY})
async def submit_job(
    request: Request, store: StoreDep, key: MayTrain, idempotency_key: Annotated[Label | None, Header()] = None
) -> JobView:
    """Queue a recipe, in JSON or YAML. A repeated `Idempotency-Key` returns the job that it first made."""

    def submit(document: bytes) -> JobView:
        job = submission.submit(store, parse_recipe(document), key, idempotency_key)
        with store.transaction() as db:
            return JobView.of(db, jobs.get(db, job.id))

    return await run_in_threadpool(submit, await request.body())


@router.post("/jobs/check", openapi_extra={"requestBody": _RECIPE_BODY})
async def check_recipe(request: Request, store: StoreDep, key: MayTrain) -> Verdict:
    """What a submission would be refused for. Nothing is queued."""
    return Verdict(errors=await run_in_threadpool(submission.dry_run, store, await request.body(), key))


@router.get("/jobs")
def list_jobs(
    store: StoreDep,
    key: MayRead,
    state: JobState | None = None,
    name: Label | None = None,
    kind: Label | None = None,
    parent: Label | None = None,
    children: Annotated[bool, Query(description="Whether to list the jobs that other jobs have started.")] = True,
    search: Annotated[Label | None, Query(description="A part of the name, or the start of the id.")] = None,
    model: Annotated[Label | None, Query(description="Only jobs that have started with a version of it.")] = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Page[JobView]:
    """The newest first."""
    exact = {"state": state, "name": name, "kind": kind, "parent_id": parent}
    query = select(Job).filter_by(**{column: value for column, value in exact.items() if value})
    if not children:
        query = query.where(Job.parent_id.is_(None))
    if search:
        query = query.where(Job.name.icontains(search, autoescape=True) | Job.id.istartswith(search, autoescape=True))
    if model:
        query = query.where(contains(Job.pins, f'"{model}@'))
        # Jobs that are older than the model had one of the same name, which has been deleted.
        query = query.where(~select(Model).where(Model.name == model, Model.created_at > Job.created_at).exists())
    with store.transaction() as db:
        query = query.where(model_access.visible_jobs(db, key))
        rows, total = page(db, query.order_by(Job.created_at.desc(), Job.id), limit, offset)
        return Page(items=JobView.of_all(db, rows), total=total)


@router.get("/jobs/{id}")
def get_job(id: Label, store: StoreDep, _: MayRead) -> JobView:
    with store.transaction() as db:
        return JobView.of(db, jobs.get(db, id))


@router.get("/jobs/{id}/attempts")
def list_attempts(id: Label, store: StoreDep, _: MayRead, limit: Limit = 100, offset: Offset = 0) -> Page[AttemptView]:
    with store.transaction() as db:
        query = select(Attempt).filter_by(job_id=jobs.get(db, id).id).order_by(Attempt.number)
        rows, total = page(db, query, limit, offset)
        return Page(items=[AttemptView.of(db, row) for row in rows], total=total)


@router.post("/jobs/{id}/cancel")
def cancel_job(id: Label, store: StoreDep, key: MayTrain) -> JobView:
    """A running job becomes `cancelled` within seconds, and keeps its checkpoints."""
    with store.transaction() as db:
        audit.note(db, key, "job.cancel", id)
        return JobView.of(db, jobs.cancel(db, id))


@router.post("/jobs/{id}/resume")
def resume_job(id: Label, store: StoreDep, key: MayTrain) -> JobView:
    """Queue a failed or cancelled job again, to go on from its last checkpoint."""
    with store.transaction() as db:
        audit.note(db, key, "job.resume", id)
        job = JobView.of(db, jobs.resume(db, id))
    store.wake_ups.send("jobs")
    return job
