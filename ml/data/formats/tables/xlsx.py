"""Excel workbooks."""

import datetime
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar

from tolmach.ml.core.errors import InputError
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.formats import language_names
from tolmach.ml.data.formats.base import ParsedCorpus, ReadRequest
from tolmach.ml.data.formats.tables.rows import Row, find_header, first_rows, read_table

_MAX_ROWS = 1_048_576  # of a sheet
_ESCAPED = re.compile(r"_x(00[01][0-9A-Fa-f])_")  # control characters, which XML cannot hold

warnings.filterwarnings("ignore", module="openpyxl")  # of styles and extensions, which hold no text


def read(request: ReadRequest) -> ParsedCorpus:
    with _workbook(request) as book:
        sheet = request.report.sheet = _sheet(book, request)
    reading = read_table(request, lambda: _rows(request, sheet))
    return replace(reading, examples=_with_values_reported(reading.examples, request))


class _Shown(str):
    """A value that the workbook does not hold as text."""


class _NoText(str):
    """A cell that counts as blank, although somebody has filled it."""

    cause: ClassVar[str]


class _Error(_NoText):
    """It shows an error such as #N/A, as where a lookup has found no translation."""

    cause = "error_value"


class _NoResult(_NoText):
    """It has a formula, but the workbook was saved without the result."""

    cause = "formula_without_result"


def _with_values_reported(examples: Iterator[Example], request: ReadRequest) -> Iterator[Example]:
    count = first = 0
    for example in examples:
        if causes := [side.cause for side in (example.source, example.target) if isinstance(side, _NoText)]:
            request.report.skip(causes[0], example.line)
            continue
        if any(isinstance(text, _Shown) for text in (example.source, example.target, *example.fields.values())):
            count, first = count + 1, first or example.line
        yield example
    if count:
        request.report.warnings.append(
            f"Rows with a number or a date in place of text: {count:,}, from row {first:,} on. They may be spelled "
            "otherwise than the spreadsheet shows them. Format such cells as text."
        )


@contextmanager
def _workbook(request: ReadRequest, with_formulas: bool = False) -> Iterator[Any]:
    """Open the workbook. Its cells have either their formulas or the results that were saved with them."""
    from openpyxl import load_workbook  # it is slow to import, and most commands never need it

    if not request.sources[0].is_zip():
        raise InputError(f"{request.name} is not an XLSX workbook by itself. Unpack it, or save it as one.")
    with request.sources[0].path.open("rb") as file:
        try:
            yield load_workbook(file, read_only=True, data_only=not with_formulas, keep_links=False)
        except InputError:
            raise
        except Exception as error:  # openpyxl passes on whatever its parsers raise
            cause = f"{type(error.__cause__ or error).__name__}: {error.__cause__ or error}"
            raise InputError(f"{request.name} is a damaged workbook ({cause:.200}). Save it again.") from None


def _sheet(book: Any, request: ReadRequest) -> str:
    names, wanted = [str(sheet.title) for sheet in book.worksheets], request.options.sheet
    if wanted:
        if wanted not in names:
            raise InputError(
                f"{request.name} has no sheet {wanted!r}. It has {language_names.listed(map(repr, names))}."
            )
        return wanted
    samples = {name: _sample(book[name], request) for name in names if book[name].sheet_state == "visible"}
    filled = [name for name, rows in samples.items() if rows]
    tables = [name for name in filled if any(row.filled > 1 for row in samples[name])]
    headed = [name for name in tables if find_header(samples[name], request.given)]
    if not (choices := headed or tables or filled):
        raise InputError(f"{request.name} has no visible sheet with text. Check the file.")
    if len(choices) > 1:
        raise InputError(
            f"{request.name} has the sheets {language_names.listed(map(repr, choices))}. Name one as the `sheet`."
        )
    if others := [repr(name) for name in filled if name != choices[0]]:
        request.report.warnings.append(
            f"Only the sheet {choices[0]!r} was read, and not {language_names.listed(others)}."
        )
    return choices[0]


def _sample(sheet: Any, request: ReadRequest) -> list[Row]:
    return first_rows(Row(number, list(map(_text, cells))) for number, cells in _numbered_cells(sheet, request))


def _rows(request: ReadRequest, sheet: str) -> Iterator[Row]:
    """Yield a sheet's rows up to the last that is filled: formatting often runs on for a million rows."""

    def with_results() -> Iterator[tuple[int, Sequence[Any]]]:
        with _workbook(request) as book:
            yield from _numbered_cells(book[sheet], request)

    last, saved_rows = 0, with_results()  # which is not read before the first formula
    with _workbook(request, with_formulas=True) as book:
        for number, cells in _numbered_cells(book[sheet], request):
            saved = cells
            if any(cell.data_type == "f" for cell in cells):
                saved = next(row for saved_number, row in saved_rows if saved_number == number)
            row = Row(number, list(map(_result_or_text, cells, saved)))
            if row.width or any(isinstance(text, _NoText) for text in row.cells):
                yield from (Row(empty, []) for empty in range(last + 1, number))
                yield row
                last = number


def _numbered_cells(sheet: Any, request: ReadRequest) -> Iterator[tuple[int, Sequence[Any]]]:
    """Yield the number and the cells of each row."""
    sheet.reset_dimensions()  # some programs declare too few, and the rest would be lost
    num_cells, max_cells = 0, request.sources[0].limits.cells
    for number, cells in enumerate(sheet.iter_rows(), 1):
        if number > _MAX_ROWS:
            raise ValueError(f"a sheet has more than {_MAX_ROWS:,} rows")
        if (num_cells := num_cells + len(cells)) > max_cells:
            raise InputError(f"A sheet of {request.name} has more than {max_cells:,} cells. Remove the unused ones.")
        yield number, cells


def _result_or_text(cell: Any, saved: Any) -> str:
    """Return the text of a cell. For a formula that they cannot calculate, programs save nothing, or the number 0."""
    has_no_result = cell.data_type == "f" and saved.data_type == "n" and not saved.value
    return _NoResult() if has_no_result else _text(saved)


def _text(cell: Any) -> str:
    value = cell.value
    if cell.data_type == "e":
        return _Error()
    if value is None:
        return ""
    if isinstance(value, str):
        return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), value).replace("\r\n", "\n")
    if isinstance(value, bool):
        return _Shown(str(value).upper())
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return _Shown(value.date())
    if not isinstance(value, int | float):
        return _Shown(value)
    if not (shape := re.fullmatch(r"(0+)(?:\.(0+))?(%?)", cell.number_format or "")):
        return _Shown(f"{value:.15g}")  # Excel keeps no more digits
    whole, decimals, percent = shape.groups("")
    digits = len(whole) + len(decimals) + bool(decimals)
    return _Shown(f"{value * (100 if percent else 1):0{digits}.{len(decimals)}f}{percent}")
