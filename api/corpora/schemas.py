"""The requests and answers about corpora."""

from datetime import datetime

from pydantic import Field

from tolmach.api.http.schemas import Label, View
from tolmach.ml.core.settings import Language, Name, Settings
from tolmach.ml.data.corpora.options import MAX_FILES, ImportOptions
from tolmach.ml.data.corpora.report import ImportReport
from tolmach.ml.tasks.table import KindName
from tolmach.store.tables import CorpusState, JobState, Modality


class NewCorpus(Settings):
    """A corpus to import from uploaded files."""

    name: Name
    """The name by which recipes will refer to the corpus."""
    files: list[Label] = Field(min_length=1, max_length=MAX_FILES)
    """The ids of uploads: files that each hold both languages, or the source, the target and any further references."""
    source_language: Language | None = None
    """The language of the source side. If it is left out, it is detected."""
    target_language: Language | None = None
    """The language of the target side. If it is left out, it is detected. A lone file of plain text has no target."""
    options: ImportOptions | None = None
    """How to read the files. Whatever is left out is detected."""


class CorpusView(View):
    """A corpus, and how far its import has come."""

    name: str
    state: CorpusState
    modality: Modality
    """What the examples are made of, which is known once the corpus is ready."""
    size: int | None
    """The number of examples, once the corpus is ready."""
    source_language: str
    target_language: str | None
    """Null for a monolingual corpus."""
    job_id: str | None
    """The job that has made the corpus, if it was not imported from files."""
    files: list[str] = Field(validation_alias="file_ids")
    """The ids of the uploads that the corpus was imported from."""
    options: ImportOptions
    report: ImportReport | None
    """What the import has detected and left out."""
    error: str | None
    """Why the import has failed."""
    sha256: str | None
    """The SHA-256 of the examples, once they have been erased."""
    created_at: datetime
    erased_at: datetime | None


class ErasedCorpus(View):
    """A corpus whose examples an erasure removes."""

    name: str
    size: int | None
    sha256: str | None
    """The SHA-256 of the examples. It is null until they have been erased."""


class ErasedJob(View):
    """A job whose samples, log and quoted sentences an erasure removes."""

    id: str
    kind: KindName
    name: str
    state: JobState
    """A job that is queued or running blocks the erasure."""


class ErasedFile(View):
    """An upload that an erasure deletes."""

    id: str
    name: str


class ErasedEntries(View):
    """The entries of one translation memory that an erasure removes."""

    memory: str
    entries: int


class ErasureView(View):
    """What the erasure of a corpus reaches, and what it leaves that has come of the same text."""

    corpora: list[ErasedCorpus]
    """The corpus itself, and then those that jobs have made from it."""
    jobs: list[ErasedJob]
    files: list[ErasedFile]
    memories: list[ErasedEntries]
    """The memories that have entries from these corpora. An entry that someone has since written anew stays."""
    models: list[str]
    """The versions that have learned from these corpora, such as `news:3`. They stay."""
    other_corpora: list[str]
    """The other corpora that were imported from the same uploads. They stay, and may hold the same text."""
    other_memories: list[str]
    """The memories that were filled from the same uploads. Those entries stay, and may hold the same text."""


class ExampleView(View):
    """One example of a corpus."""

    line: int
    """Where the example was in its file, counted from 1."""
    source: str
    target: str
    other_targets: list[str]
    """Further reference translations."""
    fields: dict[str, str]
    """Further source fields, by name."""
