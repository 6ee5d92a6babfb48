"""Deleting rows. Their files go into the trash in the same transaction, and from the disk after it.

Whether a recipe still needs something is for the caller to ask first, under `advisory_lock(db, "pins")`.
"""

from sqlalchemy import ColumnElement, delete, select, update
from sqlalchemy.orm import Session

from tolmach.store import documents, links, trash
from tolmach.store.artifacts import corpus_root, job_root
from tolmach.store.errors import Conflict
from tolmach.store.job import jobs
from tolmach.store.links import Blocked
from tolmach.store.model import models
from tolmach.store.tables import (
    Allocation,
    Attempt,
    Checkpoint,
    Corpus,
    DocumentTask,
    File,
    Job,
    Key,
    Metric,
    Model,
    Samples,
    Version,
)


def delete_file(db: Session, file: File) -> None:
    for corpus in db.scalars(select(Corpus).filter_by(state="importing")):
        if file.id in corpus.file_ids:
            importing = links.to_corpus(corpus.name)
            raise Blocked(f"The {importing} is being imported from this file. Wait until it is ready.", importing)
    db.delete(file)
    trash.add(db, [file.storage_key])


def delete_unused_files(db: Session, among: ColumnElement[bool]) -> None:
    """Those that no corpus was made of, and that no job may yet read."""
    sources = {file_id for ids in db.scalars(select(Corpus.file_ids)) for file_id in ids}
    for file in db.scalars(select(File).where(among)).all():
        if file.id not in sources and not db.scalar(
            select(Job.id).where(jobs.MAY_RUN, jobs.mentions(file.id)).limit(1)
        ):
            delete_file(db, file)


def delete_corpus(db: Session, corpus: Corpus) -> None:
    """An import that is under way finds its row gone, and throws its work away."""
    db.delete(corpus)
    trash.add(db, [corpus.storage_key if corpus.job_id and corpus.storage_key else corpus_root(corpus.id)])
    delete_unused_files(db, File.id.in_(corpus.file_ids))


def delete_job(db: Session, job_id: str) -> None:
    """With its children, and with its version if that has never had a checkpoint."""
    if parent_id := jobs.get(db, job_id).parent_id:
        _require_separable(db, jobs.get(db, job_id), jobs.lock(db, parent_id))
    if made := db.scalar(select(Corpus.name).filter_by(job_id=job_id)):
        corpus = links.to_corpus(made)
        raise Blocked(f"This job holds the {corpus}. Delete that first.", corpus)
    family = _ended_family(db, job_id)
    for version in models.versions_of(db, family[0]):
        if version.checkpoint_id:
            held = links.to_version(version)
            raise Blocked(f"This job holds the model {held}. Delete that first.", held)
        _require_no_document(db, model := models.lock(db, version.model_name), version.number)
        _forget_version(db, model, version)
    ids = [job.id for job in family]
    for table in (Metric, Samples, Checkpoint, Allocation, Attempt):
        db.execute(delete(table).where(table.job_id.in_(ids)))
    db.execute(delete(Job).filter_by(parent_id=job_id))
    db.execute(delete(Job).filter_by(id=job_id))
    trash.add(db, map(job_root, ids))


def delete_versions(db: Session, name: str, number: int | None) -> None:
    """One that is not served, or with None the whole model. Their jobs keep curves, logs and reports."""
    versions = models.chosen_versions(db, name, number)
    # Before the model, as workers lock them. A picked version can go while its job runs.
    families = [_ended_family(db, version.job_id) if _ends_job(db, version) else [] for version in versions]
    model = models.lock(db, name)
    if number is None:
        model.served_version = None
    elif number == model.served_version:
        raise Conflict(f"{name}:{number} is being served. Promote another version first, or delete the whole model.")
    _require_no_document(db, model, number)
    for version in versions:  # all of them first, or a picked one would keep its checkpoint for ever
        _forget_version(db, model, version)
    for family in families:
        ids = [job.id for job in family if job.kind != "attack"]  # a gate's agent is no part of the model
        has_version = select(Version.number).where(Version.checkpoint_id == Checkpoint.id).exists()
        unneeded = delete(Checkpoint).where(Checkpoint.job_id.in_(ids), ~has_version)
        trash.add(db, db.scalars(unneeded.returning(Checkpoint.storage_key)))
        db.execute(update(Job).where(Job.id.in_(ids)).values(discarded=True))


def _ends_job(db: Session, version: Version) -> bool:
    """Return whether its job's checkpoints go with the version. They stay for as long as the job's own version."""
    return not version.picked or jobs.get(db, version.job_id).discarded


def _require_separable(db: Session, child: Job, parent: Job) -> None:
    """Refuse to delete a child by itself, unless it is a trial or a control that its parent has finished with."""
    link = links.to_job(parent)
    if not child.role.keys() & {"trial", "control"}:  # a verdict or a report rests on it
        raise Blocked(f"This job is a part of {link}, and is deleted with that.", link)
    if parent.state != "succeeded":
        advice = f"Until that has succeeded, `tolmach jobs free {parent.id}` frees the trials that have lost."
        raise Blocked(f"This job is a part of {link}. {advice if 'trial' in child.role else 'Wait for its end.'}", link)
    checkpoint_ids = db.scalars(select(Checkpoint.id).filter_by(job_id=child.id)).all()
    if version := db.scalar(select(Version).where(Version.checkpoint_id.in_(checkpoint_ids)).limit(1)):
        held = links.to_version(version)
        raise Blocked(f"This job holds the model {held}. Delete that first.", held)
    for task in db.scalars(select(DocumentTask).where(documents.UNFINISHED)):
        if task.model.partition("@")[2] in checkpoint_ids:
            link = links.to_document(task, db.get_one(Key, task.key_id))
            raise Blocked(f"The {link} is being translated with this job's model. Wait for that, or delete it.", link)


def _ended_family(db: Session, job_id: str) -> list[Job]:
    """Locked, so that none can be resumed meanwhile. The parent is first."""
    family = [job := jobs.lock(db, job_id), *jobs.locked_children(db, job)]
    if busy := next((own for own in family if own.state not in jobs.ENDED), None):
        link = links.to_job(busy)
        raise Blocked(f"The job {link} has not ended. Cancel it first, or wait for its end.", link)
    held = select(Allocation.job_id).where(Allocation.job_id.in_([own.id for own in family]), ~Allocation.released)
    if stopping := db.scalar(held.limit(1)):
        link = links.to_job(jobs.get(db, stopping))
        raise Blocked(f"The processes of {link} are still stopping. Try again shortly.", link)
    return family


def _forget_version(db: Session, model: Model, version: Version) -> None:
    """A model goes with its last version."""
    model.earlier_versions = [number for number in model.earlier_versions if number != version.number]
    while model.earlier_versions[-1:] == [model.served_version]:  # a rollback must change something
        model.earlier_versions = model.earlier_versions[:-1]
    if model.served_version == version.number:
        model.served_version = None
    db.delete(version)
    db.flush()
    if not models.versions(db, model):
        _require_unchosen(db, model.name)  # or that key would get any later model of this name
        db.delete(model)


def _require_unchosen(db: Session, name: str) -> None:
    for key in db.scalars(select(Key).filter_by(revoked_at=None)):
        if name in key.models:
            link = links.to_key(key)
            raise Blocked(f"The {link} is set to get the model {name!r}. Revoke that first.", link)


def _require_no_document(db: Session, model: Model, number: int | None) -> None:
    for task in db.scalars(select(DocumentTask).where(documents.UNFINISHED)):
        # One that has begun stays with the version that was served then.
        if models.stands_for(db, task.model, model.name, number if task.state == "queued" else None):
            link = links.to_document(task, db.get_one(Key, task.key_id))
            raise Blocked(f"The {link} is being translated with this model. Wait for that, or delete it.", link)
