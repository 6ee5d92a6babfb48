"""Moves jobs on that wait for others. All that it knows is in the rows, so any reconciler can, at any time.

The job's kind decides what happens next. This module gives it the database, as the `ParentJob` of `ml/tasks/parent.py`.
"""

import logging

from sqlalchemy.orm import Session

from tolmach.ml.tasks.catalog import StoredJob, StoredModel
from tolmach.ml.tasks.recipe import JobRecipe
from tolmach.ml.tasks.table import get_task
from tolmach.scheduler.catalog import DatabaseCatalog, stored_job
from tolmach.store import logs, tenancy
from tolmach.store.artifacts import Artifacts
from tolmach.store.auth import audit, keys
from tolmach.store.installation import Store
from tolmach.store.jobs import jobs, parents, snapshots
from tolmach.store.models import models
from tolmach.store.sql import locks
from tolmach.store.sql.database import OUTAGES, now
from tolmach.store.tables import Checkpoint, Job, JsonObject, Version
from tolmach.workers.planning import pinned_recipe

log = logging.getLogger(__name__)


@tenancy.across_projects()
def advance_parents(store: Store) -> None:
    """Give every job that waits for its children one pass, each in a transaction of its own."""
    with store.transaction() as db:
        waiting = parents.waiting(db)
    for job_id, project in waiting.items():
        with tenancy.within(project), logs.with_fields(job_id=job_id):
            _advance_or_fail(store, job_id)


def _advance_or_fail(store: Store, job_id: str) -> None:
    try:
        with store.transaction() as db:
            locks.prevent_deletions(db)
            job = jobs.lock(db, job_id)
            if job.state != "running":
                return
            if not get_task(job.kind).advance(pinned_recipe(db, job), _DatabaseParent(db, job, store.artifacts)):
                return
            parents.succeed(db, job)
        store.artifacts.remove([snapshots.folder_key(job_id)])
    except OUTAGES:
        raise
    except Exception as error:  # it would come again at every pass, and hold up the parents behind it
        log.exception("Could not advance the job.")
        with store.transaction() as db:
            job = jobs.lock(db, job_id)
            if job.state == "running":
                parents.fail(db, job, f"The job could not go on: {error}")


class _DatabaseParent:
    """The `ParentJob` of a row that this transaction has locked."""

    def __init__(self, db: Session, row: Job, artifacts: Artifacts) -> None:
        self._db = db
        self._row = row
        self.catalog = DatabaseCatalog(db, artifacts)

    @property
    def job(self) -> StoredJob:
        return stored_job(self._row)

    def children(self) -> list[StoredJob]:
        return self.catalog.children(self._row.id)

    def start_child(self, recipe: JobRecipe, role: JsonObject) -> StoredJob:
        return stored_job(self._add_child(recipe, role))

    def add_invalid_child(self, recipe: JobRecipe, role: JsonObject, error: str) -> StoredJob:
        child = self._add_child(recipe, role | {"invalid": True})
        child.state = "failed"
        child.error = error
        child.finished_at = now(self._db)
        return stored_job(child)

    def lock_child(self, child_id: str) -> StoredJob:
        return stored_job(jobs.lock(self._db, child_id))

    def cancel_child(self, child_id: str) -> None:
        jobs.cancel(self._db, child_id)

    def set_role(self, child_id: str, role: JsonObject) -> None:
        jobs.get(self._db, child_id).role = role
        self._db.flush()  # or locking the row would read its old role back

    def record_resolved_recipe(self, resolved: JobRecipe) -> None:
        if self._row.resolved_recipe is None:
            self._row.resolved_recipe = resolved.model_dump(exclude_unset=True)

    def report_progress(self, step: int, fraction: float, best_score: float | None) -> None:
        self._row.step = step
        self._row.fraction = fraction
        self._row.best_score = best_score

    def add_to_result(self, entries: JsonObject) -> None:
        self._row.result = (self._row.result or {}) | entries

    def fail(self, error: str) -> None:
        parents.fail(self._db, self._row, error)

    def pin_model(self, reference: str) -> StoredModel:
        return self.catalog.pin_model(reference)

    def set_version_checkpoint(self, checkpoint_id: str) -> None:
        models.follow_best(self._db, self._row, self._db.get_one(Checkpoint, checkpoint_id))

    def lock_version(self) -> int:
        models.lock(self._db, self._row.name)
        return self._version().number

    def conclude_gate(self, verdict: JsonObject, promote: bool) -> None:
        version = self._version()
        if promote:
            models.promote(self._db, version.model_name, version.number)
            key = keys.get(self._db, self._row.key_id)
            audit.note(self._db, key, "model.promote", f"{version.model_name}:{version.number}", by_job=self._row.id)
        version.gate = verdict

    def _add_child(self, recipe: JobRecipe, role: JsonObject) -> Job:
        document = recipe.model_dump(exclude_unset=True) | {"name": recipe.name}
        return parents.add_child(self._db, self._row, document, recipe.resources.model_dump(), role, recipe.inputs())

    def _version(self) -> Version:
        version = models.version_of(self._db, self._row)
        assert version is not None  # it cannot be deleted while its job may run
        return version
