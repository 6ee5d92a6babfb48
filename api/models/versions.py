"""What the answers about models and about jobs say of a version: what its score is of, and whether clients get it."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from tolmach.api.translation.selection import ServedPair, default_pairs
from tolmach.ml.metrics.table import get_metric
from tolmach.ml.tasks.train.images.recipe import is_for_images
from tolmach.store.model import lineage
from tolmach.store.tables import Checkpoint, Corpus, Job, Model, Version


class ValidationView(BaseModel):
    """What a version's score was measured on."""

    corpora: list[str]
    part: Literal["whole", "half", "held_out", "trained_on", "unknown"]  # of those; unknown of an imported model
    size: int | None  # in sentences or images. Of several corpora or a half, it is known once the job has finished.
    description: str


class JobVersionView(BaseModel):
    """The version that a job makes, and whether clients get it."""

    version: int
    checkpoint: str | None
    served: bool  # under the model's bare name
    default: bool | None  # whether it answers requests that give only its languages; None if it never can
    awaits_gate: bool
    steps: list[Literal["promote", "default"]]  # the calls to POST /models/{name}/... that make it both


def default_models(db: Session) -> dict[str, str]:
    """Return the name of the model that answers for each language pair."""
    return {str(offer): offer.model_name for offer in default_pairs(db, None)}


def defaults_of(version: Version, defaults: dict[str, str]) -> set[str | None]:
    """Return the models that answer for the version's pairs, with None for a pair that has none."""
    return {defaults.get(str(ServedPair(version.model_name, *direction))) for direction in version.directions}


def awaits_gate(job: Job, version: Version) -> bool:
    return bool(job.recipe.get("gate")) and version.gate is None and not version.picked


def job_versions(db: Session, rows: Sequence[Job]) -> dict[str, JobVersionView]:
    """Return the version of each job that has one, by the job's id."""
    by_id = {job.id: job for job in rows}
    query = select(Version, Model.served_version).join(Model).where(Version.job_id.in_(by_id), ~Version.picked)
    versions = db.execute(query).all()
    defaults = default_models(db) if versions else {}
    return {
        own.job_id: _job_version(by_id[own.job_id], own, own.number == served, defaults) for own, served in versions
    }


def _job_version(job: Job, version: Version, served: bool, defaults: dict[str, str]) -> JobVersionView:
    can_be_default = bool(version.source_language) and not version.fields
    answering = defaults_of(version, defaults)
    steps: list[Literal["promote", "default"]] = [] if served else ["promote"]
    is_default = served and answering == {version.model_name}
    if can_be_default and not is_default and (served or answering - {version.model_name, None}):
        steps.append("default")
    return JobVersionView(
        version=version.number,
        checkpoint=version.checkpoint_id,
        served=served,
        default=is_default if can_be_default else None,
        awaits_gate=awaits_gate(job, version),
        steps=steps if version.checkpoint_id else [],
    )


def best_score_origin(db: Session, job: Job) -> tuple[str | None, ValidationView | None]:
    """Return the metric of a job's best score, and what that was measured on. A sweep's are those of its trials."""
    maker: Job | None = job
    if job.kind == "sweep" and job.best_score is not None:
        trials = select(Job).filter_by(parent_id=job.id, state="succeeded").where(Job.kind.in_(["train", "tune"]))
        maker = db.scalar(trials.order_by(Job.created_at).limit(1))
    if maker is None:  # the trials have been deleted
        return (job.result or {}).get("metric"), None
    if maker.best_score is None or maker.kind == "attack":
        return None, None
    chosen = (maker.resolved_recipe or maker.recipe).get("training", {}).get("selection_metric")
    return (maker.result or {}).get("best", {}).get("metric", chosen), _validation(db, maker)


def validations(db: Session, scored: dict[int, Checkpoint]) -> tuple[dict[int, ValidationView], dict[int, list[int]]]:
    """Return what each version's score was measured on, and the others whose scores compare with it, by number."""
    views, groups = {}, defaultdict[Hashable, list[int]](list)
    for number, checkpoint in scored.items():
        maker = db.get_one(Job, checkpoint.job_id)
        views[number] = _validation(db, maker)
        groups[checkpoint.metric, _scale(db, maker, checkpoint, views[number])].append(number)
    return views, {own: [other for other in group if other != own] for group in groups.values() for own in group}


def _validation(db: Session, maker: Job) -> ValidationView:
    if maker.kind == "import":
        return ValidationView(corpora=[], part="unknown", size=None, description="unknown data, before its import")
    recipe, result = maker.resolved_recipe or maker.recipe, maker.result or {}
    names, data = lineage.validation_corpora(recipe), recipe["data"]
    held_out = data.get("held_out_pairs", data.get("held_out_images"))
    size = result.get("valid_pairs") or result.get("valid_images")
    part: Literal["whole", "half", "held_out", "trained_on"]
    if not names:
        names, size = lineage.training_corpora(recipe), size or held_out or None
        names = names if recipe.get("multilingual") else names[:1]
        part, origin = ("trained_on", "of {}, which it trained on") if held_out == 0 else ("held_out", "held out of {}")
    elif lineage.halved_corpora(db, maker):
        part, origin = "half", "of the validation half of {}"
    else:
        part, origin = "whole", "of {}"
        if size is None and len(names) == 1:
            size = db.scalar(select(Corpus.size).filter_by(name=names[0]))

    unit = "image" if is_for_images(recipe) else "sentence"
    amount = f"{unit}s" if size is None else f"{size:,} {unit}{'' if size == 1 else 's'}"
    description = f"{amount} {origin.format(', '.join(names))}"
    if part != "trained_on" and (learned := result.get("learned_valid_pairs")):
        description += f", of which it trained on {learned:,}"
    if recipe.get("harden"):
        description += ", as the mean of clean and attacked"
    return ValidationView(corpora=names, part=part, size=size, description=description)


def _scale(db: Session, maker: Job, checkpoint: Checkpoint, validation: ValidationView) -> Hashable:
    """Return a key that two scores of one metric share only if they were measured alike, on the same sentences."""
    recipe = maker.resolved_recipe or maker.recipe
    # A name that was taken again after the job stands for other sentences.
    same_corpora = select(Corpus.id).where(Corpus.name.in_(validation.corpora), Corpus.created_at <= maker.created_at)
    corpus_ids = frozenset(db.scalars(same_corpora))
    peculiar = (
        validation.part not in {"whole", "half"}
        or len(corpus_ids) < len(validation.corpora)
        or (checkpoint.metric and not get_metric(checkpoint.metric).needs_decoding)  # it depends on the vocabulary
        or recipe.get("harden")
        or (maker.result or {}).get("learned_valid_pairs")
    )
    if peculiar:
        return maker.id
    return corpus_ids, validation.part, validation.size, recipe.get("validation", {}).get("bleu_tokenizer")
