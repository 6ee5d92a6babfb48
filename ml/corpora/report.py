"""What an import has found, and what it has left out."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from tolmach.ml.corpora.images import ImageFacts
from tolmach.ml.corpora.options import Format

MAX_LISTED_LINES = 1000

Origin = Literal["given", "declared", "assumed", "file_name", "text"]


class FileReport(BaseModel):
    name: str
    encoding: str | None  # a workbook has none


class ImportReport(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    format: Format = "text"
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
    """What the file itself sets aside, such as fuzzy entries, by cause."""
    warnings: list[str] = []

    def skip(self, cause: str, count: int = 1) -> None:
        if count:
            self.skipped[cause] = self.skipped.get(cause, 0) + count

    def drop_blank(self, line: int) -> None:
        self.blank_pairs += 1
        if len(self.blank_lines) < MAX_LISTED_LINES:
            self.blank_lines.append(line)
