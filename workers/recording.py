"""A job's events become rows."""

import posixpath

from sqlalchemy.orm import Session

from tolmach.ml.core.events import Event, Measured, Progressed, Pruned, RecipeResolved, Sampled, Saved, Started
from tolmach.store.artifacts import attempt_key
from tolmach.store.job import history
from tolmach.store.model import checkpoints, models
from tolmach.store.tables import Checkpoint, Job


def record(db: Session, job: Job, event: Event) -> list[str]:
    """`job` must come from `attempts.renew` in this transaction. Outcomes wait until the processes have ended.

    Returns the storage keys of folders to remove after the commit.
    """
    match event:
        case RecipeResolved():
            job.resolved_recipe = job.resolved_recipe or event.recipe
            job.device = job.resolved_recipe["resources"]["device"]
            if event.signature and models.version_of(db, job) is None:  # only now are an import's languages known
                scope = event.signature.spelled_like(models.directions_of(db, job.name))
                models.add_version(db, job, scope.pairs, scope.fields)
        case Started():
            history.rewind(db, job, event.step)
            job.step, job.fraction = event.step, event.fraction
        case Progressed():
            job.step, job.fraction, job.eta_seconds = event.step, event.fraction, event.eta_seconds
        case Measured():
            history.add_metrics(db, job, event.step, event.values, event.time)
        case Sampled():
            history.add_samples(db, job, event.step, [sample.model_dump() for sample in event.samples])
        case Saved():
            facts = event.model_dump(include={"step", "averaged", "metric", "score", "weights_sha256"})
            checkpoint = Checkpoint(job_id=job.id, attempt=job.attempt, storage_key=_key(job, event.path), **facts)
            checkpoints.add(db, job, checkpoint, event.best)
        case Pruned():
            checkpoints.choose_best(db, job, _key(job, event.best) if event.best else None)
            return checkpoints.give_up(db, job, [_key(job, path) for path in event.dropped])
    return []


def _key(job: Job, path: str) -> str:
    return posixpath.normpath(f"{attempt_key(job.id, job.attempt)}/{path}")
