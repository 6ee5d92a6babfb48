"""What follows when a job's processes have done their work."""

from dataclasses import dataclass, field

from sqlalchemy.orm import Session

from tolmach.ml.data.corpora.corpus import Corpus
from tolmach.ml.tasks.table import get_task
from tolmach.store import corpora
from tolmach.store.artifacts import Artifacts, attempt_key
from tolmach.store.jobs import attempts, parents, snapshots
from tolmach.store.tables import Job, JsonObject
from tolmach.workers.planning import stored_recipe


def succeed(db: Session, job: Job, result: JsonObject, artifacts: Artifacts) -> list[str]:
    """End the job's attempt as a success. If it has a gate or a report to come, it runs on as a parent.

    Return the storage keys of the folders to remove after the commit.
    """
    task = get_task(job.kind)
    folders = _AttemptFolders(db, job, artifacts)
    attempts.finish(db, job, "succeeded", result=task.on_success(result, folders))
    if task.has_children(stored_recipe(job), is_child=job.parent_id is not None):
        parents.begin(job)
        if job.cancel_requested:  # too late for the training, but not for the promotion
            job.state = "cancelled"
            job.finished_at = attempts.current(db, job).finished_at
    return [*folders.discarded, snapshots.folder_key(job.id)]


@dataclass
class _AttemptFolders:
    """The `JobFolders` of a job whose row this transaction has locked."""

    db: Session
    job: Job
    artifacts: Artifacts
    discarded: list[str] = field(default_factory=list)  # storage keys

    def adopt_corpus(self, subfolder: str) -> str:
        key = f"{attempt_key(self.job.id, self.job.attempt)}/{subfolder}"
        corpus = Corpus(self.artifacts.path(key))
        return corpora.adopt(self.db, self.job, key, corpus.languages.source, corpus.languages.target, len(corpus))

    def discard(self, subfolder: str) -> None:
        attempt_numbers = range(1, self.job.attempt + 1)
        self.discarded += [f"{attempt_key(self.job.id, number)}/{subfolder}" for number in attempt_numbers]
