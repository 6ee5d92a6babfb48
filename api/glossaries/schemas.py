"""The requests and answers about glossaries."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import Field, model_validator

from tolmach.api.http.schemas import Label, LongText, View
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.settings import Language, Settings
from tolmach.ml.data.corpora.options import ReadingOptions
from tolmach.ml.data.corpora.term_checks import MAX_ENTRIES, MAX_LANGUAGES
from tolmach.ml.data.corpora.term_tables import TermEntry, TermRow

MAX_GLOSSARY_BYTES = 10_000_000  # of an uploaded file

_Terms = Annotated[list[LongText], Field(max_length=MAX_ENTRIES)]


class GlossaryEntry(Settings):
    """What a glossary says of one term in one direction."""

    source: LongText = ""
    """A term in the source language. Without one, the `forbidden` terms are forbidden in every sentence."""
    target: LongText = ""
    """The translation that the term must get. An entry that only forbids has none."""
    forbidden: _Terms = Field([])
    """What must not be in the translation of a sentence that has the term."""

    @property
    def entry(self) -> TermEntry:
        """The entry as the tables of terms take it."""
        return TermEntry(self.source, self.target, self.forbidden)


class GlossaryEntryView(View):
    """What a glossary says of one term in one direction."""

    source: str
    """The term, which is empty if the `forbidden` terms are forbidden in every sentence."""
    target: str
    """Its translation, which is empty if the entry only forbids."""
    forbidden: list[str] = Field([])
    """Its forbidden translations. This is left out if it has none."""


class TermPair(Settings):
    """A term and one translation of it."""

    source: LongText = ""
    """The term. Leave it out for a translation that is forbidden in every sentence."""
    target: LongText


class GlossaryRow(Settings):
    """One row of a glossary's table, with an item for each of the table's languages, in their order."""

    terms: list[LongText] = Field(max_length=MAX_LANGUAGES)
    """The term in each language, or an empty text for a gap."""
    forbidden: list[_Terms] = Field([], max_length=MAX_LANGUAGES)
    """The terms that must not stand for it in each language. A row without any term forbids them in every sentence."""

    @classmethod
    def of(cls, row: TermRow) -> Self:
        """Return the view of a stored row."""
        return cls(terms=list(row.terms), forbidden=[row.forbidden_in(column) for column in range(len(row.terms))])

    def for_languages(self, languages: list[str]) -> TermRow:
        """Return the row as a table of these languages stores it, or raise `InputError` if it has other columns."""
        for name, items in ("terms", self.terms), ("forbidden", self.forbidden or languages):
            if len(items) != len(languages):
                raise InputError(
                    f"A row's {name!r} needs an item for each of {', '.join(languages)}; got {len(items)}. "
                    "Leave an item empty for a gap."
                )
        forbidden = tuple((column, term) for column, terms in enumerate(self.forbidden) for term in terms)
        return TermRow(tuple(self.terms), forbidden)


class DirectionChoice(Settings):
    """Which of a glossary's directions is meant. Where it has only one, both languages may be left out."""

    source_language: Language | None = None
    """The language of the terms."""
    target_language: Language | None = None
    """The language of their translations."""

    @property
    def pair(self) -> LanguagePair | None:
        """The two languages, if both are given."""
        if self.source_language and self.target_language:
            return LanguagePair(source=self.source_language, target=self.target_language)
        return None


class GlossaryName(DirectionChoice):
    """The name and the languages of a new glossary."""

    name: Label
    """The glossary's name. Where several of one language pair have the same name, it stands for the newest."""
    languages: list[Language] | None = Field(None, min_length=2, max_length=MAX_LANGUAGES)
    """In place of a source and a target: the languages of a glossary for every direction among them. If no language is
    given at all, they are those that its table or file names."""

    @model_validator(mode="after")
    def _require_pair_or_languages(self) -> Self:
        if (self.source_language or self.target_language) and (self.languages or not self.pair):
            raise field_error("Give both 'source_language' and 'target_language', or else 'languages'.")
        return self


class NewGlossary(GlossaryName):
    """A glossary to add, with a list of entries, a list of rows, or the text of a table."""

    entries: list[GlossaryEntry] | None = Field(None, max_length=MAX_ENTRIES)
    """The terms of one direction, each with its translation."""
    rows: list[GlossaryRow] | None = Field(None, max_length=MAX_ENTRIES)
    """In place of `entries`: the rows of a glossary with `languages`."""
    table: LongText | None = None
    """In place of those: the text of a TSV or CSV file, with a column for each language."""
    options: ReadingOptions | None = None
    """How to read the `table`."""

    @model_validator(mode="after")
    def _require_one_form(self) -> Self:
        if [self.entries, self.rows, self.table].count(None) != 2:
            raise field_error("Give either 'entries' or a 'table', or the 'rows' of several 'languages'.")
        if self.options and self.table is None:
            raise field_error("Only a 'table' has 'options'. Leave them out.")
        if self.entries is not None and not self.pair:
            raise field_error("'entries' need a 'source_language' and a 'target_language'. 'languages' take 'rows'.")
        if self.rows is not None and not self.languages:
            raise field_error("'rows' need 'languages'. A source and a target language take 'entries'.")
        return self


class GlossaryUpload(ReadingOptions, GlossaryName):
    """The query of a glossary that is uploaded as a file: its name, its languages, and how to read the file."""

    file_name: Label = "The file"
    """The file's name. It is used in messages, and its ending may tell the format."""

    @property
    def options(self) -> ReadingOptions:
        """The fields that say how to read the file."""
        return ReadingOptions(**{name: getattr(self, name) for name in ReadingOptions.model_fields})


class GlossaryEdit(DirectionChoice):
    """Changes to one direction of a glossary. They are made in the order `remove`, `allow`, `entries`, all or none."""

    name: Label | None = None
    """A new name."""
    remove: _Terms = Field([])
    """The terms whose entries are deleted. With only a `source_language`, a multilingual glossary loses their rows."""
    allow: list[TermPair] = Field([], max_length=MAX_ENTRIES)
    """The translations that are no longer forbidden."""
    entries: list[GlossaryEntry] = Field([], max_length=MAX_ENTRIES)
    """The entries to add. A `target` replaces the term's translation, and `forbidden` adds to what it has. A direction
    that the glossary lacks is added."""

    @model_validator(mode="after")
    def _require_change(self) -> Self:
        if not (self.name or self.remove or self.allow or self.entries):
            raise field_error("Give what is to change: 'entries', 'remove', 'allow' or 'name'.")
        return self


class RowChange(Settings):
    """A row to add, to replace or to delete."""

    old: GlossaryRow | None = None
    """The row as it was read. Leave it out to add a row."""
    new: GlossaryRow | None = None
    """The row as it is to be. Leave it out to delete the old one."""

    @model_validator(mode="after")
    def _require_a_row(self) -> Self:
        if not (self.old or self.new):
            raise field_error("Give the 'old' row, the 'new' one, or both.")
        return self


class RowsEdit(DirectionChoice):
    """Changes to the rows of one table, which are made all or none. A multilingual glossary has only one table."""

    changes: list[RowChange] = Field(min_length=1, max_length=MAX_ENTRIES)


class DirectionView(View):
    """One direction in which a glossary can be used."""

    source_language: str
    target_language: str
    size: int
    """The number of terms that have a translation in this direction."""


class GlossaryView(View):
    """A glossary, without its entries."""

    id: str
    name: str
    source_language: str
    """The source language of its first direction."""
    target_language: str
    """The target language of its first direction."""
    languages: list[str]
    """All its languages. In a multilingual glossary, they are in the order of its columns."""
    multilingual: bool
    """Whether it is one table for every direction among its languages. If not, each direction has a table."""
    directions: list[DirectionView]
    size: int
    """The number of entries, which are the rows of all its tables."""
    revision: int
    """A number that starts at 1, and rises with each edit."""
    private: bool
    """Whether the glossary belongs to one key. If not, it is the team's, and every key may translate with it."""
    key_name: str | None
    """The name of the key that a private glossary belongs to."""
    editable: bool
    """Whether the key that asks may edit and delete it."""
    created_at: datetime


class AddedGlossary(GlossaryView):
    """A glossary that has just been added."""

    warnings: list[str]
    """What was guessed or left out when its file was read."""
