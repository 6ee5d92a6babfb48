"""Two line-aligned files become a corpus."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from pydantic import BaseModel

from tolmach.ml.corpora.lines import Limits, TextFile, read_lines
from tolmach.ml.corpora.stored import Corpus, Example, Languages
from tolmach.ml.errors import InputError

MAX_LISTED_LINES = 1000


class ImportReport(BaseModel):
    lines: int = 0
    blank_pairs: int = 0  # dropped, because one side or both are blank
    blank_lines: list[int] = []  # the first of those


def import_aligned(
    source: TextFile, target: TextFile, languages: Languages, folder: Path, limits: Limits
) -> tuple[Corpus, ImportReport]:
    """Keep every pair as it is written, but for those with a blank side."""
    report = ImportReport()

    def examples() -> Iterator[Example]:
        for example in _aligned(source, target, limits):
            report.lines += 1
            if example.source.strip() and example.target.strip():
                yield example
                continue
            report.blank_pairs += 1
            if len(report.blank_lines) < MAX_LISTED_LINES:
                report.blank_lines.append(example.line)
        if report.blank_pairs == report.lines:
            raise InputError(f"{source.name} and {target.name} have no line with text in both. Check the files.")

    return Corpus.write(folder, examples(), languages), report


def _aligned(source: TextFile, target: TextFile, limits: Limits) -> Iterator[Example]:
    source_count = target_count = 0
    for source_line, target_line in zip_longest(read_lines(source, limits), read_lines(target, limits)):
        source_count += source_line is not None
        target_count += target_line is not None
        if source_line is not None and target_line is not None:
            yield Example(source_count, source_line, target_line)
    # Even a surplus of blank lines is refused: it may be all that shows of a line lost further up.
    if source_count != target_count:
        raise InputError(
            f"{source.name} has {source_count:,} lines but {target.name} has {target_count:,}. "
            "Give files that are aligned line by line. Blank lines count, and only LF and CRLF end a line."
        )
