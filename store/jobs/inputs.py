"""A job's inputs as rows: each corpus, model, file, glossary, memory and job that its recipe names, and what it makes.

The rows are how the service knows what needs what, so nothing here or above has to look into a stored recipe.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from sqlalchemy import ColumnElement, delete, exists, select
from sqlalchemy.orm import Session

from tolmach.store.models import references
from tolmach.store.tables import InputType, InputUse, Job, JobInputRow, Maker


class RecipeInput(Protocol):
    """One thing that a recipe names, as its method `inputs` yields it."""

    @property
    def type(self) -> InputType:
        """What sort of thing it is, such as a corpus or a model."""

    @property
    def path(self) -> str:
        """The place in the recipe that names it, such as `data.train`."""

    @property
    def name(self) -> str:
        """The name or id that the recipe gives."""

    @property
    def use(self) -> InputUse:
        """What the job does with it."""


def has_input(*conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    """Return the condition on a job's row that one of its inputs matches all these conditions."""
    return exists().where(JobInputRow.job_id == Job.id, *conditions).correlate(Job)


def reads(input_type: InputType, name: str) -> ColumnElement[bool]:
    """Return the condition on a job's row that it or its children read this thing. A model goes by its bare name."""
    is_read = JobInputRow.use.not_in(["make", "inherit"])
    return has_input(JobInputRow.type == input_type, JobInputRow.name == name, is_read)


def has_pinned(model_name: str) -> ColumnElement[bool]:
    """Return the condition on a job's row that it has started with a checkpoint of this model."""
    return has_input(JobInputRow.type == "model", JobInputRow.name == model_name, JobInputRow.pinned.is_(True))


MAKES_MODEL = has_input(JobInputRow.type == "model", JobInputRow.use == "make")


def add(db: Session, job: Job, recipe_inputs: Iterable[RecipeInput]) -> None:
    """Write the rows of a new job."""
    for position, item in enumerate(recipe_inputs):
        row = JobInputRow(job_id=job.id, path=item.path, position=position, type=item.type, use=item.use)
        _set_reference(row, item.name)
        db.add(row)


def pin(db: Session, job: Job, pins: Mapping[str, str]) -> None:
    """Fix the inputs at these paths of the job's recipe: a model to its `NAME@ID`, and a glossary to its id.

    A checkpoint must come from `checkpoints.pin` in this transaction. It is then kept for as long as the job.
    """
    job.pins = job.pins | dict(pins)
    for path, reference in pins.items():
        row = db.get_one(JobInputRow, (job.id, path))
        row.pinned = True
        _set_reference(row, reference)


def complete(job: Job, values: Mapping[str, object]) -> None:
    """Keep the values, by path, that a new job's recipe has got at submission. Its rows already are of that recipe."""
    job.pins = job.pins | dict(values)


def set_bases(db: Session, job: Job, bases: Sequence[Maker]) -> None:
    """Record the jobs that made this job's base model, the nearest first, with the corpora that they trained on."""
    job.bases = list(bases)
    db.execute(delete(JobInputRow).filter_by(job_id=job.id, use="inherit"))
    corpus_names = dict.fromkeys(name for maker in bases for name in maker["corpora"])
    for position, name in enumerate(corpus_names):
        row = JobInputRow(job_id=job.id, path=f"bases.{position}", position=position, type="corpus", use="inherit")
        _set_reference(row, name)
        db.add(row)


def names(db: Session, job: Job, *uses: InputUse) -> list[str]:
    """Return the names of the job's inputs that have any of these uses, in the order of its recipe."""
    query = select(JobInputRow.name).where(JobInputRow.job_id == job.id, JobInputRow.use.in_(uses))
    return list(db.scalars(query.order_by(JobInputRow.position)))


def pinned_models(db: Session, job: Job) -> dict[str, str]:
    """Return the `NAME@ID` of each model that the job reads, by its path. There are none until the job first starts."""
    query = select(JobInputRow).filter_by(job_id=job.id, type="model", pinned=True)
    return {row.path: row.reference for row in db.scalars(query.order_by(JobInputRow.position))}


def base_model(db: Session, job: Job) -> str | None:
    """Return the `NAME@ID` of the model that the job, or its trials, start from. Without one so far, return None."""
    return db.scalar(select(JobInputRow.reference).filter_by(job_id=job.id, use="base", pinned=True))


def has_gate(db: Session, job: Job) -> bool:
    """Return whether the job's version must pass a gate before it is served. Every gate names a corpus."""
    return bool(names(db, job, "gate"))


def makes_model(db: Session, job: Job) -> bool:
    """Return whether the job makes a model. If it does not, any checkpoint of it holds something else."""
    return db.scalar(select(Job.id).where(Job.id == job.id, MAKES_MODEL)) is not None


def _set_reference(row: JobInputRow, reference: str) -> None:
    """Set what the row refers to. A model's reference also fills the columns by which it is looked up."""
    row.reference = reference
    if row.type == "model":
        row.name, row.checkpoint_id = references.model_name(reference), references.checkpoint_id(reference)
    else:
        row.name = reference
