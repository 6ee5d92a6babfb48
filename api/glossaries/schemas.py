"""The requests and answers about glossaries."""

from datetime import datetime
from typing import Self

from pydantic import Field, model_validator

from tolmach.api.http.schemas import Label, LongText, View
from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.settings import Language, Settings
from tolmach.ml.data.corpora.glossaries import MAX_ENTRIES
from tolmach.ml.data.corpora.options import ReadingOptions

MAX_GLOSSARY_BYTES = 10_000_000  # of an uploaded file


class TermPair(Settings):
    """One entry of a glossary."""

    source: LongText
    """A term in the source language."""
    target: LongText
    """The translation that the term must get."""


class GlossaryName(Settings):
    """The name and the languages of a new glossary."""

    name: Label
    """The glossary's name. Where several of one language pair have the same name, it stands for the newest."""
    source_language: Language
    """The language of the terms."""
    target_language: Language
    """The language of their translations."""

    @property
    def languages(self) -> LanguagePair:
        """The two languages as a pair."""
        return LanguagePair(source=self.source_language, target=self.target_language)


class NewGlossary(GlossaryName):
    """A glossary to add, with either a list of entries or the text of a table."""

    entries: list[TermPair] | None = Field(None, max_length=MAX_ENTRIES)
    """The terms, each with its translation."""
    table: LongText | None = None
    """In place of `entries`: the text of a TSV or CSV file, with a term and its translation on each line."""
    options: ReadingOptions | None = None
    """How to read the `table`."""

    @model_validator(mode="after")
    def _require_entries_or_table(self) -> Self:
        if (self.entries is None) == (self.table is None):
            raise field_error("Give either 'entries' or a 'table'.")
        if self.options and self.table is None:
            raise field_error("Only a 'table' has 'options'. Leave them out.")
        return self


class GlossaryUpload(ReadingOptions, GlossaryName):
    """The query of a glossary that is uploaded as a file: its name, its languages, and how to read the file."""

    file_name: Label = "The file"
    """The file's name. It is used in messages, and its ending may tell the format."""

    @property
    def options(self) -> ReadingOptions:
        """The fields that say how to read the file."""
        return ReadingOptions(**{name: getattr(self, name) for name in ReadingOptions.model_fields})


class GlossaryView(View):
    """A glossary, without its entries."""

    id: str
    name: str
    source_language: str
    target_language: str
    size: int
    """The number of entries."""
    private: bool
    """Whether the glossary belongs to one key. If not, it is the team's, and every key may translate with it."""
    key_name: str | None
    """The name of the key that a private glossary belongs to."""
    created_at: datetime


class AddedGlossary(GlossaryView):
    """A glossary that has just been added."""

    warnings: list[str]
    """What was guessed or left out when its file was read."""
