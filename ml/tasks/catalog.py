"""What a kind of job may ask of the service that it runs in. The service answers from its database.

A lookup raises `InputError` for a name that leads nowhere.
"""

from collections.abc import Collection, Generator, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.signature import ModelSignature
from tolmach.ml.data.corpora.corpus import Corpus
from tolmach.ml.tasks.recipe import InputUse, ResourceSettings
from tolmach.ml.tasks.result import JsonObject

JobState = Literal["queued", "running", "succeeded", "failed", "cancelled"]


@dataclass(frozen=True)
class StoredModel:
    """One checkpoint of a model, as a reference such as `news` or `news:3` stands for it now."""

    pinned: str  # `news@ID`, which always stands for this checkpoint
    label: str  # for people: `news:3` if that version stands for the checkpoint
    signature: ModelSignature
    folder: Path


@dataclass(frozen=True)
class Ancestor:
    """A job that has had a part in a model: the one that made it, or one that made a base of it."""

    kind: str
    model: str
    corpora: list[str]  # that the job trained on, and that can still be read
    erased: list[str]  # the others that it trained on
    is_borrowed: bool = False  # it stands for another project's model, of whose making nothing is known


@dataclass(frozen=True)
class StoredCheckpoint:
    """A checkpoint that a job has saved and still keeps."""

    id: str
    step: int
    averaged: bool
    best: bool
    folder: Path


@dataclass(frozen=True)
class StoredJob:
    """A job as it was when it was read. Only the code of its own kind looks into its recipes."""

    id: str
    kind: str
    name: str
    state: JobState
    cancel_requested: bool
    role: JsonObject  # what it is to its parent, in the parent's own terms
    recipe: JsonObject
    resolved_recipe: JsonObject | None
    fraction: float  # of its work that is done
    best_score: float | None
    result: JsonObject | None
    error: str | None
    erased: bool  # its reports have gone with the text of a corpus
    splits_validation: bool  # false only of early jobs, which validated on the whole of a corpus that they judged on

    @property
    def has_ended(self) -> bool:
        """Whether the job is neither queued nor running."""
        return self.state not in {"queued", "running"}


@dataclass(frozen=True)
class NamedMemory:
    """A translation memory that is ready, without its entries."""

    id: str
    name: str
    languages: LanguagePair
    size: int


class StoredEntry(NamedTuple):
    """An entry of a translation memory, with how it came there."""

    source: str
    target: str
    stored_at: datetime  # when this target reached the memory
    corpus_id: str | None  # of the corpus that it is from


class JobRecords(Protocol):
    """What the service has recorded of its jobs."""

    def job(self, job_id: str) -> StoredJob:
        """Return the job with this id."""

    def children(self, job_id: str, state: JobState | None = None, limit: int | None = None) -> list[StoredJob]:
        """Return the jobs that a job has started, the oldest first."""

    def curve(self, job_id: str, name: str) -> list[float]:
        """Return the values of one of a job's curves, in the order of their steps."""

    def corpora_used_for(self, job_id: str, use: InputUse) -> list[str]:
        """Return the names of the corpora that a job uses in this way, in the order of its recipe."""

    def halved_corpora(self, job_id: str) -> list[str]:
        """Return the corpora of which a job validates on one half, because the other half is judged."""

    def corpus_size(self, name: str) -> int | None:
        """Return the number of examples in a corpus, or None if there is no such corpus."""


class Catalog(JobRecords, Protocol):
    """The service's jobs, and its corpora and models with their files."""

    def corpus(self, name: str) -> Corpus:
        """Open a corpus that is ready."""

    def corpus_folder(self, name: str) -> Path:
        """Return the folder of a corpus that is ready."""

    def corpus_languages(self, names: Iterable[str]) -> dict[str, LanguagePair]:
        """Return the languages of those of these corpora that exist, by name."""

    def model(self, reference: str) -> StoredModel:
        """Return the checkpoint that `news`, `news:3` or `news@ID` stands for."""

    def lineage(self, model: StoredModel) -> list[Ancestor]:
        """Return the job that made the checkpoint, then the one that made its base, and so on."""

    def opponent(self, name: str, base: str | None, candidate: int | None = None) -> str | None:
        """Return the reference of the model that a gate holds the version `candidate` of this name against, if any."""

    def checkpoints(self, job_id: str) -> list[StoredCheckpoint]:
        """Return the checkpoints that a job keeps, the oldest first."""


class Installation(Catalog, Protocol):
    """The service as a recipe that is being submitted sees it. The models that the recipe names are known to exist."""

    def pin_glossary(self, path: str, reference: str, languages: LanguagePair, /) -> None:
        """Fix the field at this path to the glossary that its name stands for in these languages."""

    def memory(self, name: str, direction: LanguagePair | None = None) -> NamedMemory:
        """Return a translation memory that is ready. With a direction, refuse one that is for another."""

    def memory_entries(
        self, name: str, since: datetime | None, except_from: Collection[str]
    ) -> Generator[StoredEntry, None, None]:
        """Yield the entries that a memory has got after a moment, but for those that are from these corpora."""

    def add_corpus_of_memory(self, name: str, memory: NamedMemory, entries: Sequence[StoredEntry]) -> None:
        """Store entries as a corpus, which stays if the job is queued. See `Task.max_new_corpora`."""

    def corpus_created_at(self, name: str) -> datetime:
        """Return when a corpus was added."""

    def submitted_at(self, reference: str) -> datetime:
        """Return when the job was submitted that has made a model's checkpoint."""

    def most_memory(self, resources: ResourceSettings) -> int | None:
        """Return the most bytes that any worker has for one process of such a job, or None if that is not known."""
