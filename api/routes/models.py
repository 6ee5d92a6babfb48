"""Models and their versions."""

from collections import Counter
from datetime import datetime
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from tolmach.api.access import MayRead, MayTrain, Service
from tolmach.api.shapes import MAX_INTEGER, Label, Limit, Offset, Page
from tolmach.api.translation.choosing import offered, scope_of
from tolmach.ml.corpora.stored import Languages
from tolmach.ml.recipes.base import Integer, Settings
from tolmach.store import audit, models
from tolmach.store.database import page
from tolmach.store.errors import NotFound
from tolmach.store.tables import Job, Model

router = APIRouter(tags=["models"])


class Promotion(Settings):
    version: Integer = Field(ge=1, le=MAX_INTEGER)


class VersionView(BaseModel):
    version: int
    job: str
    checkpoint: str | None
    metric: str | None
    score: float | None
    sealed: bool
    base: str | None
    gate: dict[str, Any] | None
    source_language: str  # `mul` for several; empty for a language model
    target_language: str
    directions: list[Languages]
    fields: list[str]
    created_at: datetime


class ModelView(BaseModel):
    name: str
    served_version: int | None
    rollback_version: int | None  # the one that a rollback would serve
    default: bool  # whether it answers for all its language pairs
    versions: list[VersionView]


@router.get("/models")
def list_models(store: Service, _: MayRead, limit: Limit = 100, offset: Offset = 0) -> Page[ModelView]:
    with store.transaction() as db:
        rows, total = page(db, select(Model).order_by(Model.name), limit, offset)
        defaults = _defaults(db)
        return Page(items=[_view(db, row, defaults) for row in rows], total=total)


@router.get("/models/{name}")
def get_model(name: Label, store: Service, _: MayRead) -> ModelView:
    with store.transaction() as db:
        return _view(db, models.get(db, name), _defaults(db))


@router.post("/models/{name}/promote")
def promote_version(name: Label, promotion: Promotion, store: Service, key: MayTrain) -> ModelView:
    """Serve this version under the model's bare name."""
    with store.transaction() as db:
        audit.note(db, key, "model.promote", f"{name}:{promotion.version}")
        return _view(db, models.promote(db, name, promotion.version), _defaults(db))


@router.post("/models/{name}/rollback")
def roll_back(name: Label, store: Service, key: MayTrain) -> ModelView:
    """Serve the version that was served before the last promotion. Each further call undoes one more."""
    with store.transaction() as db:
        model = models.roll_back(db, name)
        audit.note(db, key, "model.rollback", f"{name}:{model.served_version}")
        return _view(db, model, _defaults(db))


@router.post("/models/{name}/default")
def choose_default(name: Label, store: Service, key: MayTrain) -> ModelView:
    """Have this model answer requests that name only its languages."""
    with store.transaction() as db:
        audit.note(db, key, "model.default", name)
        return _view(db, models.choose_default(db, name), _defaults(db))


def _defaults(db: Session) -> set[str]:
    won = Counter(offer.model_name for offer in offered(db, None))
    return {own.model_name for own in models.served(db) if won[own.model_name] == len(own.directions)}


def _base(db: Session, job: Job) -> str | None:
    pinned = job.pins.get("base") or job.pins.get("recipe.base")
    try:
        return models.resolve(db, pinned).label if pinned else None
    except NotFound:  # it has been deleted
        return pinned


def _view(db: Session, model: Model, defaults: set[str]) -> ModelView:
    versions = [
        VersionView(
            version=version.number,
            job=version.job_id,
            checkpoint=version.checkpoint_id,
            metric=checkpoint.metric if checkpoint else None,
            score=checkpoint.score if checkpoint else None,
            sealed=version.sealed,
            base=_base(db, db.get_one(Job, version.job_id)),
            gate=version.gate,
            source_language=version.source_language,
            target_language=version.target_language,
            directions=scope_of(version).directions,
            fields=version.fields,
            created_at=version.created_at,
        )
        for version, checkpoint in models.versions(db, model)
    ]
    earlier = model.earlier_versions[-1] if model.earlier_versions else None
    return ModelView(
        name=model.name,
        served_version=model.served_version,
        rollback_version=earlier,
        default=model.name in defaults,
        versions=versions,
    )
