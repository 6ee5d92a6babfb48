"""The requests and answers about models and their versions."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import Field

from tolmach.api.http.schemas import MAX_INTEGER, Label, View
from tolmach.api.models.versions import ValidationView
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.settings import Integer, Settings
from tolmach.ml.tasks.gate.result import GateVerdict
from tolmach.ml.tasks.table import described_as
from tolmach.store.tables import Modality


class Promotion(Settings):
    """The version of a model to serve."""

    version: Integer = Field(ge=1, le=MAX_INTEGER)
    """The number of the version."""


class NewVersion(Settings):
    """The checkpoint to make a version of."""

    checkpoint: Label
    """The id of a checkpoint of one of the model's jobs, or of their trials or controls."""


class VersionView(View):
    """One version of a model. A request can name it as `MODEL:VERSION`."""

    version: int
    job: str
    """The id of the job that has made the version."""
    checkpoint: str | None
    """The id of the checkpoint that the version stands for, or null until its job has saved one."""
    step: int | None
    averaged: bool
    """Whether the checkpoint is the mean of its job's best ones."""
    metric: str | None
    score: float | None
    """The checkpoint's validation score, by `metric`."""
    validation: ValidationView | None
    """What the score was measured on."""
    comparable_with: list[int]
    """The versions whose scores are of the same metric on the same sentences."""
    sealed: bool
    """Whether the version's checkpoint is final. Until then, it follows the best checkpoint of its job."""
    picked: bool
    """Whether a user has made the version of a checkpoint, and not a job."""
    base: str | None
    """The model that this one was tuned from."""
    gate: Annotated[dict[str, Any] | None, described_as(lambda: GateVerdict | None)]
    """The verdict of the version's gate, if it has had one."""
    awaits_gate: bool
    """Whether the version has a gate that has not decided yet."""
    modality: Modality
    """What the version reads."""
    source_language: str
    """`mul` if there are several, and empty for a model that does not translate."""
    target_language: str
    directions: list[LanguagePair]
    """Every language pair that the version translates."""
    fields: list[str]
    """The further source fields that the version reads beside each text."""
    created_at: datetime


class ModelView(View):
    """A model: a name, its versions, and the one that answers to that name."""

    name: str
    served_version: int | None
    """The version that answers to the bare name."""
    rollback_version: int | None
    """The version that a rollback would serve."""
    default: bool
    """Whether the model answers the requests that name only languages, for all its language pairs."""
    modality: Modality
    """What the model's latest version reads."""
    versions: list[VersionView]
