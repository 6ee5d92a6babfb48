"""Where a model comes from. A job keeps its own copy of its bases' story, so that those can be deleted."""

from sqlalchemy.orm import Session

from tolmach.store.tables import Checkpoint, Job, JsonObject, Maker


def makers(db: Session, checkpoint: Checkpoint) -> list[Maker]:
    """The job that made the checkpoint, then the one that made its base, and so on."""
    return _story(db.get_one(Job, checkpoint.job_id))


def learned_from(job: Job) -> list[str]:
    """The corpora of the job's model and of its bases."""
    return list(dict.fromkeys(name for maker in _story(job) for name in maker["corpora"]))


def training_corpora(recipe: JsonObject) -> list[str]:
    train = _data(recipe).get("train", [])
    return [train] if isinstance(train, str) else [use["corpus"] for use in train]


def validation_corpora(recipe: JsonObject) -> list[str]:
    valid = _data(recipe).get("valid") or []
    return [valid] if isinstance(valid, str) else valid


def judged_validation_corpora(recipe: JsonObject) -> list[str]:
    """Return the validation corpora on which the recipe's gate, or the report of its hardening, also judges."""
    valid, gate = validation_corpora(recipe), recipe.get("gate") or {}
    judged = {gate.get("better_on"), *(entry["corpus"] for entry in gate.get("keeps", []) + gate.get("withstands", []))}
    if (harden := recipe.get("harden")) is not None:
        judged.add(harden.get("test") or next(iter(valid), None))
    return [name for name in valid if name in judged]


def halved_corpora(db: Session, job: Job) -> list[str]:
    """Return the corpora of which the job validates on one half. A trial or a control does as its parent says."""
    root = db.get_one(Job, job.parent_id) if job.parent_id else job
    return judged_validation_corpora(root.recipe) if root.splits_validation and job.kind in {"train", "tune"} else []


def _data(recipe: JsonObject) -> JsonObject:
    """Return the section `data` of a stored recipe, or of a sweep's trials."""
    data: JsonObject = recipe.get("recipe", recipe).get("data", {})
    return data


def _story(job: Job) -> list[Maker]:
    return [Maker(kind=job.kind, model=job.name, corpora=training_corpora(job.recipe)), *job.bases]
