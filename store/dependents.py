"""Which jobs still need a file, a corpus, a model, a glossary, a memory or another job.

A job that may yet run needs all its inputs. One that has succeeded needs only the corpora that its model has learned
from, against which test sets are checked and from which attacks take their words. Each function here raises `Conflict`
with the names of what is in the way, and its caller holds `locks.begin_deletion`.
"""

from collections.abc import Iterable

from sqlalchemy import ColumnElement, exists, func, select
from sqlalchemy.orm import Session

from tolmach.store import corpora, documents, links
from tolmach.store.errors import Conflict
from tolmach.store.jobs import inputs, jobs
from tolmach.store.links import Blocked
from tolmach.store.models import models
from tolmach.store.tables import Checkpoint, DocumentTask, File, Glossary, Job, JobInputRow, TranslationMemory

_MAX_LISTED_JOBS = 5


def require_file_unneeded(db: Session, file: File) -> None:
    """Refuse to delete an upload that a job may yet read."""
    _refuse_if_any(db, f"The file {file.name!r}", _jobs_that_may_run(db, inputs.reads("file", file.id)))


def require_glossary_unneeded(db: Session, glossary: Glossary) -> None:
    """Refuse to delete a glossary that a job or an unfinished document may yet use."""
    subject = f"The glossary {glossary.name!r}"
    _refuse_if_any(db, subject, _jobs_that_may_run(db, inputs.reads("glossary", glossary.id)))
    count = db.scalar(select(func.count()).where(DocumentTask.glossary_id == glossary.id, documents.UNFINISHED))
    if count:  # they go unnamed, since they may be another key's
        raise Conflict(f"{subject} is needed by unfinished documents: {count:,}. Wait for those, or delete them.")


def require_memory_unneeded(db: Session, memory: TranslationMemory) -> None:
    """Refuse to delete a memory that a job or an unfinished document may yet use."""
    subject = f"The memory {memory.name!r}"
    _refuse_if_any(db, subject, _jobs_that_may_run(db, inputs.reads("memory", memory.name)))
    if count := db.scalar(select(func.count()).where(DocumentTask.memory_id == memory.id, documents.UNFINISHED)):
        raise Conflict(f"{subject} is needed by unfinished documents: {count:,}. Wait for those, or delete them.")


def require_job_unneeded(db: Session, job_id: str) -> None:
    """Refuse to delete a job if another that may yet run names it, a child of it, or a checkpoint of either."""
    job_ids = [job_id, *(child.id for child in jobs.children(db, jobs.get(db, job_id)))]
    names_job = (JobInputRow.type == "job") & JobInputRow.name.in_(job_ids)
    names_checkpoint = JobInputRow.checkpoint_id.in_(select(Checkpoint.id).where(Checkpoint.job_id.in_(job_ids)))
    needing = _jobs_that_may_run(db, Job.id.not_in(job_ids), inputs.has_input(names_job | names_checkpoint))
    _refuse_if_any(db, "This job", needing)


def require_corpus_unneeded(db: Session, name: str) -> None:
    """Refuse to delete a corpus that a job may yet read, or that a model has learned from."""
    _refuse_if_any(db, f"The corpus {name!r}", _jobs_that_may_run(db, inputs.reads("corpus", name)))
    has_learned = inputs.has_input(
        JobInputRow.type == "corpus", JobInputRow.name == name, JobInputRow.use.in_(["train", "inherit"])
    )
    # A job whose version has been deleted keeps the checkpoints that users have made versions of.
    has_model = ~Job.discarded | exists().where(Checkpoint.job_id == Job.id)
    training_job = db.scalar(select(Job).where(has_learned, has_model).order_by(Job.created_at).limit(1))
    if training_job is None:
        return
    root = jobs.get(db, training_job.parent_id or training_job.id)
    versions = models.versions_of(db, root)
    link = links.to_version(versions[0]) if versions else links.to_job(root)
    if corpora.erased_among(db, [name]):
        raise Blocked(f"The model {link} keeps the name and the hash of {name!r}. Delete that model first.", link)
    raise Blocked(
        f"The model {link} has learned from the corpus {name!r}, which its evaluations and attacks read. "
        "Delete that model first, or have an admin erase the corpus's text.",
        link,
    )


def require_versions_unneeded(db: Session, name: str, number: int | None) -> None:
    """Refuse to delete a version, or with None a whole model, that a job other than its maker may yet read."""
    maker_ids = {version.job_id for version in models.get_versions(db, name, number)}
    names_model = (JobInputRow.type == "model") & (JobInputRow.name == name) & (JobInputRow.use != "make")
    candidates = db.execute(select(Job, JobInputRow.reference).join(JobInputRow).where(jobs.MAY_RUN, names_model))
    needing = [
        job
        for job, reference in candidates.all()
        if maker_ids.isdisjoint({job.id, job.parent_id}) and models.refers_to(db, reference, name, number)
    ]
    _refuse_if_any(db, f"The model {name}" if number is None else f"The model {name}:{number}", needing)


def _jobs_that_may_run(db: Session, *conditions: ColumnElement[bool]) -> Iterable[Job]:
    return db.scalars(select(Job).where(jobs.MAY_RUN, *conditions))


def _refuse_if_any(db: Session, subject: str, needing: Iterable[Job]) -> None:
    """Refuse to delete `subject` if any job needs it. A child is listed as its parent, with which it is deleted."""
    job_ids = sorted({job.parent_id or job.id for job in needing})
    if not job_ids:
        return
    listed = [links.to_job(jobs.get(db, job_id)) for job_id in job_ids[:_MAX_LISTED_JOBS]]
    names = ", ".join(map(str, listed))
    if len(job_ids) > len(listed):
        names += f" and {len(job_ids) - len(listed):,} more"
    raise Blocked(f"{subject} is needed by jobs that may yet run or be resumed: {names}. Delete those first.", *listed)
