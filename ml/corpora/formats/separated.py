"""TSV, in which a quote mark is text, and CSV, in which it encloses a cell."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from tolmach.ml.corpora import tags
from tolmach.ml.corpora.formats.reading import Reading, Request
from tolmach.ml.corpora.formats.tables import SAMPLED_ROWS, Row, find_header, first_rows, read_table
from tolmach.ml.corpora.lines import Text
from tolmach.ml.errors import InputError

_SEPARATORS = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "'|'"}
_EXCEL_HINT = re.compile(r'"?sep=([^"])"?[,;\t]*')
_EXCEL_QUOTED = re.compile(r'"[^"]*(""[^"]*)+"')


def read_tsv(request: Request) -> Reading:
    text, separator = request.text(), request.options.separator or "\t"
    request.report.separator = separator
    for row in first_rows(_plain_rows(text, separator)):
        if any(map(_EXCEL_QUOTED.fullmatch, row.cells)):
            request.report.warnings.append(
                f"Line {row.line:,} is quoted as a spreadsheet would do it, but in TSV a quote mark is text. "
                "To take such quotes off, add the file again with the format csv."
            )
            break
    return read_table(request, _plain_rows(text, separator), _plain_rows(text, separator), separated=True)


def read_csv(request: Request) -> Reading:
    text = request.text()
    separator = request.report.separator = request.options.separator or _separator(request)
    return read_table(request, _quoted_rows(text, separator), _quoted_rows(text, separator), separated=True)


def tabbed_share(text: Text) -> float:
    """Of the first lines with text."""
    sample = first_rows(_plain_rows(text, "\t"))
    return sum(len(row.cells) > 1 for row in sample) / max(len(sample), 1)


def separators_of_header(request: Request) -> list[str]:
    """Those under which the file has a header."""
    return [
        each for each in _SEPARATORS if (row := find_header(_tried(request, each), request.given)) and row.width > 1
    ]


def _plain_rows(text: Text, separator: str) -> Iterator[Row]:
    for number, line in enumerate(text.lines(), 1):
        if number > 1 or not _EXCEL_HINT.fullmatch(line):
            yield Row(number, line.split(separator))


def _quoted_rows(text: Text, separator: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), text.limits.line_characters))
    # The csv module would end a row at a CR within a line. No line has a NUL, so that can stand in.
    lines = (line.replace("\r", "\0") + "\n" for line in text.lines())
    reader, start = csv.reader(lines, delimiter=separator, strict=True), 1
    try:
        for cells in reader:
            if start > 1 or not _EXCEL_HINT.fullmatch(separator.join(cells)):
                yield Row(start, [cell.replace("\0", "\r") for cell in cells])
            start = reader.line_num + 1
    except csv.Error as error:
        raise _BadQuotes(
            f"A quoted cell in line {start:,} of {text.name} does not end properly ({error}). In CSV, a quote mark "
            "within a cell is doubled. If the quote marks are text, give the format tsv and the `separator`."
        ) from None


class _BadQuotes(InputError):
    """Under a wrong separator, even sound quotes are."""


def _tried(request: Request, separator: str) -> list[Row]:
    rows = []
    with suppress(_BadQuotes):
        for row in islice((row for row in _quoted_rows(request.text(), separator) if row.width), SAMPLED_ROWS):
            rows.append(row)
    return rows


def _separator(request: Request) -> str:
    """The one that gives the most rows the same number of cells. csv.Sniffer takes a sentence's commas or spaces."""
    if hint := _EXCEL_HINT.fullmatch(next(request.text().lines(), "")):
        return hint[1]
    if len(headed := separators_of_header(request)) == 1:
        return headed[0]
    samples = {separator: _tried(request, separator) for separator in _SEPARATORS}
    even = {
        separator: max(Counter(len(row.cells) for row in rows if len(row.cells) > 1).values(), default=0)
        for separator, rows in samples.items()
    }
    best = [separator for separator, count in even.items() if count == max(even.values())]
    if not even[best[0]]:  # one column, or quotes that the reader will complain of
        first = next(filter(str.strip, request.text().lines()), "")
        return next((separator for separator in _SEPARATORS if separator in first), ",")
    if len(best) > 1 and best[0] != "\t":  # sentences have commas and semicolons, but hardly tabs
        choices = tags.listed(_SEPARATORS[separator] for separator in best)
        raise InputError(f"In {request.name}, {choices} would each make a table. Give the `separator`.")
    return best[0]
