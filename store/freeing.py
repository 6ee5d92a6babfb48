"""Freeing the checkpoints that a job has finished with, such as those of a sweep's losing trials.

The caller has the turn for pins, so no job can name one meanwhile, and sweeps the trash after the commit.
"""

import re
from typing import NamedTuple

from sqlalchemy import delete, or_, select
from sqlalchemy.orm import Session

from tolmach.store import documents, trash
from tolmach.store.errors import Conflict
from tolmach.store.job import jobs
from tolmach.store.model.checkpoints import SERVED_LATELY
from tolmach.store.sql.database import now
from tolmach.store.tables import Checkpoint, DocumentTask, Job, Version


class Freed(NamedTuple):
    deleted: int  # checkpoints
    kept: int


def free_checkpoints(db: Session, job_id: str) -> Freed:
    """Delete the checkpoints of a job and its children that no version stands for, and that nothing else needs."""
    parent = jobs.lock(db, jobs.get(db, job_id).parent_id or job_id)
    family = [parent, *jobs.locked_children(db, parent)]
    members = [job for job in family if job_id in {job.id, job.parent_id}]
    finished = [job.id for job in members if _is_finished(job, parent)]
    if not finished:
        raise Conflict(
            f"Job {job_id} may still need all its checkpoints, to go on or to be resumed. They can be freed when it "
            "has succeeded, and those of a sweep's trial as soon as that has lost."
        )
    held = set(db.scalars(select(Checkpoint.id).where(Checkpoint.job_id.in_([job.id for job in members]))))
    unneeded = delete(Checkpoint).where(
        Checkpoint.id.in_(held - _needed_ids(db)),
        Checkpoint.job_id.in_(select(Job.id).where(Job.id.in_(finished), Job.kind != "attack")),  # an agent is a result
        or_(Checkpoint.served_at.is_(None), Checkpoint.served_at < now(db) - SERVED_LATELY),
    )
    storage_keys = db.scalars(unneeded.returning(Checkpoint.storage_key)).all()
    trash.add(db, storage_keys)
    return Freed(deleted=len(storage_keys), kept=len(held) - len(storage_keys))


def _is_finished(job: Job, parent: Job) -> bool:
    """Return whether neither the job nor its parent will read its checkpoints again. A parent is its own."""
    if job.state not in jobs.ENDED:
        return False
    is_pruned = job.state == "cancelled" and job.role.get("pruned")
    return parent.state == "succeeded" or bool(is_pruned or job.role.get("beaten"))


def _needed_ids(db: Session) -> set[str]:
    """Return a set with the ids of all checkpoints that a version, a job that may run or a waiting document names."""
    recipes = db.execute(select(Job.recipe, Job.pins).where(jobs.MAY_RUN))
    documents_models = db.scalars(select(DocumentTask.model).where(documents.UNFINISHED))
    texts = map(str, [*map(tuple, recipes), *documents_models])
    named = {name for text in texts for name in re.findall(r"@(\w+)", text)}
    return named | {checkpoint_id for checkpoint_id in db.scalars(select(Version.checkpoint_id)) if checkpoint_id}
