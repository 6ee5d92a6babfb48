"""Reading rows of cells as a corpus, whatever file they are from: finding the header, and telling uneven rows."""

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
from tolmach.ml.data.formats.tables.columns import choose_columns, numbered_field_positions
from tolmach.ml.data.formats.tables.headings import Heading, are_generic_headings, is_export_header, parse_headings
from tolmach.ml.data.formats.tables.quoting import unescape_formula

SAMPLED_ROWS = 200
_SEARCHED_ROWS = 10_000  # for those of the sample, which is taken again for each possible separator
_MAX_TITLE_ROWS = 20
_MAX_UNEVEN_SHARE = 0.1  # beyond this, rows with more cells may be the whole ones, and the others lack a column
_UNEVEN_ADVICE = (
    "Put quote marks around a text that has the separator in it, or give the table a header that names all its columns."
)


class Row(NamedTuple):
    """The cells of one row, and the line of the file at which it starts."""

    line: int
    cells: list[str]

    @property
    def width(self) -> int:
        """The number of cells up to the last that has text."""
        return next((count for count in range(len(self.cells), 0, -1) if self.cells[count - 1].strip()), 0)

    @property
    def num_filled(self) -> int:
        """The number of cells that have text."""
        return len([cell for cell in self.cells if cell.strip()])

    def seems_split(self, separator: str) -> bool:
        """Return whether a space follows a separator, as it does where that is a sentence's own comma or semicolon."""
        return separator in {",", ";"} and any(cell.startswith(" ") and cell.strip() for cell in self.cells[1:])


@dataclass(frozen=True, kw_only=True)
class ParsedTable(ParsedCorpus):
    """A table that is read as a corpus, with all its cells for a reader that needs more of its columns."""

    positions: Sequence[int]  # of the source and the references
    headings: Callable[[], list[str]]  # reads one for each column, which is blank if the column has none
    cells: Callable[[Sequence[int]], Iterator[Row]]  # reads these columns of each row, in place of `examples`


@dataclass(frozen=True)
class _TableShape:
    """How many cells a table's rows have. In text, a surplus cell may be a part of a sentence."""

    separator: str  # empty for a workbook
    width: int  # up to the last column with text
    num_cells: int  # with blank ones at the end
    usual_cells: int  # fewer than the header's, if rows leave out blank ones

    def has_surplus(self, row: Row, are_columns_guessed: bool) -> bool:
        """Return whether the row has too many cells. Guessed columns are in doubt if any other column has text."""
        if not self.separator or len(row.cells) <= min(self.width, self.usual_cells):
            return False
        if row.seems_split(self.separator):
            return row.width > self.width or len(row.cells) > self.usual_cells
        return row.width > self.width and (len(row.cells) > self.num_cells or are_columns_guessed)


def sample_rows(rows: Iterator[Row]) -> Iterator[Row]:
    """Yield the first rows that have text, from which a table's layout is told."""
    return islice((row for row in islice(rows, _SEARCHED_ROWS) if row.width), SAMPLED_ROWS)


def find_header(sample: Sequence[Row], requested: LanguagePair) -> Row | None:
    """Return the first row that names languages or roles, or has the usual generic headings. Titles may be above it.

    Below rows as full as itself, `it` and `es` are more likely words, unless they are the requested languages.
    """
    most_filled = 0
    for row in sample[:_MAX_TITLE_ROWS]:
        is_fullest = row.num_filled > most_filled
        if len(_distinct_headings(row, requested)) >= 2 and (is_fullest or _names_both_sides(row, requested)):
            return row
        if (row is sample[0] and is_export_header(row.cells)) or (is_fullest and are_generic_headings(row.cells)):
            return row
        most_filled = max(most_filled, row.num_filled)
    return None


def read_table(request: ReadRequest, rows: Callable[[], Iterator[Row]], separator: str = "") -> ParsedCorpus:
    """Read the rows under the header as examples. `rows` reads the table from its start at each call.

    A row with too many or too few cells is skipped. Those of a workbook have no separator, and so are never uneven.
    """
    report, options = request.report, request.options
    header, header_end, body = _split_off_header(request, list(sample_rows(rows())))
    shape = _table_shape(request, header, body, separator)
    are_columns_guessed = not (header or options.columns)
    uneven = [row for row in body if shape.has_surplus(row, are_columns_guessed)]
    if are_columns_guessed and len(uneven) > _MAX_UNEVEN_SHARE * len(body):
        raise InputError(
            f"Line {uneven[0].line:,} of {request.name} has {len(uneven[0].cells)} cells, but the table has "
            f"{shape.width} columns. {_UNEVEN_ADVICE}"
        )
    sample = [row.cells for row in body if row not in uneven]
    columns = choose_columns(request, header.cells[: shape.width] if header else None, sample, shape.width)
    is_parallel = len(columns.positions) > 1
    if body and not is_parallel and shape.width > 1 and not options.columns and request.languages.target:
        raise InputError(f"Only one column of {request.name} has text in its first rows. Give `columns`.")
    is_export = header is not None and is_export_header(header.cells)
    min_cells = max(columns.positions[:2]) + 1 if separator else 0

    def cell(row: Row, position: int) -> str:
        text = row.cells[position] if position < len(row.cells) else ""
        return unescape_formula(text) if is_export else text

    def even_rows() -> Iterator[Row]:
        for row in rows():
            if row.line <= header_end:
                continue
            if header and row.cells == header.cells:  # as in files that were joined
                report.skip("header", row.line)
            elif shape.has_surplus(row, are_columns_guessed) or (len(row.cells) < min_cells and row.width):
                report.skip("uneven_row", row.line)
            else:
                yield row

    def examples() -> Iterator[Example]:
        for row in even_rows():
            source, target, *other_targets = [cell(row, position) for position in columns.positions] + [""]
            fields = {name: cell(row, position) for name, position in columns.fields.items()}
            yield Example(row.line, source, target, tuple(other_targets), fields)
        if lines := report.skipped_lines.get("uneven_row"):
            report.warnings.append(
                f"Rows of {request.name} with too many or too few cells were left out: "
                f"{report.skipped['uneven_row']:,}, from line {lines[0]:,} on. {_UNEVEN_ADVICE}"
            )

    return ParsedTable(
        examples(),
        is_parallel,
        columns.declared,
        fields=list(columns.fields),
        positions=columns.positions,
        headings=lambda: [*(header.cells if header else ()), *[""] * shape.width][: shape.width],
        cells=lambda positions: (Row(row.line, [cell(row, n) for n in positions]) for row in even_rows()),
    )


def _distinct_headings(row: Row, requested: LanguagePair) -> set[Heading]:
    return {heading for heading in parse_headings(row.cells, requested) if heading}


def _names_both_sides(row: Row, requested: LanguagePair) -> bool:
    """Return whether a row names both requested languages, or both a source and a target."""
    headings = _distinct_headings(row, requested)

    def names(language: str) -> bool:
        return any(fits(heading.language, language) for heading in headings)

    names_roles = {"source", "target"} <= {heading.role for heading in headings}
    return len(headings) >= 2 and (names_roles or (names(requested.source) and names(requested.target)))


def _split_off_header(request: ReadRequest, sample: list[Row]) -> tuple[Row | None, int, list[Row]]:
    """Return the header, the line at which the headings end, and the rows below."""
    report = request.report
    header = _choose_header(request, sample)
    report.header = header is not None
    if header is None:
        return None, 0, sample
    titles = [row for row in sample if row.line < header.line]
    body = [row for row in sample if row.line > header.line]
    for row in titles:
        report.skip("above_header", row.line)
    if any(row.num_filled >= header.num_filled for row in titles):
        report.warnings.append(
            f"Line {header.line:,} was taken for the header, and the rows above it were left out. "
            "If they are pairs, add the file again with `header: false`."
        )
    if not (body and _names_both_sides(body[0], request.languages)):
        return header, header.line, body
    # Headings in two rows, such as `Source` above `English`. Languages say more than roles.
    second, *body = body
    report.skip("header", second.line)
    names_languages = any(heading.language for heading in parse_headings(header.cells, request.languages))
    if not (names_languages or request.options.columns):
        header = second
    return header, second.line, body


def _choose_header(request: ReadRequest, sample: list[Row]) -> Row | None:
    """Return the row that has the columns which the user has named, or else the one that looks like a header."""
    options = request.options
    if options.header is False or not sample:
        return None
    columns = [*(options.columns or ()), *(options.fields or {}).values()]
    names = {column.strip().casefold() for column in columns if isinstance(column, str)}
    names = {name for name in names if not name.isdecimal()}
    if names:
        for row in sample[:_MAX_TITLE_ROWS]:
            if names <= {cell.strip().casefold() for cell in row.cells}:
                return row

    field_positions = numbered_field_positions(options)  # a field may well hold the names of languages
    without_fields = [_without_cells(row, field_positions) for row in sample]
    if header := find_header(without_fields, request.languages):
        return sample[without_fields.index(header)]

    wide_rows = [row for row in sample if row.num_filled > 1]
    if options.header or names or _has_word_above_numbers(wide_rows):
        return (wide_rows or sample)[0]
    if wide_rows:
        return None
    first = sample[0]  # of a single column
    if parse_headings(first.cells, request.languages)[0] or first.cells[0].lower() in {"text", "sentence"}:
        return first
    return None


def _without_cells(row: Row, positions: set[int]) -> Row:
    return Row(row.line, [cell for position, cell in enumerate(row.cells) if position not in positions])


def _has_word_above_numbers(rows: Sequence[Row]) -> bool:
    """Return whether, beside two other columns, the first row has a word where all the others have a number."""
    if len(rows) < 3 or rows[0].num_filled < 3:
        return False
    first, *rest = rows
    for position, heading in enumerate(first.cells):
        is_word = heading.strip() and not any(map(str.isdigit, heading))
        if is_word and all(position < len(row.cells) and _is_number(row.cells[position]) for row in rest):
            return True
    return False


def _is_number(cell: str) -> bool:
    return cell.strip().lstrip("-").replace(".", "").replace(",", "").isdecimal()


def _table_shape(request: ReadRequest, header: Row | None, body: Sequence[Row], separator: str) -> _TableShape:
    intact_rows = [row for row in body if not row.seems_split(separator)] or ([header] if header else body)
    usual_cells = _commonest(len(row.cells) for row in intact_rows if row.width > 1)
    num_cells = len(header.cells) if header else usual_cells
    if header and header.width > 1 and usual_cells == 1:  # no row has a second text yet
        usual_cells = num_cells
    widths = [row.width for row in intact_rows if len(row.cells) <= num_cells or not separator]
    if header:
        widths.append(header.width)
    # A column that is asked for by its number may be blank in most rows.
    numbers = [int(column) for column in request.options.columns or () if str(column).strip().isdecimal()]
    numbers += [position + 1 for position in numbered_field_positions(request.options)]
    most_cells = max((len(row.cells) for row in body), default=0)
    widths += [number for number in numbers if number <= most_cells]
    width = max([1, *widths])
    num_cells = max(num_cells, width)
    return _TableShape(separator, width, num_cells, min(usual_cells, num_cells))


def _commonest(counts: Iterable[int]) -> int:
    """Return the commonest count, the least of several, or 1 if there is none."""
    frequencies = Counter(counts)
    return min(frequencies, key=lambda count: (-frequencies[count], count), default=1)
