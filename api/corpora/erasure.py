"""Previewing and carrying out the erasure of a corpus."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sqlalchemy.orm import Session

from tolmach.api.corpora.schemas import ErasedCorpus, ErasedEntries, ErasedFile, ErasedJob, ErasureView
from tolmach.api.deletion import deletion_transaction
from tolmach.ml.data.corpora.corpus import corpus_digest
from tolmach.ml.tasks.erasure import paths_with_text
from tolmach.ml.tasks.gate.result import verdict_without_text
from tolmach.ml.tasks.table import TASKS, get_task
from tolmach.ml.tasks.task import ModelCorporaUse, Task, UnknownTask
from tolmach.store import erasure
from tolmach.store.artifacts import Artifacts, job_root
from tolmach.store.erasure import Erasure
from tolmach.store.errors import Conflict
from tolmach.store.installation import Store
from tolmach.store.tables import Corpus, Job, JsonObject, Key


def preview(store: Store, name: str) -> ErasureView:
    """Describe what the erasure of a corpus would reach, and change nothing."""
    with store.snapshot() as db:
        return _describe(_trace(db, store, name))


def erase(store: Store, key: Key, name: str) -> ErasureView:
    """Erase a corpus's text with all its copies, and describe what that has reached. It is safe to repeat."""
    with store.snapshot() as db:
        corpora = _trace(db, store, name).corpora.values()
    # Before the lock, which would keep every submission waiting for as long as a large corpus is read.
    digests = {corpus.id: _digest(corpus, store.artifacts) for corpus in corpora}

    with deletion_transaction(store, key, "corpus.erase", name) as db:
        reached = _trace(db, store, name)
        if reached.corpora.keys() - digests.keys():
            raise Conflict(f"A job has made another corpus of {name!r} this moment. Look at the erasure again.")
        storage_keys = erasure.erase(db, reached, digests, _TaskRules(store.artifacts))

    is_database_purged = store.database.purge_deleted_rows()
    if left := [storage_key for storage_key in storage_keys if store.artifacts.path(storage_key).exists()]:
        raise Conflict(
            f"The corpus {name!r} is erased, but the server could not remove {left[0]} from its artifact folder. "
            "Check the permissions there, and erase the corpus again."
        )
    if not is_database_purged:
        raise Conflict(
            f"The corpus {name!r} is erased, but a long reader, such as a backup, keeps old rows in the database's "
            "files. Erase the corpus again when that has ended."
        )
    return _describe(reached)


@dataclass(frozen=True)
class _TaskRules:
    """The `JobRules` that the table of kinds gives."""

    artifacts: Artifacts

    def model_corpora_use(self, job: Job) -> ModelCorporaUse:
        return _task_of(job).model_corpora_use

    def keys_with_text(self, job: Job) -> Iterator[str]:
        for attempt_folder in self.artifacts.path(job_root(job.id)).glob("*"):
            for path in paths_with_text(attempt_folder, _task_of(job)):
                yield path.relative_to(self.artifacts.root).as_posix()

    def result_without_text(self, job: Job, result: JsonObject) -> JsonObject:
        return _task_of(job).without_text(result)

    def verdict_without_text(self, verdict: JsonObject) -> JsonObject:
        return verdict_without_text(verdict)


def _task_of(job: Job) -> Task[Any, Any]:
    return get_task(job.kind) if job.kind in TASKS else UnknownTask()


def _trace(db: Session, store: Store, name: str) -> Erasure:
    return erasure.trace(db, name, _TaskRules(store.artifacts))


def _digest(corpus: Corpus, artifacts: Artifacts) -> str | None:
    """Return the SHA-256 of a corpus's examples, or None if it has none or has lost them."""
    try:
        return corpus_digest(artifacts.path(corpus.storage_key)) if corpus.storage_key else None
    except FileNotFoundError:
        return None


def _describe(reached: Erasure) -> ErasureView:
    return ErasureView(
        corpora=[ErasedCorpus.model_validate(corpus) for corpus in reached.corpora.values()],
        jobs=[ErasedJob.model_validate(job) for job in sorted(reached.jobs.values(), key=lambda job: job.created_at)],
        files=[ErasedFile.model_validate(file) for file in sorted(reached.files.values(), key=lambda file: file.name)],
        memories=[ErasedEntries(memory=name, entries=count) for name, count in sorted(reached.entries.items())],
        models=[f"{model}:{number}" for model, number in sorted(reached.versions)],
        other_corpora=sorted(corpus.name for corpus in reached.siblings if corpus.state != "failed"),
        other_memories=reached.sibling_memories,
    )
