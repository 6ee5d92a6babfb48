"""Where a model comes from."""

from collections.abc import Iterator

from sqlalchemy.orm import Session

from tolmach.store import models
from tolmach.store.tables import Checkpoint, Job


def makers(db: Session, checkpoint: Checkpoint) -> Iterator[Job]:
    """The job that made the checkpoint, then the one that made its base, and so on."""
    job = db.get_one(Job, checkpoint.job_id)
    yield job
    if base := job.pins.get("base"):
        yield from makers(db, models.resolve(db, base).checkpoint)


def training_corpora(job: Job) -> list[str]:
    train = job.recipe.get("data", {}).get("train", [])
    return [train] if isinstance(train, str) else [use["corpus"] for use in train]
