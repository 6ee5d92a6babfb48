"""Moves jobs on that wait for others. All that it knows is in the rows, so any reconciler can, at any time."""

import logging

from sqlalchemy.orm import Session

from tolmach.store import logs
from tolmach.store.installation import Store
from tolmach.store.job import jobs, parents
from tolmach.store.sql.database import OUTAGES, advisory_lock
from tolmach.store.tables import Job
from tolmach.workers.gate import advance_gate
from tolmach.workers.hardening import advance_hardening
from tolmach.workers.planning import pinned_recipe
from tolmach.workers.sweep import advance_sweep

log = logging.getLogger(__name__)


def advance_parents(store: Store) -> None:
    with store.transaction() as db:
        waiting = parents.waiting_ids(db)
    for job_id in waiting:
        with logs.about(job_id=job_id):
            _try_advancing(store, job_id)


def _try_advancing(store: Store, job_id: str) -> None:
    try:
        with store.transaction() as db:
            advisory_lock(db, "pins")  # before the job's row, as a deletion takes them
            if (job := jobs.lock(db, job_id)).state == "running":
                _advance(db, job)
    except OUTAGES:
        raise
    except Exception as error:  # it would come again at every pass, and hold up the parents behind it
        log.exception("Could not advance the job.")
        with store.transaction() as db:
            if (job := jobs.lock(db, job_id)).state == "running":
                parents.fail(db, job, f"The job could not go on: {error}")


def _advance(db: Session, job: Job) -> None:
    recipe = pinned_recipe(db, job)
    if recipe.kind == "sweep" and job.result is None:
        advance_sweep(db, job, recipe)
    if job.result is None:
        return
    if recipe.kind == "tune" and recipe.harden and "hardening" not in job.result:
        if (report := advance_hardening(db, job, recipe, recipe.harden)) is None:
            return
        job.result = job.result | {"hardening": report}
    if gate := getattr(recipe, "gate", None):
        if (verdict := advance_gate(db, job, gate, recipe.resources)) is None:
            return
        job.result = job.result | {"gate": verdict}
    parents.succeed(db, job)
