"""Rows of cells as a corpus, whatever file they are from."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from tolmach.ml.corpora import tags
from tolmach.ml.corpora.formats import columns
from tolmach.ml.corpora.formats.fields import numbered_fields
from tolmach.ml.corpora.formats.formulas import is_own_header, unshielded
from tolmach.ml.corpora.formats.reading import Reading, Request
from tolmach.ml.corpora.stored import Example, Languages
from tolmach.ml.errors import InputError

SAMPLED_ROWS = 200
_MAX_TITLE_ROWS = 20


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def width(self) -> int:
        """Up to its last cell with text."""
        return next((n for n in range(len(self.cells), 0, -1) if self.cells[n - 1].strip()), 0)

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


def first_rows(rows: Iterator[Row]) -> list[Row]:
    """That have text."""
    return list(islice((row for row in rows if row.width), SAMPLED_ROWS))


def find_header(sample: Sequence[Row], given: Languages) -> Row | None:
    """A row that names languages or roles. Below rows as full as itself, words like `it` and `es` are more likely."""
    fullest = 0
    for row in sample[:_MAX_TITLE_ROWS]:
        named = {own for own in columns.headings(row.cells, given) if any(own)}
        asked_for = all(any(tags.fits(own.language, tag) for own in named) for tag in (given.source, given.target))
        roles = {"source", "target"} <= {own.role for own in named}
        if len(named) >= 2 and (row.filled > fullest or asked_for or roles):
            return row
        if row is sample[0] and is_own_header(row.cells):
            return row
        fullest = max(fullest, row.filled)
    return None


def read_table(request: Request, rows: Callable[[], Iterator[Row]], separated: bool) -> Reading:
    """If the rows are `separated` text, a surplus cell may be a part of a sentence."""
    sample = first_rows(rows())
    header = _header(request, sample)
    body = [row for row in sample if not header or row.line > header.line]
    request.report.header = header is not None
    request.report.skip("above_header", len(sample) - len(body) - bool(header))
    if header and any(row.line < header.line and row.filled >= header.filled for row in sample):
        request.report.warnings.append(
            f"Line {header.line:,} was taken for the header, and the rows above it were left out. "
            "If they are pairs, add the file again with `header: false`."
        )
    width = max(min(_usual_width(body), len(header.cells)), header.width) if header else _usual_width(body)
    if request.options.columns or not separated:  # a workbook's cells are never parts of a sentence
        width = max([width, *(row.width for row in body)])
    longest = max((len(row.cells) for row in body), default=0)  # a field may be blank in most rows
    width = max([width, *(n + 1 for n in numbered_fields(request.options) if n < longest)])
    chosen = columns.choose(request, header and header.cells[:width], [row.cells for row in body], width)
    if len(chosen.positions) == 1 < width and not request.options.columns and request.given.target:
        raise InputError(f"Only one column of {request.name} has text in its first rows. Give `columns`.")
    shielded = header is not None and is_own_header(header.cells)
    bounded = separated and not request.options.columns

    def cell(row: Row, position: int) -> str:
        text = row.cells[position] if position < len(row.cells) else ""
        return unshielded(text) if shielded else text

    def examples() -> Iterator[Example]:
        for row in rows():
            if header and row.line <= header.line:
                continue
            if bounded and len(row.cells) > width and row.width > width:
                raise InputError(
                    f"Line {row.line:,} of {request.name} has {row.width} cells, but the table has {width} columns. "
                    "Mend the sentence that has the separator in it, or give `columns` to pass over the rest."
                )
            source, target, *others = [cell(row, n) for n in chosen.positions] + [""]
            fields = {name: cell(row, n) for name, n in chosen.fields.items()}
            yield Example(row.line, source, target, tuple(others), fields)

    return Reading(examples(), len(chosen.positions) > 1, chosen.declared, fields=list(chosen.fields))


def _usual_width(rows: Sequence[Row]) -> int:
    """Rows with one cell may be titles, or lack their translation, so they count only if there are no others."""
    widths = Counter(row.width for row in rows if row.width > 1)
    return min(widths, key=lambda width: (-widths[width], width), default=1)


def _header(request: Request, sample: list[Row]) -> Row | None:
    options = request.options
    if options.header is False or not sample:
        return None
    asked_for = [*(options.columns or ()), *(options.fields or {}).values()]
    names = {name.strip().casefold() for name in asked_for if isinstance(name, str)}
    names = {name for name in names if not name.isdecimal()}
    for row in sample[:_MAX_TITLE_ROWS] if names else ():
        if names <= {cell.strip().casefold() for cell in row.cells}:
            return row
    taken = numbered_fields(options)  # a field may well hold the names of languages
    rest = [Row(row.line, [cell for n, cell in enumerate(row.cells) if n not in taken]) for row in sample]
    if found := find_header(rest, request.given):
        return sample[rest.index(found)]
    if options.header or names:
        return next((row for row in sample if row.filled > 1), sample[0])
    (heading, *_), alone = columns.headings(sample[0].cells, request.given), _usual_width(sample) == 1
    return sample[0] if alone and (any(heading) or sample[0].cells[0].lower() in {"text", "sentence"}) else None
