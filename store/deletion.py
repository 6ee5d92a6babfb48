"""Deleting files, corpora, jobs, versions and checkpoints.

The caller begins with `locks.begin_deletion`, asks `dependents` whether a job still needs the thing, and sweeps the
trash after the commit. That is where the files go, in the transaction that deletes their rows.
"""

from typing import NamedTuple

from sqlalchemy import ColumnElement, Select, delete, select, update
from sqlalchemy.orm import Session

from tolmach.store import documents, links, tenancy, trash
from tolmach.store.artifacts import corpus_root, job_root
from tolmach.store.auth import keys
from tolmach.store.errors import Conflict
from tolmach.store.jobs import inputs, jobs
from tolmach.store.links import Blocked
from tolmach.store.memories import imports
from tolmach.store.models import checkpoints, loans, models, references
from tolmach.store.tables import (
    Allocation,
    Attempt,
    Checkpoint,
    Corpus,
    CurvePoint,
    File,
    Job,
    JobInputRow,
    Key,
    Model,
    Samples,
    Version,
)


class FreedCounts(NamedTuple):
    """How many of a job's checkpoints were deleted, and how many were kept."""

    deleted: int
    kept: int


def delete_file(db: Session, file: File) -> None:
    """Delete an upload, unless a corpus or a memory is being imported from it."""
    imports.require_unread(db, "this file", file.id)
    for corpus in db.scalars(select(Corpus).filter_by(state="importing")):
        if file.id in corpus.file_ids:
            link = links.to_corpus(corpus.name)
            raise Blocked(f"The {link} is being imported from this file. Wait until it is ready.", link)
    db.delete(file)
    trash.add(db, [file.storage_key])


def unused_files(db: Session, condition: ColumnElement[bool]) -> list[File]:
    """Return the uploads that match the condition, that no corpus was made of, and that nothing may yet read."""
    in_corpora = {file_id for file_ids in db.scalars(select(Corpus.file_ids)) for file_id in file_ids}
    in_jobs = select(JobInputRow.name).join(Job).where(JobInputRow.type == "file", jobs.MAY_RUN)
    candidates = db.scalars(select(File).where(condition, File.id.not_in(in_jobs)))
    needed_ids = in_corpora | imports.needed_file_ids(db)
    return [file for file in candidates if file.id not in needed_ids]


def delete_corpus(db: Session, corpus: Corpus) -> None:
    """Delete a corpus with the uploads that only it used. An import that is under way throws its work away."""
    imports.require_unread(db, "this corpus", corpus.id)
    db.delete(corpus)
    if corpus.job_id and corpus.storage_key:  # it lies in the folder of the job that made it
        trash.add(db, [corpus.storage_key])
    else:
        trash.add(db, [corpus_root(corpus.id)])
    for file in unused_files(db, File.id.in_(corpus.file_ids)):
        delete_file(db, file)


def delete_job(db: Session, job_id: str) -> None:
    """Delete a job that has ended, with its children, and with its version if that has never had a checkpoint."""
    job = jobs.get(db, job_id)
    if job.parent_id:
        _require_separable(db, job, jobs.lock(db, job.parent_id))
    if corpus_name := db.scalar(select(Corpus.name).filter_by(job_id=job_id)):
        link = links.to_corpus(corpus_name)
        raise Blocked(f"This job holds the {link}. Delete that first.", link)
    job_ids = _lock_ended_with_children(db, job_id)
    for version in models.versions_of(db, job):
        if version.checkpoint_id:
            raise _holds_version(version)
        model = models.lock(db, version.model_name)
        _require_no_document(db, model, version.number)
        _delete_version_row(db, model, version)
    for table in (JobInputRow, CurvePoint, Samples, Checkpoint, Allocation, Attempt):
        db.execute(delete(table).where(table.job_id.in_(job_ids)))
    db.execute(delete(Job).filter_by(parent_id=job_id))
    db.execute(delete(Job).filter_by(id=job_id))
    trash.add(db, map(job_root, job_ids))


def delete_versions(db: Session, name: str, number: int | None) -> None:
    """Delete one version that is not served, or with None the whole model. Their jobs keep curves, logs and reports."""
    versions = models.get_versions(db, name, number)
    loans.require_unused_by_borrowers(db, name)
    # Jobs are locked before the model. A picked version can go while its job runs.
    discarded_ids = []
    for version in versions:
        if _takes_checkpoints_along(db, version):
            discarded_ids += _lock_ended_with_children(db, version.job_id)
    model = models.lock(db, name)
    if number is None:
        model.served_version = None
    elif number == model.served_version:
        raise Conflict(f"{name}:{number} is being served. Promote another version first, or delete the whole model.")
    _require_no_document(db, model, number)
    for version in versions:  # all of them first, or a picked one would keep its checkpoint for ever
        _delete_version_row(db, model, version)
    _delete_checkpoints(db, Checkpoint.job_id.in_(_model_makers(discarded_ids)), ~checkpoints.HAS_VERSION)
    db.execute(update(Job).where(Job.id.in_(discarded_ids)).values(discarded=True))


def free_checkpoints(db: Session, job_id: str) -> FreedCounts:
    """Delete the checkpoints that a job and its children have finished with, and that nothing else needs."""
    root = jobs.lock(db, jobs.get(db, job_id).parent_id or job_id)
    members = [job for job in (root, *jobs.locked_children(db, root)) if job_id in {job.id, job.parent_id}]
    finished_ids = [job.id for job in members if _is_done_with_checkpoints(job, root)]
    if not finished_ids:
        raise Conflict(
            f"Job {job_id} may still need all its checkpoints, to go on or to be resumed. They can be freed when it "
            "has succeeded, and those of a sweep's trial as soon as that has lost."
        )
    checkpoint_ids = set(db.scalars(select(Checkpoint.id).where(Checkpoint.job_id.in_([job.id for job in members]))))
    num_deleted = _delete_checkpoints(
        db,
        Checkpoint.id.in_(checkpoint_ids - _awaited_checkpoint_ids(db)),
        Checkpoint.job_id.in_(_model_makers(finished_ids)),
        ~checkpoints.HAS_VERSION,
        checkpoints.not_served_lately(db),
    )
    return FreedCounts(deleted=num_deleted, kept=len(checkpoint_ids) - num_deleted)


def _delete_checkpoints(db: Session, *conditions: ColumnElement[bool]) -> int:
    """Delete the checkpoints that match the conditions, and return their number."""
    storage_keys = db.scalars(delete(Checkpoint).where(*conditions).returning(Checkpoint.storage_key)).all()
    trash.add(db, storage_keys)
    return len(storage_keys)


def _model_makers(job_ids: list[str]) -> Select[str]:
    """Select those of the jobs that make a model. The checkpoints of the rest, such as an attack's, are results."""
    return select(Job.id).where(Job.id.in_(job_ids), inputs.MAKES_MODEL)


@tenancy.across_projects()  # a borrower may name one too
def _awaited_checkpoint_ids(db: Session) -> set[str | None]:
    """Return the ids of the checkpoints that are named by a job that may run, or by an unfinished document."""
    of_jobs = db.scalars(select(JobInputRow.checkpoint_id).join(Job).where(jobs.MAY_RUN))
    return {*of_jobs, *(references.checkpoint_id(task.model) for task in documents.unfinished(db))}


def _is_done_with_checkpoints(job: Job, root: Job) -> bool:
    """Return whether neither the job nor `root`, its parent or else itself, will read its checkpoints again."""
    if job.state not in jobs.ENDED:
        return False
    is_pruned = job.state == "cancelled" and job.role.get("pruned")
    return root.state == "succeeded" or bool(is_pruned or job.role.get("beaten"))


def _takes_checkpoints_along(db: Session, version: Version) -> bool:
    """Return whether its job's checkpoints go with the version. They stay for as long as the job's own version."""
    return not version.picked or jobs.get(db, version.job_id).discarded


def _holds_version(version: Version) -> Blocked:
    link = links.to_version(version)
    return Blocked(f"This job holds the model {link}. Delete that first.", link)


def _require_separable(db: Session, child: Job, parent: Job) -> None:
    """Refuse to delete a child by itself, unless it is a trial or a control that its parent has finished with."""
    link = links.to_job(parent)
    if not child.role.keys() & {"trial", "control"}:  # a verdict or a report rests on it
        raise Blocked(f"This job is a part of {link}, and is deleted with that.", link)
    if parent.state != "succeeded":
        advice = "Wait for its end."
        if "trial" in child.role:
            advice = f"Until that has succeeded, `tolmach jobs free {parent.id}` frees the trials that have lost."
        raise Blocked(f"This job is a part of {link}. {advice}", link)
    checkpoint_ids = db.scalars(select(Checkpoint.id).filter_by(job_id=child.id)).all()
    if version := db.scalar(select(Version).where(Version.checkpoint_id.in_(checkpoint_ids)).limit(1)):
        raise _holds_version(version)
    for task in documents.unfinished(db):
        if references.checkpoint_id(task.model) in checkpoint_ids:
            link = links.to_document(task, db.get_one(Key, task.key_id))
            raise Blocked(f"The {link} is being translated with this job's model. Wait for that, or delete it.", link)


def _lock_ended_with_children(db: Session, job_id: str) -> list[str]:
    """Lock a job and its children so that none can be resumed, and return their ids. Refuse any that has not ended."""
    root = jobs.lock(db, job_id)
    members = [root, *jobs.locked_children(db, root)]
    for job in members:
        if job.state not in jobs.ENDED:
            link = links.to_job(job)
            raise Blocked(f"The job {link} has not ended. Cancel it first, or wait for its end.", link)
    job_ids = [job.id for job in members]
    holding_devices = select(Allocation.job_id).where(Allocation.job_id.in_(job_ids), ~Allocation.released)
    if stopping_id := db.scalar(holding_devices.limit(1)):
        link = links.to_job(jobs.get(db, stopping_id))
        raise Blocked(f"The processes of {link} are still stopping. Try again shortly.", link)
    return job_ids


def _delete_version_row(db: Session, model: Model, version: Version) -> None:
    """Delete a version's row, take it out of the model's history, and delete the model if it was the last."""
    model.earlier_versions = [number for number in model.earlier_versions if number != version.number]
    while model.earlier_versions[-1:] == [model.served_version]:  # a rollback must change something
        model.earlier_versions = model.earlier_versions[:-1]
    if model.served_version == version.number:
        model.served_version = None
    db.delete(version)
    db.flush()
    if not models.versions(db, model):
        loans.require_not_lent(db, model.name)
        _require_no_key(db, model.name)
        db.delete(model)


def _require_no_key(db: Session, name: str) -> None:
    """Refuse to delete a model that a key was made for, because that key would get any later model of this name."""
    for key in db.scalars(select(Key).where(keys.valid())):
        if name in key.models:
            link = links.to_key(key)
            raise Blocked(f"The {link} is set to get the model {name!r}. Revoke that first.", link)


def _require_no_document(db: Session, model: Model, number: int | None) -> None:
    """Refuse to delete a version, or with None a model, that an unfinished document needs."""
    for task in documents.unfinished(db):
        # One that has begun stays with the version that was served then, which may be any.
        if models.refers_to(db, task.model, model.name, number if task.state == "queued" else None):
            link = links.to_document(task, db.get_one(Key, task.key_id))
            raise Blocked(f"The {link} is being translated with this model. Wait for that, or delete it.", link)
