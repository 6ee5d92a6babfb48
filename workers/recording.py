"""A job's events become rows."""

from sqlalchemy.orm import Session

from tolmach.ml.events import Event, Measured, Progressed, Resolved, Sampled, Saved
from tolmach.store import history
from tolmach.store.artifacts import attempt_key
from tolmach.store.tables import Checkpoint, Job


def record(db: Session, job: Job, event: Event) -> None:
    """`job` must come from `attempts.renew` in this transaction. Outcomes wait until the process has ended."""
    match event:
        case Resolved():
            job.resolved_recipe = job.resolved_recipe or event.recipe
        case Progressed():
            job.step, job.fraction, job.eta_seconds = event.step, event.fraction, event.eta_seconds
        case Measured():
            history.add_metrics(db, job, event.step, event.values, event.time)
        case Sampled():
            history.add_samples(db, job, event.step, [sample.model_dump() for sample in event.samples])
        case Saved():
            job.step = max(job.step, event.step)
            if event.best:
                job.best_score = event.score
            checkpoint = Checkpoint(
                job_id=job.id,
                attempt=job.attempt,
                step=event.step,
                metric=event.metric,
                score=event.score,
                best=event.best,
                weights_sha256=event.weights_sha256,
                storage_key=f"{attempt_key(job.id, job.attempt)}/{event.path}",
            )
            history.add_checkpoint(db, checkpoint)
