"""What an import has found, and what it has left out."""

from itertools import chain
from typing import Literal

from pydantic import BaseModel, ConfigDict

from tolmach.ml.data.corpora.options import CorpusFormat
from tolmach.ml.data.images.shape import ImageFacts

MAX_LISTED_LINES = 1000

Origin = Literal["given", "declared", "assumed", "file_name", "text"]


class FileReport(BaseModel):
    name: str
    format: CorpusFormat | None = None
    encoding: str | None  # a workbook has none
    lines_before: int = 0  # line numbers run on through files that each hold both languages


class ImportReport(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    format: CorpusFormat = "text"
    files: list[FileReport] = []
    """Those that were read. Of a zip archive, its members."""
    separator: str | None = None
    sheet: str | None = None
    header: bool | None = None
    columns: list[str] = []
    """The source, the target and any further references."""
    fields: list[str] = []
    """The names of the further source fields."""
    images: ImageFacts | None = None
    declared_languages: list[str] = []
    """All that the files name."""
    source_language_origin: Origin | None = None
    target_language_origin: Origin | None = None
    lines: int = 0
    """The lines, rows or units that could have been a pair."""
    blank_pairs: int = 0
    """Of those, the ones that were dropped because a side is blank."""
    blank_lines: list[int] = []
    """Where the first 1,000 of those are."""
    skipped: dict[str, int] = {}
    """What else was left out, such as fuzzy entries and uneven rows, by cause."""
    skipped_lines: dict[str, list[int]] = {}
    """Where the first 1,000 of each cause are."""
    warnings: list[str] = []

    def skip(self, cause: str, line: int | None = None, count: int = 1) -> None:
        if count:
            self.skipped[cause] = self.skipped.get(cause, 0) + count
        if line is not None and len(lines := self.skipped_lines.setdefault(cause, [])) < MAX_LISTED_LINES:
            lines.append(line)

    def drop_blank(self, line: int) -> None:
        self.blank_pairs += 1
        if len(self.blank_lines) < MAX_LISTED_LINES:
            self.blank_lines.append(line)

    def last_listed_line(self) -> int:
        return max(chain(self.blank_lines, *self.skipped_lines.values()), default=0)

    def describe_left_out(self) -> str:
        """Return the counts in words: `2 with a blank side, 1 fuzzy`."""
        counts = {"with a blank side": self.blank_pairs} | self.skipped
        described = [f"{count:,} {cause.replace('_', ' ')}" for cause, count in counts.items() if count]
        return ", ".join(described) or "nothing was found"

    def add(self, other: "ImportReport", lines_before: int) -> None:
        """Take in the report of a further file. How a table was read is told of the first table only."""

        def joined(lines: list[int], further: list[int]) -> list[int]:
            return (lines + [lines_before + line for line in further])[:MAX_LISTED_LINES]

        if not self.columns:
            self.separator, self.sheet, self.header = other.separator, other.sheet, other.header
            self.columns, self.fields = other.columns, other.fields
        self.files += [file.model_copy(update={"lines_before": lines_before}) for file in other.files]
        self.declared_languages = list(dict.fromkeys(self.declared_languages + other.declared_languages))
        self.source_language_origin = self.source_language_origin or other.source_language_origin
        self.target_language_origin = self.target_language_origin or other.target_language_origin
        self.lines += other.lines
        self.blank_pairs += other.blank_pairs
        self.blank_lines = joined(self.blank_lines, other.blank_lines)
        for cause, count in other.skipped.items():
            self.skip(cause, count=count)
        for cause, lines in other.skipped_lines.items():
            self.skipped_lines[cause] = joined(self.skipped_lines.get(cause, []), lines)
        self.warnings += other.warnings
