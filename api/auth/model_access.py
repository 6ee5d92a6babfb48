"""What a key that was made for certain models may use and see: those models, and the jobs that involve no other."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import ColumnElement, or_, select, true
from sqlalchemy.orm import Session

from tolmach.ml.tasks.recipe import InputType, JobRecipe
from tolmach.ml.tasks.table import RECIPE
from tolmach.store.auth import keys
from tolmach.store.errors import Forbidden
from tolmach.store.job import jobs
from tolmach.store.links import Blocked, Link
from tolmach.store.sql.database import contains
from tolmach.store.tables import DocumentTask, Job, Key, Model

_UNNAMED = {  # in place of the text of a link
    "job": "(a job that this key cannot see)",
    "model": "(a model that this key cannot see)",
    "key": "key of another client",
    "document": "document of another key",
}


def may_use(key: Key, reference: str) -> bool:
    """Return whether the key may use the model of `news`, `news:3` or `news@ID`. A key without models may use all."""
    return not key.models or re.split("[:@]", reference)[0] in key.models


def require_models(key: Key, *references: str | None) -> None:
    """Refuse any model that the key was not made for, in the same words whether or not it exists."""
    for reference in references:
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
    if key.models:
        require_models(key, *_names_in(recipe, "model"))
        for job_id in _names_in(recipe, "job"):
            require_job(db, key, job_id)


def may_see_job(db: Session, key: Key, job: Job) -> bool:
    """Return whether all the models of a job are the key's. A child goes by its parent."""
    if not key.models:
        return True
    root = jobs.get(db, job.parent_id) if job.parent_id else job
    references = _names_in(RECIPE.validate_python(root.recipe), "model")
    if not references:  # it only scores uploaded outputs
        return root.key_id == key.id
    return all(may_use(key, reference) for reference in references)


def require_job(db: Session, key: Key, job_id: str) -> None:
    """Answer for a job that the key may not see as for one that does not exist."""
    # The id may be a path's, which has not been validated yet.
    if key.models and not (job_id.isalnum() and may_see_job(db, key, jobs.get(db, job_id))):
        raise jobs.missing(job_id)


def visible_jobs(db: Session, key: Key) -> ColumnElement[bool]:
    """Return the condition on a job's row that the key may see it."""
    if not key.models:
        return true()
    mentions = [contains(Job.recipe, f'"{name}') for name in key.models]  # which spares reading the other recipes
    candidates = db.scalars(select(Job).where(Job.parent_id.is_(None), or_(Job.key_id == key.id, *mentions)))
    ids = [job.id for job in candidates if may_see_job(db, key, job)]
    return Job.id.in_(ids) | Job.parent_id.in_(ids)


@contextmanager
def hiding_others(db: Session, key: Key) -> Iterator[None]:
    """Take out of a refusal the names of the models, jobs, keys and documents that the key may not see."""
    try:
        yield
    except Blocked as refusal:
        message, hidden = str(refusal), [link for link in refusal.links if not _may_see(db, key, link)]
        for link in hidden:
            message = message.replace(link.text, _UNNAMED[link.kind])
        raise Blocked(message, *(link for link in refusal.links if link not in hidden)) from None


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


def _names_in(recipe: JobRecipe, input_type: InputType) -> list[str]:
    return [item.name for item in recipe.inputs() if item.type == input_type]
