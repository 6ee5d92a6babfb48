"""CSV, in which quote marks enclose a cell, and TSV, in which they are text unless a spreadsheet has written it."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

from tolmach.ml.core.errors import InputError, join_choices
from tolmach.ml.data.files.lines import TextReader
from tolmach.ml.data.formats.base import ParsedCorpus, ReadRequest
from tolmach.ml.data.formats.tables.headings import is_export_header
from tolmach.ml.data.formats.tables.quoting import is_quoted
from tolmach.ml.data.formats.tables.rows import Row, find_header, read_table, sample_rows

_SEPARATORS = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "'|'"}  # with their names in messages
_EXCEL_HINT = re.compile(r'"?sep=([^"])"?[,;\t]*')  # a first line that names the separator
# So many rows with equally many separators are a table, even if a space follows each as it would in a sentence.
_MIN_REGULAR_ROWS = 10
_LINES_PER_ROW = 20  # times the limit of a line: what the quoted cells of one row may hold
_ENCLOSED = re.compile(r'"[^"]*(""[^"]*)*"')


class _BadQuotes(InputError):
    """A quoted cell does not end properly. Under a wrong separator, even a sound one seems not to."""


def read_tsv(request: ReadRequest) -> ParsedCorpus:
    """Read a table whose cells are parted by tabs, or by the user's separator."""
    file = request.decoded()
    separator = request.report.separator = request.options.separator or "\t"
    sample = _plain_sample(file, separator)
    is_detected = request.options.format is None
    # Giving the format says that quote marks are text, but not of a corpus's export, which is known to be quoted.
    may_be_quoted = is_detected or (bool(sample) and is_export_header(sample[0].cells))
    if separator == "\t" and may_be_quoted and is_quoted(file):
        return read_table(request, lambda: _quoted_rows(file, separator), separator)
    if is_detected and (line := _first_quoted_line(sample)):
        request.report.warnings.append(
            f"Line {line:,} is quoted as a spreadsheet would do it, but other lines are not, so quote marks were read "
            "as text. To take such quotes off, add the file again with the format csv."
        )
    return read_table(request, lambda: _plain_rows(file, separator), separator)


def read_csv(request: ReadRequest) -> ParsedCorpus:
    """Read a table with CSV's quoting, whose separator is the user's or is detected."""
    file = request.decoded()
    separator = request.report.separator = request.options.separator or _detect_separator(request)
    is_spaced = _has_spaces_after_separators(_quoted_sample(file, separator))
    return read_table(request, lambda: _quoted_rows(file, separator, skipinitialspace=is_spaced), separator)


def apparent_separator(file: TextReader) -> str | None:
    """Return the separator that parts most lines into several texts, as no sentence's own punctuation does."""
    for separator in _SEPARATORS:
        sample = _plain_sample(file, separator) if separator == "\t" else _quoted_sample(file, separator)
        is_regular = len(sample) >= _MIN_REGULAR_ROWS and _count_even_rows(sample) == len(sample)
        intact_rows = [row for row in sample if is_regular or not row.seems_split(separator)]
        parted_rows = [row for row in intact_rows if _count_worded_cells(row) > 1]
        min_share = 0.5 if separator == "\t" else 0.7
        if len(parted_rows) > min_share * len(sample):
            return separator
    return None


def tabbed_share(file: TextReader) -> float:
    """Return the share of the file's first lines with text that have a tab."""
    sample = _plain_sample(file, "\t")
    return len([row for row in sample if len(row.cells) > 1]) / max(len(sample), 1)


def has_plain_header(request: ReadRequest) -> bool:
    """Return whether the file has a header if it is split at tabs, with its quote marks taken for text."""
    return find_header(_plain_sample(request.decoded(), "\t"), request.languages) is not None


def separators_of_header(request: ReadRequest) -> list[str]:
    """Return the separators under which the file, read as CSV, has a header of several columns."""
    separators = []
    for separator in _SEPARATORS:
        header = find_header(_quoted_sample(request.decoded(), separator), request.languages)
        if header and header.width > 1:
            separators.append(separator)
    return separators


def _plain_rows(file: TextReader, separator: str) -> Iterator[Row]:
    """Yield the lines split at every separator, with quote marks as text."""
    for number, line in enumerate(file.lines(), 1):
        if number > 1 or not _EXCEL_HINT.fullmatch(line):
            yield Row(number, line.split(separator))


def _quoted_rows(
    file: TextReader, separator: str, strict: bool = True, skipinitialspace: bool = False
) -> Iterator[Row]:
    """Yield the rows by the rules of CSV. `strict` and `skipinitialspace` are as in the `csv` module."""
    csv.field_size_limit(max(csv.field_size_limit(), file.limits.line_characters))
    max_row_characters = _LINES_PER_ROW * file.limits.line_characters
    row_start = 1
    row_characters = 0

    def lines() -> Iterator[str]:
        nonlocal row_characters
        for line in file.lines():
            row_characters += len(line) + 1
            if row_characters > max_row_characters:
                raise csv.Error(f"its row has more than {max_row_characters:,} characters")
            # The csv module would end a row at a CR within a line. No line has a NUL, so that can stand in.
            yield line.replace("\r", "\0") + "\n"

    reader = csv.reader(lines(), delimiter=separator, strict=strict, skipinitialspace=skipinitialspace)
    try:
        for cells in reader:
            if row_start > 1 or not _EXCEL_HINT.fullmatch(separator.join(cells)):
                yield Row(row_start, [cell.replace("\0", "\r") for cell in cells])
            row_start = reader.line_num + 1
            row_characters = 0
    except csv.Error as error:
        raise _BadQuotes(
            f"A quoted cell in line {row_start:,} of {file.name} does not end properly ({error}). In CSV, a quote mark "
            "within a cell is doubled. If the quote marks are text, give the format tsv and the `separator`."
        ) from None


def _plain_sample(file: TextReader, separator: str) -> list[Row]:
    return list(sample_rows(_plain_rows(file, separator)))


def _quoted_sample(file: TextReader, separator: str, strict: bool = False) -> list[Row]:
    """Return the first rows with text, as far as they can be read as CSV."""
    rows: list[Row] = []
    with suppress(_BadQuotes):
        rows.extend(sample_rows(_quoted_rows(file, separator, strict)))
    return rows


def _first_quoted_line(sample: list[Row]) -> int | None:
    """Return where quote marks seem to enclose a cell: all cells are quoted, or one has doubled quotes or two lines."""
    if sample and all(_ENCLOSED.fullmatch(cell) for row in sample for cell in row.cells):
        return sample[0].line
    for row, below in pairwise([*sample, Row(0, [""])]):
        last = row.cells[-1]
        has_doubled_quotes = any(_ENCLOSED.fullmatch(cell) and '""' in cell[1:-1] for cell in row.cells)
        ends_below = last.startswith('"') and last.count('"') == 1 and below.cells[0].endswith('"')
        if has_doubled_quotes or (ends_below and 1 in {len(row.cells), len(below.cells)}):
            return row.line
    return None


def _has_spaces_after_separators(sample: list[Row]) -> bool:
    """Return whether most rows have a space after each separator, as people type: `a, b`."""
    num_rows = num_spaced = 0
    for row in sample:
        if later_cells := [cell for cell in row.cells[1:] if cell]:
            num_rows += 1
            if all(cell.startswith(" ") for cell in later_cells):
                num_spaced += 1
    return num_spaced > num_rows / 2


def _detect_separator(request: ReadRequest) -> str:
    """Return the separator that gives the most rows the same number of cells. Raise `InputError` on a tie.

    `csv.Sniffer` would take a sentence's own commas or spaces.
    """
    file, languages = request.decoded(), request.languages
    if hint := _EXCEL_HINT.fullmatch(next(file.lines(), "")):
        return hint[1]
    header_separators = separators_of_header(request)
    if len(header_separators) == 1:
        return header_separators[0]

    samples = {separator: _quoted_sample(file, separator) for separator in _SEPARATORS}
    even_rows = {separator: _count_even_rows(rows) for separator, rows in samples.items()}
    most_even = max(even_rows.values())
    min_share = 0.9 if languages.source and not languages.target else 0.3
    if most_even <= min_share * max(map(len, samples.values())):  # one column, whose sentences are to stay whole
        return min(even_rows, key=even_rows.__getitem__)

    def has_sound_quotes(separator: str) -> bool:
        return _quoted_sample(file, separator, strict=True) == samples[separator]

    def splits_sentences(separator: str) -> bool:
        return all(row.seems_split(separator) for row in samples[separator] if len(row.cells) > 1)

    nearly_best = [separator for separator, count in even_rows.items() if count >= 0.8 * most_even]
    candidates = list(filter(has_sound_quotes, nearly_best)) or list(_SEPARATORS)
    most_even = max(even_rows[separator] for separator in candidates)
    best = [separator for separator in candidates if even_rows[separator] == most_even]
    best = [separator for separator in best if not splits_sentences(separator)] or best
    if len(best) > 1 and best[0] != "\t":  # sentences have commas and semicolons, but hardly tabs
        choices = join_choices(_SEPARATORS[separator] for separator in best)
        raise InputError(f"In {request.name}, {choices} would each make a table. Give the `separator`.")
    return best[0]


def _count_even_rows(rows: list[Row]) -> int:
    """Return how many rows have the commonest number of cells, among those with several."""
    return max(Counter(len(row.cells) for row in rows if len(row.cells) > 1).values(), default=0)


def _count_worded_cells(row: Row) -> int:
    return len([cell for cell in row.cells if any(map(str.isalpha, cell))])
