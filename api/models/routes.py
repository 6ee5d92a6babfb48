"""Models and their versions."""

from datetime import datetime
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from tolmach.api.auth import model_access
from tolmach.api.auth.dependencies import MayRead, MayTrain, StoreDep
from tolmach.api.http.schemas import MAX_INTEGER, Label, Limit, Offset, Page
from tolmach.api.models.versions import ValidationView, awaits_gate, default_models, defaults_of, validations
from tolmach.api.translation.selection import signature_of
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.settings import Integer, Settings
from tolmach.store.auth import audit
from tolmach.store.errors import NotFound
from tolmach.store.model import checkpoints, models
from tolmach.store.sql.database import page
from tolmach.store.tables import Job, Key, Model

router = APIRouter(tags=["models"])


class Promotion(Settings):
    version: Integer = Field(ge=1, le=MAX_INTEGER)


class NewVersion(Settings):
    checkpoint: Label
    """The id of a checkpoint of one of the model's jobs, or of their trials or controls."""


class VersionView(BaseModel):
    version: int
    job: str
    checkpoint: str | None
    step: int | None
    averaged: bool  # it is the mean of its job's best checkpoints
    metric: str | None
    score: float | None
    validation: ValidationView | None  # what the score was measured on
    comparable_with: list[int]  # the versions whose scores are of the same metric on the same sentences
    sealed: bool
    picked: bool  # a user has made it of a checkpoint
    base: str | None
    gate: dict[str, Any] | None
    awaits_gate: bool
    source_language: str  # `mul` for several; empty for a language model
    target_language: str
    directions: list[LanguagePair]
    fields: list[str]
    created_at: datetime


class ModelView(BaseModel):
    name: str
    served_version: int | None
    rollback_version: int | None  # the one that a rollback would serve
    default: bool  # whether it answers for all its language pairs
    versions: list[VersionView]


@router.get("/models")
def list_models(store: StoreDep, key: MayRead, limit: Limit = 100, offset: Offset = 0) -> Page[ModelView]:
    with store.transaction() as db:
        rows, total = page(db, select(Model).where(model_access.usable_models(key)).order_by(Model.name), limit, offset)
        defaults = default_models(db)
        return Page(items=[_view(db, key, row, defaults) for row in rows], total=total)


@router.get("/models/{name}")
def get_model(name: Label, store: StoreDep, key: MayRead) -> ModelView:
    with store.transaction() as db:
        return _view(db, key, models.get(db, name), default_models(db))


@router.post("/models/{name}/versions", status_code=201)
def add_version(name: Label, new: NewVersion, store: StoreDep, key: MayTrain) -> VersionView:
    """Make a kept checkpoint of the model a version, which is not served until it is promoted.

    If a finished version stands for the checkpoint already, the answer is that version.
    """
    with store.transaction() as db:
        pinned = checkpoints.pin(db, f"{models.get(db, name).name}@{new.checkpoint}")  # so that it is not pruned now
        number = models.add_picked_version(db, pinned).number
        audit.note(db, key, "model.version", f"{name}:{number}")
        return next(view for view in _versions(db, key, models.get(db, name)) if view.version == number)


@router.post("/models/{name}/promote")
def promote_version(name: Label, promotion: Promotion, store: StoreDep, key: MayTrain) -> ModelView:
    """Serve this version under the model's bare name, whatever its gate has found."""
    with store.transaction() as db:
        audit.note(db, key, "model.promote", f"{name}:{promotion.version}")
        return _view(db, key, models.promote(db, name, promotion.version), default_models(db))


@router.post("/models/{name}/rollback")
def roll_back(name: Label, store: StoreDep, key: MayTrain) -> ModelView:
    """Serve the version that was served before the last promotion. Each further call undoes one more."""
    with store.transaction() as db:
        model = models.roll_back(db, name)
        audit.note(db, key, "model.rollback", f"{name}:{model.served_version}")
        return _view(db, key, model, default_models(db))


@router.post("/models/{name}/default")
def choose_default(name: Label, store: StoreDep, key: MayTrain) -> ModelView:
    """Have this model answer requests that name only its languages."""
    model_access.require_all_models(key)
    with store.transaction() as db:
        audit.note(db, key, "model.default", name)
        return _view(db, key, models.choose_default(db, name), default_models(db))


def _view(db: Session, key: Key, model: Model, defaults: dict[str, str]) -> ModelView:
    served = models.served_version(db, model)
    return ModelView(
        name=model.name,
        served_version=model.served_version,
        rollback_version=model.earlier_versions[-1] if model.earlier_versions else None,
        default=served is not None and defaults_of(served, defaults) == {model.name},
        versions=_versions(db, key, model),
    )


def _versions(db: Session, key: Key, model: Model) -> list[VersionView]:
    rows = models.versions(db, model)
    scored = {version.number: saved for version, saved in rows if saved and saved.score is not None}
    measured_on, comparable = validations(db, scored)
    views = []
    for version, checkpoint in rows:
        job = db.get_one(Job, version.job_id)
        may_see_job = model_access.may_see_job(db, key, job)  # which may name other models
        view = VersionView(
            version=version.number,
            job=version.job_id,
            checkpoint=version.checkpoint_id,
            step=checkpoint.step if checkpoint else None,
            averaged=bool(checkpoint and checkpoint.averaged),
            metric=checkpoint.metric if checkpoint else None,
            score=checkpoint.score if checkpoint else None,
            validation=measured_on.get(version.number),
            comparable_with=comparable.get(version.number, []),
            sealed=version.sealed,
            picked=version.picked,
            base=_base(db, job) if may_see_job else None,
            gate=version.gate if may_see_job else None,
            awaits_gate=awaits_gate(job, version),
            source_language=version.source_language,
            target_language=version.target_language,
            directions=signature_of(version).directions,
            fields=version.fields,
            created_at=version.created_at,
        )
        views.append(view)
    return views


def _base(db: Session, job: Job) -> str | None:
    pinned = job.pins.get("base") or job.pins.get("recipe.base")
    try:
        return models.resolve(db, pinned).label if pinned else None
    except NotFound:  # it has been deleted
        return pinned
