"""From a claimed job's rows to the paths that `ml` works with."""

import posixpath

from sqlalchemy.orm import Session

from tolmach.ml.jobs.plan import Plan
from tolmach.ml.recipes.recipe import Recipe
from tolmach.store import checkpoints, corpora
from tolmach.store.artifacts import Artifacts, attempt_key
from tolmach.store.tables import Job


def make_plan(db: Session, job: Job, artifacts: Artifacts) -> Plan:
    recipe = Recipe.model_validate(job.resolved_recipe or job.recipe)
    named = {}
    if recipe.tokenizer.reuse:
        found = checkpoints.pin(db, recipe.tokenizer.reuse)
        recipe = recipe.with_tokenizer_of(found.pinned)
        named[found.pinned] = artifacts.path(found.checkpoint.storage_key)
    key = attempt_key(job.id, job.attempt)
    return Plan(
        job_id=job.id,
        recipe=recipe,
        folder=artifacts.path(key),
        corpora={name: corpora.folder(db, name, artifacts) for name in recipe.data.corpora().values()},
        checkpoints=named,
        earlier=[posixpath.relpath(checkpoint.storage_key, key) for checkpoint in checkpoints.in_use(db, job.id)],
    )
