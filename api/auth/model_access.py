"""What a key that was made for certain models may use and see: those models, and the jobs that involve no other."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import ColumnElement, exists, func, select, true
from sqlalchemy.orm import Session

from tolmach.ml.tasks.recipe import JobRecipe
from tolmach.store.auth import keys
from tolmach.store.errors import Forbidden
from tolmach.store.jobs import jobs
from tolmach.store.links import Blocked, Link
from tolmach.store.models import references
from tolmach.store.tables import DocumentTask, Job, JobInputRow, Key, Model

_HIDDEN_TEXTS = {  # in place of the text of a link
    "job": "(a job that this key cannot see)",
    "model": "(a model that this key cannot see)",
    "key": "key of another client",
    "document": "document of another key",
}


def may_use(key: Key, reference: str) -> bool:
    """Return whether the key may use the model of `news`, `news:3` or `news@ID`. A key without models may use all."""
    return not key.models or references.model_name(reference) in key.models


def require_models(key: Key, *model_references: str | None) -> None:
    """Refuse any model that the key was not made for, in the same words whether or not it exists."""
    for reference in model_references:
        if reference and not may_use(key, reference):
            raise Forbidden(
                f"This key may use only {', '.join(map(repr, key.models))}, and not {reference!r:.300}. "
                "Name a model of its own, or ask an admin for another key."
            )


def require_all_models(key: Key) -> None:
    """Refuse a key for certain models the choice of a default, which would take the requests of other models."""
    if key.models:
        raise Forbidden(
            "A default answers for every key, so a key for certain models cannot choose one. Name the model in your "
            "requests, or ask an admin."
        )


def usable_models(key: Key) -> ColumnElement[bool]:
    """Return the condition on a model's row that the key may use it."""
    return Model.name.in_(key.models) if key.models else true()


def require_recipe(db: Session, key: Key, recipe: JobRecipe) -> None:
    """Refuse a recipe that would make or read another model than the key's, or build on an attack on one."""
    inputs = list(recipe.inputs())
    require_models(key, *(item.name for item in inputs if item.type == "model"))
    for item in inputs:
        if item.type == "job":
            require_job(db, key, item.name)


def visible_jobs(key: Key) -> ColumnElement[bool]:
    """Return the condition on a job's row that every model which it makes or reads is the key's.

    A child goes by its parent. A job without any model, which only scores uploaded outputs, goes by who submitted it.
    """
    if not key.models:
        return true()
    root_id = func.coalesce(Job.parent_id, Job.id)
    has_model = exists().where(JobInputRow.job_id == root_id, JobInputRow.type == "model").correlate(Job)
    has_foreign_model = has_model.where(JobInputRow.name.not_in(key.models))
    return ~has_foreign_model & (has_model | (Job.key_id == key.id))


def may_see_job(db: Session, key: Key, job: Job) -> bool:
    """Return whether `visible_jobs` lets the key see this job."""
    return not key.models or db.scalar(select(Job.id).where(Job.id == job.id, visible_jobs(key))) is not None


def require_job(db: Session, key: Key, job_id: str) -> None:
    """Answer for a job that the key may not see as for one that does not exist."""
    # The id may be a path's, which has not been validated yet.
    if key.models and not (job_id.isalnum() and may_see_job(db, key, jobs.get(db, job_id))):
        raise jobs.not_found(job_id)


@contextmanager
def hiding_others(db: Session, key: Key) -> Iterator[None]:
    """Take out of a refusal the names of the models, jobs, keys and documents that the key may not see."""
    try:
        yield
    except Blocked as refusal:
        message = str(refusal)
        visible_links = []
        for link in refusal.links:
            if _may_see(db, key, link):
                visible_links.append(link)
            else:
                message = message.replace(link.text, _HIDDEN_TEXTS[link.kind])
        raise Blocked(message, *visible_links) from None


def _may_see(db: Session, key: Key, link: Link) -> bool:
    match link.kind:
        case "job":
            return keys.allows(key, "read") and may_see_job(db, key, jobs.get(db, link.id))
        case "model":
            return may_use(key, link.id)
        case "key":
            return not key.models or link.id == key.id
        case "document":
            return not key.models or db.scalar(select(DocumentTask.key_id).filter_by(id=link.id)) == key.id
    return True
