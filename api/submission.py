"""From a recipe to a queued job."""

from sqlalchemy.exc import IntegrityError

from tolmach.api.recipe_checks import check
from tolmach.ml.recipes.kinds import Recipe
from tolmach.store import jobs, models, parents
from tolmach.store.installation import Store
from tolmach.store.tables import Job, Key


def submit(store: Store, recipe: Recipe, key: Key, idempotency_key: str | None) -> Job:
    document = recipe.model_dump(exclude_unset=True) | {"name": recipe.name}
    try:
        with store.transaction() as db:
            if job := jobs.submitted_before(db, document, key, idempotency_key):
                return job
            languages = check(db, recipe, store.artifacts)
            job = jobs.create(db, document, recipe.resources.model_dump(), key, idempotency_key)
            if languages:
                models.add_version(db, job, languages.source, languages.target)
            if recipe.kind == "sweep":
                parents.begin(job)
    except IntegrityError:  # the same request, sent twice at once
        with store.transaction() as db:
            if job := jobs.submitted_before(db, document, key, idempotency_key):
                return job
        raise
    store.wake_ups.send("jobs")
    return job
