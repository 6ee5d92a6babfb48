"""Line-aligned files become a corpus."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

from pydantic import BaseModel

from tolmach.ml.corpora.lines import Limits, TextFile, read_lines
from tolmach.ml.corpora.stored import Corpus, Example, Languages
from tolmach.ml.errors import InputError

MAX_REFERENCES = 16
MAX_LISTED_LINES = 1000


class ImportReport(BaseModel):
    lines: int = 0
    blank_pairs: int = 0  # dropped, because one side or both are blank
    blank_lines: list[int] = []  # the first of those


def import_aligned(
    files: Sequence[TextFile], languages: Languages, folder: Path, limits: Limits
) -> tuple[Corpus, ImportReport]:
    """Keep every pair as it is written, but for those with a blank side.

    The files are the source, the target and any further references. A blank line in those means no reference.
    One file alone is monolingual text.
    """
    report = ImportReport()

    def examples() -> Iterator[Example]:
        for example in _aligned(files, limits):
            report.lines += 1
            if example.source.strip() and (example.target.strip() or len(files) == 1):
                yield example
                continue
            report.blank_pairs += 1
            if len(report.blank_lines) < MAX_LISTED_LINES:
                report.blank_lines.append(example.line)
        if report.blank_pairs == report.lines:
            if len(files) == 1:
                raise InputError(f"{files[0].name} has no line with text. Check the file.")
            raise InputError(f"{files[0].name} and {files[1].name} have no line with text in both. Check the files.")

    return Corpus.write(folder, examples(), languages, lines=lambda: report.lines), report


def _aligned(files: Sequence[TextFile], limits: Limits) -> Iterator[Example]:
    missing = [0] * len(files)  # lines, against the longest file
    number = 0
    for number, lines in enumerate(zip_longest(*(read_lines(file, limits) for file in files)), 1):
        if None in lines:
            missing = [count + (line is None) for count, line in zip(missing, lines, strict=True)]
        else:
            yield Example(number, lines[0], "".join(lines[1:2]), tuple(filter(str.strip, lines[2:])))
    # Even a surplus of blank lines is refused: it may be all that shows of a line lost further up.
    for file, count in zip(files, missing, strict=True):
        if count != missing[0]:
            raise InputError(
                f"{files[0].name} has {number - missing[0]:,} lines but {file.name} has {number - count:,}. "
                "Give files that are aligned line by line. Blank lines count, and only LF and CRLF end a line."
            )
