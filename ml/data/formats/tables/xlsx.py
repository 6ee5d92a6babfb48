"""Reading one sheet of an Excel workbook as a table."""

import datetime
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar

from tolmach.ml.core.errors import InputError, join_choices
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.corpora.report import ImportReport
from tolmach.ml.data.formats.base import ParsedCorpus, ReadRequest
from tolmach.ml.data.formats.tables.rows import Row, find_header, read_table, sample_rows

_MAX_ROWS = 1_048_576  # of a sheet
_ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-Fa-f])_")  # a control character, which XML cannot hold
_FIXED_NUMBER_FORMAT = re.compile(r"(0+)(?:\.(0+))?(%?)")  # such as `00000` or `0.00%`

warnings.filterwarnings("ignore", module="openpyxl")  # of styles and extensions, which hold no text


class _FormattedValue(str):
    """The text of a number, a date or a boolean, which the spreadsheet may show in another way."""


class _UnusableCell(str):
    """A cell that counts as blank, although somebody has filled it."""

    cause: ClassVar[str]  # under which the report counts its row


class _ErrorCell(_UnusableCell):
    """A cell that shows an error such as #N/A, as where a lookup has found no translation."""

    cause = "error_value"


class _UncalculatedCell(_UnusableCell):
    """A cell with a formula, in a workbook that was saved without the results."""

    cause = "formula_without_result"


def read_xlsx(request: ReadRequest) -> ParsedCorpus:
    """Read the sheet that the user has named, or else the one that holds a table."""
    with _open_workbook(request) as book:
        sheet_name = request.report.sheet = _choose_sheet(book, request)
    parsed = read_table(request, lambda: _rows(request, sheet_name))
    return replace(parsed, examples=_without_unusable_cells(parsed.examples, request.report))


def _without_unusable_cells(examples: Iterator[Example], report: ImportReport) -> Iterator[Example]:
    """Yield the examples whose sides can be used, and warn at the end of those that had numbers or dates."""
    num_formatted = first_formatted = 0
    for example in examples:
        if causes := [side.cause for side in (example.source, example.target) if isinstance(side, _UnusableCell)]:
            report.skip(causes[0], example.line)
            continue
        texts = (example.source, example.target, *example.fields.values())
        if any(isinstance(text, _FormattedValue) for text in texts):
            num_formatted += 1
            first_formatted = first_formatted or example.line
        yield example
    if num_formatted:
        report.warnings.append(
            f"Rows with a number or a date in place of text: {num_formatted:,}, from row {first_formatted:,} on. "
            "They may be spelled otherwise than the spreadsheet shows them. Format such cells as text."
        )


@contextmanager
def _open_workbook(request: ReadRequest, with_formulas: bool = False) -> Iterator[Any]:
    """Open the workbook. Its cells have either their formulas or the results that were saved with them.

    openpyxl reads the zip archive itself, which `CorpusReader` has put through the checks of `open_zip` before.
    """
    from openpyxl import load_workbook  # it is slow to import, and most commands never need it

    file = request.files[0]
    if not file.is_zip():
        raise InputError(f"{request.name} is not an XLSX workbook by itself. Unpack it, or save it as one.")
    with file.path.open("rb") as stream:
        try:
            yield load_workbook(stream, read_only=True, data_only=not with_formulas, keep_links=False)
        except InputError:
            raise
        except Exception as error:  # openpyxl passes on whatever its parsers raise
            cause = error.__cause__ or error
            reason = f"{type(cause).__name__}: {cause}"
            raise InputError(f"{request.name} is a damaged workbook ({reason:.200}). Save it again.") from None


def _choose_sheet(book: Any, request: ReadRequest) -> str:
    """Return the name of the sheet to read. One with a header goes before a bare table, and that before any text."""
    names = [str(sheet.title) for sheet in book.worksheets]
    if requested := request.options.sheet:
        if requested not in names:
            raise InputError(f"{request.name} has no sheet {requested!r}. It has {join_choices(map(repr, names))}.")
        return requested
    samples = {name: _sample(book[name], request) for name in names if book[name].sheet_state == "visible"}
    with_text = [name for name, rows in samples.items() if rows]
    with_table = [name for name in with_text if any(row.num_filled > 1 for row in samples[name])]
    with_header = [name for name in with_table if find_header(samples[name], request.languages)]
    choices = with_header or with_table or with_text
    if not choices:
        raise InputError(f"{request.name} has no visible sheet with text. Check the file.")
    if len(choices) > 1:
        raise InputError(f"{request.name} has the sheets {join_choices(map(repr, choices))}. Name one as the `sheet`.")
    if unread := [repr(name) for name in with_text if name != choices[0]]:
        request.report.warnings.append(f"Only the sheet {choices[0]!r} was read, and not {join_choices(unread)}.")
    return choices[0]


def _sample(sheet: Any, request: ReadRequest) -> list[Row]:
    rows = (Row(number, list(map(_cell_text, cells))) for number, cells in _numbered_cells(sheet, request))
    return list(sample_rows(rows))


def _rows(request: ReadRequest, sheet_name: str) -> Iterator[Row]:
    """Yield a sheet's rows up to the last that is filled: formatting often runs on for a million rows."""

    def read_results() -> Iterator[tuple[int, Sequence[Any]]]:
        with _open_workbook(request) as book:
            yield from _numbered_cells(book[sheet_name], request)

    result_rows = read_results()  # which opens the workbook a second time only at the first formula
    last_filled = 0
    with _open_workbook(request, with_formulas=True) as book:
        for number, cells in _numbered_cells(book[sheet_name], request):
            results = cells
            if any(cell.data_type == "f" for cell in cells):
                results = next(row for result_number, row in result_rows if result_number == number)
            row = Row(number, list(map(_result_text, cells, results)))
            if row.width or any(isinstance(text, _UnusableCell) for text in row.cells):
                yield from (Row(blank, []) for blank in range(last_filled + 1, number))
                yield row
                last_filled = number


def _numbered_cells(sheet: Any, request: ReadRequest) -> Iterator[tuple[int, Sequence[Any]]]:
    """Yield the number and the cells of each row."""
    sheet.reset_dimensions()  # some programs declare too few, and the rest would be lost
    max_cells = request.files[0].limits.cells
    num_cells = 0
    for number, cells in enumerate(sheet.iter_rows(), 1):
        if number > _MAX_ROWS:
            raise ValueError(f"a sheet has more than {_MAX_ROWS:,} rows")
        num_cells += len(cells)
        if num_cells > max_cells:
            raise InputError(f"A sheet of {request.name} has more than {max_cells:,} cells. Remove the unused ones.")
        yield number, cells


def _result_text(cell: Any, result: Any) -> str:
    """Return the text of a cell. For a formula that they cannot calculate, programs save nothing, or the number 0."""
    has_no_result = cell.data_type == "f" and result.data_type == "n" and not result.value
    return _UncalculatedCell() if has_no_result else _cell_text(result)


def _cell_text(cell: Any) -> str:
    value = cell.value
    if cell.data_type == "e":
        return _ErrorCell()
    if value is None:
        return ""
    if isinstance(value, str):
        return _ESCAPED_CONTROL.sub(lambda match: chr(int(match[1], 16)), value).replace("\r\n", "\n")
    if isinstance(value, bool):
        return _FormattedValue(str(value).upper())
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return _FormattedValue(value.date())
    if isinstance(value, int | float):
        return _FormattedValue(_format_number(value, cell.number_format or ""))
    return _FormattedValue(value)


def _format_number(value: float, number_format: str) -> str:
    """Return a number with the leading zeros, the decimals and the percent sign that its cell's format asks for."""
    fixed = _FIXED_NUMBER_FORMAT.fullmatch(number_format)
    if fixed is None:
        return f"{value:.15g}"  # Excel keeps no more digits
    whole, decimals, percent = fixed.groups("")
    width = len(f"{whole}.{decimals}") if decimals else len(whole)
    if percent:
        value *= 100
    return f"{value:0{width}.{len(decimals)}f}{percent}"
