"""From a recipe to a queued job."""

from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from tolmach.api.auth import model_access
from tolmach.api.glossaries.selection import GlossaryPins
from tolmach.api.jobs.recipe_checks import check
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.field_errors import FieldError, FieldErrors
from tolmach.ml.tasks.parsing import parse_recipe
from tolmach.ml.tasks.table import Recipe
from tolmach.store.auth import audit
from tolmach.store.errors import Refusal
from tolmach.store.installation import Store
from tolmach.store.job import jobs, parents
from tolmach.store.model import models
from tolmach.store.sql.database import advisory_lock
from tolmach.store.tables import Job, JsonObject, Key


def submit(store: Store, recipe: Recipe, key: Key, idempotency_key: str | None) -> Job:
    document = _stored_form(recipe)
    try:
        with store.transaction() as db:
            if job := jobs.submitted_before(db, document, key, idempotency_key):
                return job
            job = _enter(db, store, recipe, key, idempotency_key)
            audit.note(db, key, "job.submit", job.id)
    except IntegrityError:  # the same request, sent twice at once
        with store.transaction() as db:
            if job := jobs.submitted_before(db, document, key, idempotency_key):
                return job
        raise
    store.wake_ups.send("jobs")
    return job


def dry_run(store: Store, document: bytes, key: Key) -> list[FieldError]:
    """A submission that is rolled back, so that the two can never disagree."""
    try:
        recipe = parse_recipe(document)
        with store.transaction() as db:
            _enter(db, store, recipe, key, None)
            db.rollback()
    except FieldErrors as mistakes:
        return mistakes.items
    except (InputError, Refusal) as error:
        return [FieldError(field="", message=str(error))]
    return []


def _enter(db: Session, store: Store, recipe: Recipe, key: Key, idempotency_key: str | None) -> Job:
    advisory_lock(db, "pins")  # or what it names could be deleted this moment
    model_access.require_recipe(db, key, recipe)
    glossaries = GlossaryPins(db, key)
    scope = check(db, recipe, store.artifacts, glossaries)
    job = jobs.create(db, _stored_form(recipe), recipe.resources.model_dump(), key, idempotency_key)
    job.pins = glossaries.ids
    if scope:
        scope = scope.spelled_like(models.directions_of(db, job.name))
        models.add_version(db, job, scope.pairs, scope.fields)
    if recipe.kind == "sweep":
        parents.begin(job)
    return job


def _stored_form(recipe: Recipe) -> JsonObject:
    return recipe.model_dump(exclude_unset=True) | {"name": recipe.name}
