"""What follows when a job's processes have done their work."""

from sqlalchemy.orm import Session

from tolmach.ml.data.corpora.corpus import Corpus
from tolmach.ml.tasks.plan import NEW_CORPUS, PARTS
from tolmach.store import corpora
from tolmach.store.artifacts import Artifacts, attempt_key
from tolmach.store.job import attempts, parents
from tolmach.store.tables import Job, JsonObject


def succeed(db: Session, job: Job, result: JsonObject, artifacts: Artifacts) -> list[str]:
    """Returns the storage keys of folders to remove after the commit."""
    surplus = []
    if job.kind == "translate":
        key = f"{attempt_key(job.id, job.attempt)}/{NEW_CORPUS}"
        made = Corpus(artifacts.path(key))
        result = result | {
            "corpus": corpora.adopt(db, job, key, made.languages.source, made.languages.target, len(made))
        }
        surplus = [f"{attempt_key(job.id, number)}/{PARTS}" for number in range(1, job.attempt + 1)]
    attempts.finish(db, job, "succeeded", result=result)
    # With a gate or a report to come, the job runs on as a parent.
    # A sweep's trial and a hardening's control are not worth a report of their own.
    if job.recipe.get("gate") or (job.recipe.get("harden") is not None and job.parent_id is None):
        parents.begin(job)
        if job.cancel_requested:  # too late for the training, but not for the promotion
            job.state, job.finished_at = "cancelled", attempts.current(db, job).finished_at
    return surplus
