"""Rows of cells as a corpus, whatever file they are from."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import fits
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.formats.base import ParsedCorpus, ReadRequest
from tolmach.ml.data.formats.tables import columns
from tolmach.ml.data.formats.tables.fields import numbered_fields
from tolmach.ml.data.formats.tables.formulas import is_own_header, unshielded
from tolmach.ml.data.formats.tables.headings import are_generic, headings

SAMPLED_ROWS = 200
_SEARCHED_ROWS = 10_000  # for those of the sample, which is taken again for each possible separator
_MAX_TITLE_ROWS = 20
_MAX_UNEVEN_SHARE = 0.1  # beyond this, rows with more cells may be the whole ones, and the others lack a column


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

    def seems_split(self, separator: str) -> bool:
        """Return whether a space follows a separator, as it does where that is a sentence's own comma or semicolon."""
        return separator in {",", ";"} and any(cell.startswith(" ") and cell.strip() for cell in self.cells[1:])


@dataclass(frozen=True)
class _Shape:
    """How many cells a table's rows have. In text, a surplus cell may be a part of a sentence."""

    separator: str  # empty for a workbook
    width: int  # up to the last column with text
    num_cells: int  # with blank ones at the end
    usual_cells: int  # fewer than the header's, if rows leave out blank ones

    def has_surplus(self, row: Row, is_guessed: bool) -> bool:
        """Return whether the row has too many cells. Guessed columns are in doubt if any other column has text."""
        if not self.separator or len(row.cells) <= min(self.width, self.usual_cells):
            return False
        if row.seems_split(self.separator):
            return row.width > self.width or len(row.cells) > self.usual_cells
        return row.width > self.width and (len(row.cells) > self.num_cells or is_guessed)


def first_rows(rows: Iterator[Row]) -> list[Row]:
    """Return the first rows that have text."""
    return list(with_text(rows))


def with_text(rows: Iterator[Row]) -> Iterator[Row]:
    """Yield a sample of rows with text from the start of a table."""
    return islice((row for row in islice(rows, _SEARCHED_ROWS) if row.width), SAMPLED_ROWS)


def find_header(sample: Sequence[Row], given: LanguagePair) -> Row | None:
    """Return a row that names languages or roles. Below rows as full as itself, `it` and `es` are more likely words."""
    fullest = 0
    for row in sample[:_MAX_TITLE_ROWS]:
        named = {heading for heading in headings(row.cells, given) if any(heading)}
        if len(named) >= 2 and (row.filled > fullest or _names_both_sides(row, given)):
            return row
        if (row is sample[0] and is_own_header(row.cells)) or (row.filled > fullest and are_generic(row.cells)):
            return row
        fullest = max(fullest, row.filled)
    return None


def _names_both_sides(row: Row, given: LanguagePair) -> bool:
    named = {heading for heading in headings(row.cells, given) if any(heading)}
    has_languages = all(any(fits(own.language, tag) for own in named) for tag in (given.source, given.target))
    return len(named) >= 2 and (has_languages or {"source", "target"} <= {heading.role for heading in named})


def read_table(request: ReadRequest, rows: Callable[[], Iterator[Row]], separator: str = "") -> ParsedCorpus:
    """Read the rows under the header. Those of a workbook have no separator, and so are never uneven."""
    report = request.report
    header, header_end, body = _split_off_header(request, first_rows(rows()))
    shape = _shape(request, header, body, separator)
    is_guessed = not (header or request.options.columns)
    uneven = [row for row in body if shape.has_surplus(row, is_guessed)]
    if is_guessed and len(uneven) > _MAX_UNEVEN_SHARE * len(body):
        raise InputError(
            f"Line {uneven[0].line:,} of {request.name} has {len(uneven[0].cells)} cells, but the table has "
            f"{shape.width} columns. Put quote marks around a text that has the separator in it, or give the table a "
            "header that names all its columns."
        )
    sample = [row.cells for row in body if row not in uneven]
    chosen = columns.choose(request, header and header.cells[: shape.width], sample, shape.width)
    if body and len(chosen.positions) == 1 < shape.width and not request.options.columns and request.given.target:
        raise InputError(f"Only one column of {request.name} has text in its first rows. Give `columns`.")
    is_shielded = header is not None and is_own_header(header.cells)
    min_cells = max(chosen.positions[:2]) + 1 if separator else 0

    def cell(row: Row, position: int) -> str:
        text = row.cells[position] if position < len(row.cells) else ""
        return unshielded(text) if is_shielded else text

    def examples() -> Iterator[Example]:
        for row in rows():
            if row.line <= header_end:
                continue
            if header and row.cells == header.cells:  # as in files that were joined
                report.skip("header", row.line)
            elif shape.has_surplus(row, is_guessed) or (len(row.cells) < min_cells and row.width):
                report.skip("uneven_row", row.line)
            else:
                source, target, *others = [cell(row, n) for n in chosen.positions] + [""]
                fields = {name: cell(row, n) for name, n in chosen.fields.items()}
                yield Example(row.line, source, target, tuple(others), fields)
        if lines := report.skipped_lines.get("uneven_row"):
            report.warnings.append(
                f"Rows of {request.name} with too many or too few cells were left out: "
                f"{report.skipped['uneven_row']:,}, from line {lines[0]:,} on. Put quote marks around a text that has "
                "the separator in it, or give the table a header that names all its columns."
            )

    return ParsedCorpus(examples(), len(chosen.positions) > 1, chosen.declared, fields=list(chosen.fields))


def _split_off_header(request: ReadRequest, sample: list[Row]) -> tuple[Row | None, int, list[Row]]:
    """Return the header, the line at which the headings end, and the rows below."""
    report, header = request.report, _header(request, sample)
    report.header = header is not None
    if header is None:
        return None, 0, sample
    titles, body = [row for row in sample if row.line < header.line], [row for row in sample if row.line > header.line]
    for row in titles:
        report.skip("above_header", row.line)
    if any(row.filled >= header.filled for row in titles):
        report.warnings.append(
            f"Line {header.line:,} was taken for the header, and the rows above it were left out. "
            "If they are pairs, add the file again with `header: false`."
        )
    if not (body and _names_both_sides(body[0], request.given)):
        return header, header.line, body
    # Headings in two rows, such as `Source` above `English`. Languages say more than roles.
    second, *body = body
    report.skip("header", second.line)
    has_languages = any(heading.language for heading in headings(header.cells, request.given))
    return header if has_languages or request.options.columns else second, second.line, body


def _shape(request: ReadRequest, header: Row | None, body: Sequence[Row], separator: str) -> _Shape:
    whole = [row for row in body if not row.seems_split(separator)] or ([header] if header else body)
    usual_cells = _commonest(len(row.cells) for row in whole if row.width > 1)
    num_cells = len(header.cells) if header else usual_cells
    if header and header.width > 1 and usual_cells == 1:  # no row has a second text yet
        usual_cells = num_cells
    widths = [row.width for row in whole if len(row.cells) <= num_cells or not separator]
    # A column that is asked for by its number may be blank in most rows.
    numbers = [int(column) for column in request.options.columns or () if str(column).strip().isdecimal()]
    numbers += [position + 1 for position in numbered_fields(request.options)]
    longest = max((len(row.cells) for row in body), default=0)
    width = max([1, header.width if header else 0, *widths, *(number for number in numbers if number <= longest)])
    return _Shape(separator, width, max(num_cells, width), min(usual_cells, max(num_cells, width)))


def _commonest(counts: Iterable[int]) -> int:
    """Return the commonest count, the least of several, or 1 if there is none."""
    frequencies = Counter(counts)
    return min(frequencies, key=lambda count: (-frequencies[count], count), default=1)


def _header(request: ReadRequest, sample: list[Row]) -> Row | None:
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
    table = [row for row in sample if row.filled > 1]
    if options.header or names or _heads_numbers(table):
        return (table or sample)[0]
    (heading, *_) = headings(sample[0].cells, request.given)
    return sample[0] if not table and (any(heading) or sample[0].cells[0].lower() in {"text", "sentence"}) else None


def _heads_numbers(table: Sequence[Row]) -> bool:
    """Return whether, beside two other columns, the first row has a word where all the others have a number."""
    if len(table) < 3 or table[0].filled < 3:
        return False
    first, *rest = table
    return any(
        not any(map(str.isdigit, heading)) and all(n < len(row.cells) and _is_number(row.cells[n]) for row in rest)
        for n, heading in enumerate(first.cells)
        if heading.strip()
    )


def _is_number(cell: str) -> bool:
    return cell.strip().lstrip("-").replace(".", "").replace(",", "").isdecimal()
