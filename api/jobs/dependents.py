"""Which jobs still need a file, a corpus, a model, a glossary or an attack.

A job that may yet run needs all that its recipe names. One that has succeeded needs only the corpora that its model
has learned from, against which test sets are checked and from which attacks take their words.
"""

import re
from collections.abc import Iterable

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from tolmach.ml.tasks.recipe import JobRecipe
from tolmach.ml.tasks.table import RECIPE
from tolmach.store import documents, links
from tolmach.store.errors import Conflict
from tolmach.store.job import jobs
from tolmach.store.links import Blocked
from tolmach.store.model import lineage, models
from tolmach.store.tables import Checkpoint, DocumentTask, File, Glossary, Job

_LISTED = 5


def require_file_unneeded(db: Session, file: File) -> None:
    _refuse(db, f"The file {file.name!r}", db.scalars(select(Job).where(jobs.MAY_RUN, jobs.mentions(file.id))))


def require_glossary_unneeded(db: Session, glossary: Glossary) -> None:
    mentioning = db.scalars(select(Job).where(jobs.MAY_RUN, jobs.mentions(glossary.id)))
    _refuse(db, f"The glossary {glossary.name!r}", mentioning)
    if count := db.scalar(select(func.count()).where(DocumentTask.glossary_id == glossary.id, documents.UNFINISHED)):
        raise Conflict(  # without their names, since they may be another key's
            f"The glossary {glossary.name!r} is needed by unfinished documents: {count:,}. Wait for those, or delete "
            "them."
        )


def require_job_unneeded(db: Session, job_id: str) -> None:
    """Another may name it or a child of it as an attack, or any of their checkpoints as a model."""
    family = {job_id, *(child.id for child in jobs.children(db, jobs.get(db, job_id)))}
    ids = {*family, *db.scalars(select(Checkpoint.id).where(Checkpoint.job_id.in_(family)))}
    others = db.scalars(select(Job).where(jobs.MAY_RUN, Job.id.not_in(family)))
    _refuse(db, "This job", (job for job in others if ids & set(re.findall(r"\w+", f"{job.recipe} {job.pins}"))))


def require_corpus_unneeded(db: Session, name: str) -> None:
    mentioning = db.scalars(select(Job).where(jobs.MAY_RUN, jobs.mentions(f'"{name}"')))
    reading = (job for job in mentioning if name in _corpora(RECIPE.validate_python(job.recipe)))
    _refuse(db, f"The corpus {name!r}", reading)
    # A job whose version has been deleted keeps the checkpoints that users have made versions of.
    has_model = ~Job.discarded | select(Checkpoint).where(Checkpoint.job_id == Job.id).exists()
    trained = select(Job).where(Job.kind.in_(["train", "tune"]), has_model, jobs.mentions(f'"{name}"'))
    for job in db.scalars(trained.order_by(Job.created_at)):
        if name in lineage.learned_from(job):
            maker = jobs.get(db, job.parent_id or job.id)
            version = next(iter(models.versions_of(db, maker)), None)
            learner = links.to_version(version) if version else links.to_job(maker)
            raise Blocked(
                f"The model {learner} has learned from the corpus {name!r}, which its evaluations and attacks read. "
                "Delete that model first.",
                learner,
            )


def require_versions_unneeded(db: Session, name: str, number: int | None) -> None:
    """One version, or with None all."""
    makers = {version.job_id for version in models.chosen_versions(db, name, number)}

    def needs(job: Job) -> bool:
        named = jobs.pinned_models(job) or RECIPE.validate_python(job.recipe).named_models()
        return any(models.stands_for(db, reference, name, number) for reference in named.values())

    others = db.scalars(select(Job).where(jobs.MAY_RUN, jobs.mentions(f'"{name}')))
    what = f"The model {name if number is None else f'{name}:{number}'}"
    _refuse(db, what, (job for job in others if not {job.id, job.parent_id} & makers and needs(job)))


def _corpora(recipe: JobRecipe) -> list[str]:
    return [item.name for item in recipe.inputs() if item.type == "corpus" and item.use != "make"]


def _refuse(db: Session, what: str, needing: Iterable[Job]) -> None:
    """Refuse to delete `what` if any job needs it. A child is listed as its parent, with which it is deleted."""
    ids = sorted({job.parent_id or job.id for job in needing})
    if not ids:
        return
    listed = [links.to_job(jobs.get(db, job_id)) for job_id in ids[:_LISTED]]
    names = ", ".join(map(str, listed)) + (f" and {len(ids) - _LISTED:,} more" if len(ids) > _LISTED else "")
    raise Blocked(f"{what} is needed by jobs that may yet run or be resumed: {names}. Delete those first.", *listed)
