"""CSV, in which quote marks enclose a cell, and TSV, in which they are text unless a spreadsheet has written it."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

from tolmach.ml.core.errors import InputError
from tolmach.ml.data.files.lines import DecodedFile
from tolmach.ml.data.formats import language_names
from tolmach.ml.data.formats.base import ParsedCorpus, ReadRequest
from tolmach.ml.data.formats.tables.formulas import is_own_header
from tolmach.ml.data.formats.tables.quoting import is_quoted
from tolmach.ml.data.formats.tables.rows import Row, find_header, first_rows, read_table, with_text

_SEPARATORS = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "'|'"}
_EXCEL_HINT = re.compile(r'"?sep=([^"])"?[,;\t]*')
# So many rows with equally many separators are a table, even if a space follows each as it would in a sentence.
_MIN_REGULAR_ROWS = 10
_LINES_PER_ROW = 20  # times the limit of a line: what the quoted cells of one row may hold
_ENCLOSED = re.compile(r'"[^"]*(""[^"]*)*"')


def read_tsv(request: ReadRequest) -> ParsedCorpus:
    text, separator = request.text(), request.options.separator or "\t"
    request.report.separator = separator
    sample = first_rows(_plain_rows(text, separator))
    # Giving the format says that quote marks are text, but not of a corpus's download, which is known to be quoted.
    may_be_quoted = request.options.format is None or any(is_own_header(row.cells) for row in sample[:1])
    if separator == "\t" and may_be_quoted and is_quoted(text):
        return read_table(request, lambda: _quoted_rows(text, separator), separator)
    if request.options.format is None and (line := _first_quoted(sample)):
        request.report.warnings.append(
            f"Line {line:,} is quoted as a spreadsheet would do it, but other lines are not, so quote marks were read "
            "as text. To take such quotes off, add the file again with the format csv."
        )
    return read_table(request, lambda: _plain_rows(text, separator), separator)


def read_csv(request: ReadRequest) -> ParsedCorpus:
    text = request.text()
    separator = request.report.separator = request.options.separator or _separator(request)
    later_cells = [cells for row in _tried(text, separator) if (cells := list(filter(None, row.cells[1:])))]
    num_spaced = sum(all(cell.startswith(" ") for cell in cells) for cells in later_cells)
    is_spaced = num_spaced > len(later_cells) / 2  # as people type: `a, b`
    return read_table(request, lambda: _quoted_rows(text, separator, skipinitialspace=is_spaced), separator)


def apparent_separator(text: DecodedFile) -> str | None:
    """Return the separator that parts most lines into several texts, as no sentence's own punctuation does."""
    for separator in _SEPARATORS:
        sample = first_rows(_plain_rows(text, separator)) if separator == "\t" else _tried(text, separator)
        is_regular = len(sample) >= _MIN_REGULAR_ROWS and _even_rows(sample) == len(sample)
        whole = [row for row in sample if is_regular or not row.seems_split(separator)]
        worded = [row for row in whole if sum(any(map(str.isalpha, cell)) for cell in row.cells) > 1]
        if len(worded) > (0.5 if separator == "\t" else 0.7) * len(sample):
            return separator
    return None


def tabbed_share(text: DecodedFile) -> float:
    """Of the first lines with text."""
    sample = first_rows(_plain_rows(text, "\t"))
    return sum(len(row.cells) > 1 for row in sample) / max(len(sample), 1)


def has_plain_header(request: ReadRequest) -> bool:
    return find_header(first_rows(_plain_rows(request.text(), "\t")), request.given) is not None


def separators_of_header(request: ReadRequest) -> list[str]:
    """Those under which the file has a header, if it is read as CSV."""
    headers = {each: find_header(_tried(request.text(), each), request.given) for each in _SEPARATORS}
    return [separator for separator, row in headers.items() if row and row.width > 1]


def _plain_rows(text: DecodedFile, separator: str) -> Iterator[Row]:
    for number, line in enumerate(text.lines(), 1):
        if number > 1 or not _EXCEL_HINT.fullmatch(line):
            yield Row(number, line.split(separator))


def _first_quoted(sample: list[Row]) -> int | None:
    """The line at which quote marks seem to enclose a cell: all are quoted, or one has doubled quotes or two lines."""
    if sample and all(_ENCLOSED.fullmatch(cell) for row in sample for cell in row.cells):
        return sample[0].line
    for row, below in pairwise([*sample, Row(0, [""])]):
        last = row.cells[-1]
        broken = last.startswith('"') and last.count('"') == 1 and below.cells[0].endswith('"')
        if any(_ENCLOSED.fullmatch(cell) and '""' in cell[1:-1] for cell in row.cells) or (
            broken and 1 in {len(row.cells), len(below.cells)}
        ):
            return row.line
    return None


def _quoted_rows(
    text: DecodedFile, separator: str, strict: bool = True, skipinitialspace: bool = False
) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), text.limits.line_characters))
    # The csv module would end a row at a CR within a line. No line has a NUL, so that can stand in.
    start, size, most = 1, 0, _LINES_PER_ROW * text.limits.line_characters

    def lines() -> Iterator[str]:
        nonlocal size
        for line in text.lines():
            if (size := size + len(line) + 1) > most:
                raise csv.Error(f"its row has more than {most:,} characters")
            yield line.replace("\r", "\0") + "\n"

    reader = csv.reader(lines(), delimiter=separator, strict=strict, skipinitialspace=skipinitialspace)
    try:
        for cells in reader:
            if start > 1 or not _EXCEL_HINT.fullmatch(separator.join(cells)):
                yield Row(start, [cell.replace("\0", "\r") for cell in cells])
            start, size = reader.line_num + 1, 0
    except csv.Error as error:
        raise _BadQuotes(
            f"A quoted cell in line {start:,} of {text.name} does not end properly ({error}). In CSV, a quote mark "
            "within a cell is doubled. If the quote marks are text, give the format tsv and the `separator`."
        ) from None


class _BadQuotes(InputError):
    """Under a wrong separator, even sound quotes are."""


def _tried(text: DecodedFile, separator: str, strict: bool = False) -> list[Row]:
    """The first rows with text, as far as they can be read."""
    rows: list[Row] = []
    with suppress(_BadQuotes):
        rows.extend(with_text(_quoted_rows(text, separator, strict)))
    return rows


def _separator(request: ReadRequest) -> str:
    """The one that gives the most rows the same number of cells. csv.Sniffer takes a sentence's commas or spaces."""
    text, given = request.text(), request.given
    if hint := _EXCEL_HINT.fullmatch(next(text.lines(), "")):
        return hint[1]
    if len(headed := separators_of_header(request)) == 1:
        return headed[0]
    samples = {separator: _tried(text, separator) for separator in _SEPARATORS}
    even = {separator: _even_rows(rows) for separator, rows in samples.items()}
    most = max(even.values())
    if most <= (0.9 if given.source and not given.target else 0.3) * max(map(len, samples.values())):
        return min(even, key=lambda separator: even[separator])  # one column, whose sentences are to stay whole
    sound = [each for each in even if even[each] >= 0.8 * most and _tried(text, each, strict=True) == samples[each]]
    most = max(even[separator] for separator in sound or even)
    best = [separator for separator in sound or even if even[separator] == most]
    best = [each for each in best if not all(row.seems_split(each) for row in samples[each] if row.cells[1:])] or best
    if len(best) > 1 and best[0] != "\t":  # sentences have commas and semicolons, but hardly tabs
        choices = language_names.listed(_SEPARATORS[separator] for separator in best)
        raise InputError(f"In {request.name}, {choices} would each make a table. Give the `separator`.")
    return best[0]


def _even_rows(rows: list[Row]) -> int:
    return max(Counter(len(row.cells) for row in rows if len(row.cells) > 1).values(), default=0)
