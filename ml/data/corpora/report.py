"""The report of an import: how it has read the files, and what it has left out."""

from itertools import chain
from typing import Literal

from pydantic import BaseModel, ConfigDict

from tolmach.ml.data.corpora.options import CorpusFormat
from tolmach.ml.data.images.shape import ImageFacts

MAX_LISTED_LINES = 1000

LanguageOrigin = Literal["given", "declared", "assumed", "file_name", "text"]


class FileReport(BaseModel):
    """How one of a corpus's files was read."""

    name: str
    format: CorpusFormat | None = None
    encoding: str | None  # a workbook has none
    lines_before: int = 0  # line numbers run on through files that each hold both languages


class ImportReport(BaseModel):
    """How an import has read its files, and what it has left out."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    format: CorpusFormat = "text"
    files: list[FileReport] = []
    """The files that were read. A zip archive is listed as its members."""
    separator: str | None = None
    sheet: str | None = None
    header: bool | None = None
    columns: list[str] = []
    """The columns that were read as the source, the target and any further references."""
    fields: list[str] = []
    """The names of the further source fields."""
    images: ImageFacts | None = None
    declared_languages: list[str] = []
    """All the languages that the files name."""
    source_language_origin: LanguageOrigin | None = None
    target_language_origin: LanguageOrigin | None = None
    lines: int = 0
    """The number of lines, rows or units that could have been a pair."""
    blank_pairs: int = 0
    """The number of pairs that were dropped because a side is blank."""
    blank_lines: list[int] = []
    """The lines of the first 1,000 pairs that have a blank side."""
    skipped: dict[str, int] = {}
    """How much was left out for each other cause, such as fuzzy entries and uneven rows."""
    skipped_lines: dict[str, list[int]] = {}
    """The lines of the first 1,000 that were skipped for each cause."""
    warnings: list[str] = []

    def skip(self, cause: str, line: int | None = None, count: int = 1) -> None:
        """Count something that is left out for this cause, and list its line if it has one."""
        if count:
            self.skipped[cause] = self.skipped.get(cause, 0) + count
        if line is not None:
            lines = self.skipped_lines.setdefault(cause, [])
            if len(lines) < MAX_LISTED_LINES:
                lines.append(line)

    def drop_blank(self, line: int) -> None:
        """Count a pair that is left out because a side is blank, and list its line."""
        self.blank_pairs += 1
        if len(self.blank_lines) < MAX_LISTED_LINES:
            self.blank_lines.append(line)

    def last_listed_line(self) -> int:
        """Return the highest line that is listed as left out, or 0."""
        return max(chain(self.blank_lines, *self.skipped_lines.values()), default=0)

    def describe_left_out(self) -> str:
        """Return in words how much was left out: `2 with a blank side, 1 fuzzy`."""
        counts = {"with a blank side": self.blank_pairs} | self.skipped
        described = [f"{count:,} {cause.replace('_', ' ')}" for cause, count in counts.items() if count]
        return ", ".join(described) or "nothing was found"

    def add(self, later: "ImportReport", lines_before: int) -> None:
        """Add the report of a later file, whose lines are numbered on from `lines_before`.

        How a table was read is told of the first table only.
        """

        def joined(lines: list[int], further: list[int]) -> list[int]:
            return (lines + [lines_before + line for line in further])[:MAX_LISTED_LINES]

        if not self.columns:
            self.separator = later.separator
            self.sheet = later.sheet
            self.header = later.header
            self.columns = later.columns
            self.fields = later.fields
        self.files += [file.model_copy(update={"lines_before": lines_before}) for file in later.files]
        self.declared_languages = list(dict.fromkeys(self.declared_languages + later.declared_languages))
        self.source_language_origin = self.source_language_origin or later.source_language_origin
        self.target_language_origin = self.target_language_origin or later.target_language_origin
        self.lines += later.lines
        self.blank_pairs += later.blank_pairs
        self.blank_lines = joined(self.blank_lines, later.blank_lines)
        for cause, count in later.skipped.items():
            self.skip(cause, count=count)
        for cause, lines in later.skipped_lines.items():
            self.skipped_lines[cause] = joined(self.skipped_lines.get(cause, []), lines)
        self.warnings += later.warnings
