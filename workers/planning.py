"""From a claimed job's rows to the paths that `ml` works with."""

from sqlalchemy.orm import Session

from tolmach.ml.jobs.plan import Plan
from tolmach.ml.recipes.recipe import Recipe
from tolmach.store import corpora, history, models
from tolmach.store.artifacts import Artifacts, attempt_key
from tolmach.store.tables import Job


def make_plan(db: Session, job: Job, artifacts: Artifacts) -> Plan:
    recipe = Recipe.model_validate(job.resolved_recipe or job.recipe)
    checkpoints = {}
    if recipe.tokenizer.reuse:
        found = models.resolve(db, recipe.tokenizer.reuse)
        recipe = recipe.with_tokenizer_of(found.pinned)
        checkpoints[found.pinned] = artifacts.path(found.checkpoint.storage_key)
    last = history.last_checkpoint(db, job.id)
    return Plan(
        recipe=recipe,
        folder=artifacts.path(attempt_key(job.id, job.attempt)),
        corpora={name: corpora.folder(db, name, artifacts) for name in recipe.data.corpora().values()},
        checkpoints=checkpoints,
        resume_from=artifacts.path(last.storage_key) if last else None,
    )
