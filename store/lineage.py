"""Where a model comes from. A job keeps its own copy of its bases' story, so that those can be deleted."""

from sqlalchemy.orm import Session

from tolmach.store.tables import Checkpoint, Job, Maker


def makers(db: Session, checkpoint: Checkpoint) -> list[Maker]:
    """The job that made the checkpoint, then the one that made its base, and so on."""
    return _story(db.get_one(Job, checkpoint.job_id))


def learned_from(job: Job) -> list[str]:
    """The corpora of the job's model and of its bases."""
    return list(dict.fromkeys(name for maker in _story(job) for name in maker["corpora"]))


def _story(job: Job) -> list[Maker]:
    train = job.recipe.get("data", {}).get("train", [])
    names = [train] if isinstance(train, str) else [use["corpus"] for use in train]
    return [Maker(kind=job.kind, model=job.name, corpora=names), *job.bases]
