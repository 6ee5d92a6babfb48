"""From a claimed job's rows to the paths that `ml` works with."""

import posixpath
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from tolmach.ml.data.files.lines import TextFile
from tolmach.ml.tasks.plan import ARTIFACTS, EXAMPLES, EarlierAttack, Plan, StoredGlossary
from tolmach.ml.tasks.table import RECIPE, Recipe
from tolmach.store import corpora, files, glossaries
from tolmach.store.artifacts import Artifacts, attempt_key
from tolmach.store.installation import Store
from tolmach.store.job import attacks, jobs
from tolmach.store.model import checkpoints, lineage, models
from tolmach.store.tables import Checkpoint, Corpus, Job, JsonObject
from tolmach.workers.screening import screening_for


def pinned_recipe(db: Session, job: Job) -> Recipe:
    """Return the recipe with its models and its glossary fixed, so that every node and attempt has the same."""
    recipe = RECIPE.validate_python(job.resolved_recipe or job.recipe)
    if not jobs.pinned_models(job):
        named = {path: checkpoints.pin(db, name) for path, name in recipe.named_models().items()}
        job.pins = job.pins | {path: found.pinned for path, found in named.items()}
        job.bases = lineage.makers(db, named["base"].checkpoint) if "base" in named else []
    return recipe.with_values(job.pins | _like_earlier_trials(db, job))


def _like_earlier_trials(db: Session, job: Job) -> JsonObject:
    """Return the automatic choices that a new trial must share with its sweep's others, for their scores to compare."""
    if "trial" not in job.role or job.resolved_recipe:
        return {}
    trials = select(Job.resolved_recipe).filter_by(parent_id=job.parent_id, kind=job.kind).order_by(Job.created_at)
    if (first := db.scalar(trials.where(Job.resolved_recipe.is_not(None)).limit(1))) is None:
        return {}
    return {
        "training.selection_metric": first["training"]["selection_metric"],
        "data.held_out_pairs": first["data"]["held_out_pairs"],
    }


def make_plan(db: Session, job: Job, store: Store) -> Plan:
    recipe, artifacts, key = pinned_recipe(db, job), store.artifacts, attempt_key(job.id, job.attempt)
    named = {name: models.resolve(db, name) for name in jobs.pinned_models(job).values()}
    uploads = [files.get(db, file_id) for file_id in recipe.named("file").values()]
    return Plan(
        job_id=job.id,
        recipe=recipe,
        folder=artifacts.path(key),
        corpora={name: corpora.folder(db, name, artifacts) for name in recipe.named_corpora().values()},
        checkpoints={name: artifacts.path(found.checkpoint.storage_key) for name, found in named.items()},
        files={upload.id: TextFile(artifacts.path(upload.storage_key), upload.name) for upload in uploads},
        glossaries={name: _stored_glossary(db, name) for name in recipe.named("glossary").values()},
        attacks={name: _earlier_attack(db, name, artifacts) for name in recipe.named("job").values()},
        labels={name: found.label for name, found in named.items()},
        learned_from={
            name: {
                corpus: corpora.folder(db, corpus, artifacts)
                for maker in lineage.makers(db, found.checkpoint)
                for corpus in maker["corpora"]
            }
            for name, found in named.items()
        },
        validated_on={name: _validation_corpora(db, found.checkpoint, artifacts) for name, found in named.items()},
        halved=lineage.halved_corpora(db, job),
        screening=screening_for(db, job, artifacts),
        earlier=[posixpath.relpath(checkpoint.storage_key, key) for checkpoint in checkpoints.in_use(db, job.id)],
        earlier_attempts=[artifacts.path(attempt_key(job.id, number)) for number in range(1, job.attempt)],
        import_folder=store.settings.import_folder,
    )


def _validation_corpora(db: Session, checkpoint: Checkpoint, artifacts: Artifacts) -> dict[str, Path]:
    """Return the corpora that the checkpoint's job validated on. A newer corpus of the same name does not count."""
    maker = jobs.get(db, checkpoint.job_id)
    names = lineage.validation_corpora(maker.recipe)
    still_there = select(Corpus.name).where(Corpus.name.in_(names), Corpus.created_at <= maker.created_at)
    return {name: corpora.folder(db, name, artifacts) for name in sorted(db.scalars(still_there), key=names.index)}


def _stored_glossary(db: Session, glossary_id: str) -> StoredGlossary:
    return StoredGlossary.model_validate(glossaries.get(db, glossary_id), from_attributes=True)


def _earlier_attack(db: Session, job_id: str, artifacts: Artifacts) -> EarlierAttack:
    job = attacks.finished(db, job_id)
    agent, folder = attacks.agent(db, job), artifacts.path(attempt_key(job.id, job.attempt))
    return EarlierAttack(
        examples=folder / ARTIFACTS / EXAMPLES,
        checkpoint=artifacts.path(agent.storage_key) if agent else None,
        left_out=(job.result or {}).get("left_out", {}),
    )
