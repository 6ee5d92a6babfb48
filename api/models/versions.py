"""What the answers about models and about jobs say of a version: what its score is of, and whether clients get it."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from tolmach.api.http.schemas import View
from tolmach.api.translation.selection import ServedPair, default_pairs, signature_of
from tolmach.ml.metrics.table import get_metric
from tolmach.ml.tasks.table import get_task
from tolmach.ml.tasks.task import ScoreOrigin, ValidationData, ValidationPart
from tolmach.scheduler.catalog import DatabaseJobRecords, stored_job
from tolmach.store.jobs import inputs
from tolmach.store.tables import Checkpoint, Corpus, Job, Model, Version

_UNKNOWN_DATA = ValidationData([], "unknown", None, "unknown data")


class ValidationView(View):
    """What a version's score was measured on."""

    corpora: list[str]
    part: ValidationPart
    """Which part of those corpora was scored. It is `unknown` for an imported model."""
    size: int | None
    """The number of sentences or images. For several corpora or a half, it is known once the job has finished."""
    description: str


class JobVersionView(View):
    """The version that a job makes, and whether clients get it."""

    version: int
    checkpoint: str | None
    """The id of the version's checkpoint, or null until the job has saved one."""
    served: bool
    """Whether the version is served under the model's bare name."""
    default: bool | None
    """Whether the version answers requests that give only its languages, or null if it never can."""
    awaits_gate: bool
    """Whether the version has a gate that has not decided yet."""
    steps: list[Literal["promote", "default"]]
    """The calls to `POST /models/{name}/...` that would make the version served and the default."""


def default_models(db: Session) -> dict[str, str]:
    """Return the name of the model that answers for each language pair."""
    return {str(pair): pair.model_name for pair in default_pairs(db, None)}


def defaults_of(version: Version, defaults: dict[str, str]) -> set[str | None]:
    """Return the models that answer for the version's pairs, with None for a pair that has none."""
    return {defaults.get(str(ServedPair(version.model_name, *direction))) for direction in version.directions}


def awaits_gate(db: Session, job: Job, version: Version) -> bool:
    """Return whether the version has a gate that has not yet given its verdict."""
    return version.gate is None and not version.picked and inputs.has_gate(db, job)


def job_versions(db: Session, rows: Sequence[Job]) -> dict[str, JobVersionView]:
    """Return the version of each job that has one, by the job's id."""
    by_id = {job.id: job for job in rows}
    query = select(Version, Model.served_version).join(Model).where(Version.job_id.in_(by_id), ~Version.picked)
    versions = db.execute(query).all()
    defaults = default_models(db) if versions else {}
    return {
        version.job_id: _job_version(db, by_id[version.job_id], version, version.number == served_number, defaults)
        for version, served_number in versions
    }


def _job_version(db: Session, job: Job, version: Version, served: bool, defaults: dict[str, str]) -> JobVersionView:
    """Return the view of a job's version, with the steps that would make it served and the default."""
    can_be_default = signature_of(version).translates and not version.fields
    answering = defaults_of(version, defaults)
    steps: list[Literal["promote", "default"]] = [] if served else ["promote"]
    is_default = served and answering == {version.model_name}
    has_rival = bool(answering - {version.model_name, None})  # without one, a promotion makes it the default too
    if can_be_default and not is_default and (served or has_rival):
        steps.append("default")
    return JobVersionView(
        version=version.number,
        checkpoint=version.checkpoint_id,
        served=served,
        default=is_default if can_be_default else None,
        awaits_gate=awaits_gate(db, job, version),
        steps=steps if version.checkpoint_id else [],
    )


def best_score_origin(db: Session, job: Job) -> tuple[str | None, ValidationView | None]:
    """Return the metric of a job's best score and what that was measured on, if it is the score of a model."""
    if job.best_score is None:
        return None, None
    origin = _score_origin(db, job)
    return origin.metric, ValidationView.model_validate(origin.validation) if origin.validation else None


def validations(db: Session, scored: dict[int, Checkpoint]) -> tuple[dict[int, ValidationView], dict[int, list[int]]]:
    """Return what each version's score was measured on, and the others whose scores compare with it, by number."""
    views = {}
    groups = defaultdict[Hashable, list[int]](list)
    for number, checkpoint in scored.items():
        maker = db.get_one(Job, checkpoint.job_id)
        validation = _score_origin(db, maker).validation or _UNKNOWN_DATA
        views[number] = ValidationView.model_validate(validation)
        groups[_comparison_key(db, maker, checkpoint.metric, validation)].append(number)
    comparable = {}
    for group in groups.values():
        for number in group:
            comparable[number] = [peer for peer in group if peer != number]
    return views, comparable


def _score_origin(db: Session, job: Job) -> ScoreOrigin:
    return get_task(job.kind).score_origin(stored_job(job), DatabaseJobRecords(db))


def _comparison_key(db: Session, maker: Job, metric: str | None, validation: ValidationData) -> Hashable:
    """Return a key that two scores share only if they were measured alike, on the same sentences."""
    # A name that was taken again after the job stands for other sentences.
    same_corpora = select(Corpus.id).where(Corpus.name.in_(validation.corpora), Corpus.created_at <= maker.created_at)
    corpus_ids = frozenset(db.scalars(same_corpora))
    depends_on_vocabulary = metric is not None and not get_metric(metric).needs_decoding
    if not validation.is_comparable or depends_on_vocabulary or len(corpus_ids) < len(validation.corpora):
        return metric, maker.id
    return metric, corpus_ids, validation.part, validation.size, validation.bleu_tokenizer
