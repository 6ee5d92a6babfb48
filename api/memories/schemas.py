"""The requests and answers about translation memories."""

from datetime import date, datetime
from typing import Annotated, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from tolmach.api.http.schemas import Label, View
from tolmach.api.memories.selection import NO_MEMORY
from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.memory import MAX_ENTRY_CHARACTERS, Entry
from tolmach.ml.core.settings import Language, Name, Settings, Text
from tolmach.ml.data.corpora.options import MAX_FILES, ReadingOptions
from tolmach.ml.data.corpora.report import ImportReport
from tolmach.ml.translation.results import Origin
from tolmach.store.tables import ImportState, MemoryState

MAX_ENTRIES = 5000  # that one request writes, whether it sends them or has them imported at once
MAX_CORPORA = 100


def _require_text(text: str) -> str:
    if not text.strip():
        raise field_error("A source or a target cannot be blank. Give its text, or delete the entry.")
    return text


EntryContext = Annotated[Text, Field(max_length=MAX_ENTRY_CHARACTERS)]
EntryText = Annotated[EntryContext, AfterValidator(_require_text)]


class Sources(Settings):
    """What to fill a memory from."""

    corpora: list[Label] = Field([], max_length=MAX_CORPORA)
    """The names of corpora in the memory's languages, in either direction. Of two translations, the later one wins."""
    files: list[Label] = Field([], max_length=MAX_FILES)
    """The ids of uploads, which are read after the corpora: files that each hold both languages, or one for each."""
    options: ReadingOptions | None = None
    """How to read the files. Whatever is left out is detected."""

    @model_validator(mode="after")
    def _validate_sources(self) -> Self:
        if self.options and not self.files:
            raise field_error("The 'options' say how to read files. Give 'files', or leave them out.")
        if len(set(self.files)) < len(self.files):
            raise field_error("A file is named twice in 'files'. Name each once.")
        return self


class NewImport(Sources):
    """Corpora and uploads whose pairs are to be added to a memory."""

    @model_validator(mode="after")
    def _require_a_source(self) -> Self:
        if not (self.corpora or self.files):
            raise field_error("Give the 'corpora' or the 'files' to fill the memory from.")
        return self


class NewMemory(Sources):
    """A translation memory to create. Without corpora or files, it starts empty."""

    name: Name
    """The name by which requests and recipes will refer to the memory."""
    source_language: Language
    """The language of the entries' sources."""
    target_language: Language
    """The language of their translations. A memory for `pt-BR` never answers for `pt-PT`."""

    @field_validator("name")
    @classmethod
    def _refuse_reserved_name(cls, name: str) -> str:
        if name.lower() == NO_MEMORY:
            raise field_error(f"A request says {NO_MEMORY!r} to ask for no memory. Choose another name.")
        return name

    @field_validator("source_language", "target_language")
    @classmethod
    def _refuse_auto(cls, language: str) -> str:
        if language.lower() == "auto":
            raise field_error("A memory's languages are not detected. Give a tag such as 'de' or 'pt-BR'.")
        return language


class MemoryImportView(View):
    """One filling of a memory, and how far it has come."""

    id: str
    state: ImportState
    corpora: list[str]
    files: list[str]
    """The names of the uploads."""
    total: int | None
    """The number of pairs, once all have been read."""
    written: int
    """How many of those have been put into the memory. Pairs of one source and context make only one entry."""
    report: ImportReport | None
    """How the files were read, and what was left out."""
    error: str | None
    created_at: datetime
    finished_at: datetime | None

    @field_validator("corpora", "files", mode="before")
    @classmethod
    def _names_without_ids(cls, names: dict[str, str] | list[str]) -> list[str]:
        return list(names.values()) if isinstance(names, dict) else names


class MemorySummary(View):
    """What every key that may translate can know of a memory."""

    name: str
    source_language: str
    target_language: str
    state: MemoryState
    """It is `importing` or `failed` only by its first import. One that is `ready` stays so until it is deleted."""
    size: int
    """The number of entries."""
    created_at: datetime


class MemoryView(MemorySummary):
    """A translation memory."""

    default: bool
    """Whether it is the default of its language pair."""
    key_default: bool
    """Whether it is a default of the key that asks."""
    may_write: bool
    """Whether the key that asks may change or delete it."""
    may_choose_default: bool
    """Whether that key may make it the default of its language pair, or undo that."""
    suggestions: int
    """How many suggestions are waiting."""
    changed_at: datetime | None
    """When an entry was last written or removed."""
    error: str | None
    """Why the first import has failed."""
    latest_import: MemoryImportView | None
    """Null if there has been none, or if the key may not read."""


class NewEntry(Settings):
    """A source with its translation. It replaces any entry with the same source and context."""

    source: EntryText
    """The source: a sentence, or a whole message with its placeholders and tags."""
    target: EntryText
    """The translation."""
    context: EntryContext = ""
    """What tells it from other entries of the same source, such as a `msgctxt` or a resource key."""

    @property
    def entry(self) -> Entry:
        """The entry as the store takes it."""
        return Entry(self.source, self.target, self.context)


class ReviewedEntry(NewEntry):
    """An entry to write, which may be a reviewer's correction of what was proposed."""

    proposed: EntryContext | None = None
    """The translation that the reviewer was shown. With it, the entry counts towards the statistics of editing."""
    origin: Origin = "model"
    """Where the proposed translation came from."""


class NewEntries(Settings):
    """Entries to write. Of two with the same source and context, the later one wins."""

    entries: list[ReviewedEntry] = Field(max_length=MAX_ENTRIES)
    """The entries."""


class WrittenEntries(View):
    """What a request has written."""

    written: int
    """The number of entries that were added or replaced."""
    size: int
    """The number of entries that the memory now has."""


class EntryChange(Settings):
    """What to change in an entry or a suggestion. Whatever is left out stays as it is."""

    source: EntryText | None = None
    """The source."""
    target: EntryText | None = None
    """The translation."""
    context: EntryContext | None = None
    """The context, which is empty for none."""

    def applied_to(self, entry: Entry) -> Entry:
        """Return the entry with these changes."""
        return entry._replace(**self.model_dump(exclude_none=True))


class EntryView(View):
    """One entry of a memory."""

    id: int
    source: str
    target: str
    context: str
    author: str
    """The name of the key or the person who has written it, or the one that its file gave."""
    updated_at: datetime
    """When it was written. Of entries with the same source, the newest wins."""


class MatchView(EntryView):
    """An entry whose source is like the one that was asked for."""

    similarity: float
    """1 minus the edit distance between the two sources' words, as a share of the longer."""


class SuggestionView(View):
    """An entry that has been proposed, and that counts for nothing until it has been accepted."""

    id: str
    source: str
    target: str
    context: str
    author: str
    created_at: datetime


class WaitingSuggestion(SuggestionView):
    """A suggestion, with what accepting it would replace."""

    replaces: str | None
    """The translation that the memory now has for this source and context."""


class EditingDay(View):
    """How much reviewers have edited in one day."""

    day: date
    """The day, in UTC."""
    segments: int
    """The number of translations that were accepted, with or without edits."""
    from_memory: int
    """How many of those had been proposed by a memory, and not by the model."""
    unchanged_share: float
    """The share of the segments that were accepted as they were proposed."""
    edit_rate: float
    """The words that were inserted, deleted or replaced, as a share of the words of the longer translations."""
