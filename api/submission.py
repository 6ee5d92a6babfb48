"""From a recipe to a queued job, with every check that can be made before a worker is troubled."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from tolmach.ml.errors import InputError
from tolmach.ml.recipes.mistakes import Mistakes
from tolmach.ml.recipes.recipe import Recipe
from tolmach.store import checkpoints, corpora, jobs, models
from tolmach.store.errors import Invalid, NotFound
from tolmach.store.installation import Store
from tolmach.store.tables import Corpus, Job, Key


def submit(store: Store, recipe: Recipe, key: Key, idempotency_key: str | None) -> Job:
    document = recipe.model_dump(exclude_unset=True)
    try:
        with store.transaction() as db:
            if job := jobs.submitted_before(db, document, key, idempotency_key):
                return job
            corpus = _check(db, recipe)
            job = jobs.create(db, document, recipe.resources.model_dump(), key, idempotency_key)
            models.add_version(db, job, corpus)
    except IntegrityError:  # the same request, sent twice at once
        with store.transaction() as db:
            if job := jobs.submitted_before(db, document, key, idempotency_key):
                return job
        raise
    store.wake_ups.send("jobs")
    return job


def _check(db: Session, recipe: Recipe) -> Corpus:
    """The training corpus, if all that the recipe names is there and fits."""
    with _blame("data.train"):
        train = corpora.get_ready(db, recipe.data.train)
        recipe.data.pairs_to_hold_out(train.size or 0)
        for side in ("source_language", "target_language"):
            if (wanted := getattr(recipe.data, side)) and wanted.lower() != getattr(train, side).lower():
                raise Invalid(
                    f"{train.name!r} is {models.language_pair(train)}, but data.{side} is {wanted}. "
                    "Leave that out, or name a corpus of those languages."
                )
    if recipe.data.valid:
        with _blame("data.valid"):
            valid = corpora.get_ready(db, recipe.data.valid)
            if models.language_pair(valid) != models.language_pair(train):
                raise Invalid(
                    f"{valid.name!r} is {models.language_pair(valid)}, but {train.name!r} is "
                    f"{models.language_pair(train)}. Validate on the languages that you train on."
                )
    if recipe.tokenizer.reuse:
        with _blame("tokenizer.reuse"):
            checkpoints.pin(db, recipe.tokenizer.reuse)
    return train


@contextmanager
def _blame(field: str) -> Iterator[None]:
    """A name in a recipe that leads nowhere is a mistake in that field, not a missing page."""
    try:
        yield
    except (NotFound, Invalid, InputError) as error:
        raise Mistakes([{"type": "mistake", "loc": (field,), "msg": str(error)}]) from None
