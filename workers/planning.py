"""From a claimed job's rows to the `Plan` that `ml` works with."""

import posixpath
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from tolmach.ml.data.corpora.screening import Screening
from tolmach.ml.data.files.lines import TextFile
from tolmach.ml.tasks.memories import MemorySnapshot
from tolmach.ml.tasks.plan import ARTIFACTS, EarlierJob, Plan, StoredGlossary
from tolmach.ml.tasks.recipe import JobRecipe
from tolmach.ml.tasks.table import RECIPE, get_task
from tolmach.scheduler.catalog import DatabaseCatalog, DatabaseJobRecords, stored_job
from tolmach.store import corpora, files, glossaries
from tolmach.store.artifacts import Artifacts, attempt_key
from tolmach.store.installation import Store
from tolmach.store.jobs import inputs, jobs, snapshots
from tolmach.store.models import checkpoints, lineage, loans
from tolmach.store.models.models import ResolvedModel
from tolmach.store.tables import Corpus, Job


def stored_recipe(job: Job) -> JobRecipe:
    """Return the job's recipe as far as it is resolved, with what has been pinned or completed in it."""
    return RECIPE.validate_python(job.resolved_recipe or job.recipe).with_values(job.pins)


def pinned_recipe(db: Session, job: Job) -> JobRecipe:
    """Return the recipe with its models and its glossary fixed, so that every node and attempt has the same.

    The first call pins the models. A child's recipe also gets the values that its parent wants it to have.
    """
    recipe = RECIPE.validate_python(job.resolved_recipe or job.recipe)
    if not inputs.pinned_models(db, job):
        _pin_models(db, job, stored_recipe(job))
    values = job.pins
    if job.parent_id:
        parent = stored_job(jobs.get(db, job.parent_id))
        values = values | get_task(parent.kind).child_values(parent, stored_job(job), DatabaseJobRecords(db))
    return recipe.with_values(values)


def make_plan(db: Session, job: Job, store: Store) -> Plan:
    """Return the plan of the job's current attempt, with the paths that its inputs have on this machine."""
    artifacts = store.artifacts
    loans.require_access(db, job)
    recipe = pinned_recipe(db, job)
    attempt = attempt_key(job.id, job.attempt)
    pinned = {name: loans.resolve(db, name) for name in inputs.pinned_models(db, job).values()}
    uploads = [files.get(db, file_id) for file_id in recipe.named("file").values()]
    snapshot = artifacts.path(snapshots.snapshot_key(job))
    return Plan(
        job_id=job.id,
        recipe=recipe,
        folder=artifacts.path(attempt),
        corpora={name: corpora.folder(db, name, artifacts) for name in recipe.named_corpora().values()},
        checkpoints={name: artifacts.path(model.checkpoint.storage_key) for name, model in pinned.items()},
        files={upload.id: TextFile(artifacts.path(upload.storage_key), upload.name) for upload in uploads},
        glossaries={name: _stored_glossary(db, job, name) for name in recipe.named("glossary").values()},
        memories={name: MemorySnapshot(name=name, folder=snapshot) for name in recipe.named("memory").values()},
        jobs={name: _earlier_job(db, name, artifacts) for name in recipe.named("job").values()},
        labels={name: model.label for name, model in pinned.items()},
        learned_from={name: _training_corpora(db, model, artifacts) for name, model in pinned.items()},
        erased={name: corpora.erased_among(db, _training_names(db, model)) for name, model in pinned.items()},
        validated_on={name: _validation_corpora(db, model, artifacts) for name, model in pinned.items()},
        halved=lineage.halved_corpora(db, job),
        screening=_screening(db, job, artifacts),
        earlier=[posixpath.relpath(checkpoint.storage_key, attempt) for checkpoint in checkpoints.in_use(db, job.id)],
        earlier_attempts=[artifacts.path(attempt_key(job.id, number)) for number in range(1, job.attempt)],
        import_folder=store.settings.import_folder,
    )


def _pin_models(db: Session, job: Job, recipe: JobRecipe) -> None:
    """Fix each model that the recipe names to one checkpoint, and keep with the job the lineage that it inherits."""
    pinned = {path: checkpoints.pin(db, name) for path, name in recipe.named_models().items()}
    inputs.pin(db, job, {path: model.pinned for path, model in pinned.items()})
    if pinned and recipe.makes == "model" and get_task(job.kind).has_process:  # a sweep's trials keep their own
        base = next((pinned[item.path] for item in recipe.inputs() if item.use == "base"), None)
        inputs.set_bases(db, job, lineage.inherited(db, base, pinned.values()))


def _screening(db: Session, job: Job, artifacts: Artifacts) -> Screening | None:
    """Return which examples the job must leave out of its test corpus, as its parent job decides, or None."""
    if job.parent_id is None:
        return None
    parent = jobs.get(db, job.parent_id)
    catalog = DatabaseCatalog(db, artifacts)
    return get_task(parent.kind).child_screening(stored_recipe(parent), stored_job(parent), stored_job(job), catalog)


def _training_names(db: Session, model: ResolvedModel) -> list[str]:
    """Return the names of the corpora that the checkpoint and its bases have trained on."""
    return [name for maker in lineage.makers(db, model) for name in maker["corpora"]]


def _training_corpora(db: Session, model: ResolvedModel, artifacts: Artifacts) -> dict[str, Path]:
    """Return the corpora that the checkpoint and its bases have trained on, unless they have been erased."""
    names = _training_names(db, model)
    erased = corpora.erased_among(db, names)
    return {name: corpora.folder(db, name, artifacts) for name in names if name not in erased}


def _validation_corpora(db: Session, model: ResolvedModel, artifacts: Artifacts) -> dict[str, Path]:
    """Return the corpora that the checkpoint's job validated on. A newer corpus of the same name does not count."""
    if model.is_borrowed:
        return {}
    maker = jobs.get(db, model.checkpoint.job_id)
    names = lineage.validation_corpora(db, maker)
    still_there = select(Corpus.name).where(
        Corpus.name.in_(names), Corpus.state == "ready", Corpus.created_at <= maker.created_at
    )
    return {name: corpora.folder(db, name, artifacts) for name in sorted(db.scalars(still_there), key=names.index)}


def _stored_glossary(db: Session, job: Job, glossary_id: str) -> StoredGlossary:
    return StoredGlossary.model_validate(glossaries.snapshot(db, job, glossary_id), from_attributes=True)


def _earlier_job(db: Session, job_id: str, artifacts: Artifacts) -> EarlierJob:
    job = jobs.get(db, job_id)
    best = next((checkpoint for checkpoint in checkpoints.in_use(db, job.id) if checkpoint.best), None)
    return EarlierJob(
        artifacts=artifacts.path(attempt_key(job.id, job.attempt)) / ARTIFACTS,
        checkpoint=artifacts.path(best.storage_key) if best else None,
        result=job.result or {},
    )
