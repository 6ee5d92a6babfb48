"""How spreadsheets quote cells, and how a sentence is kept from being run as a formula.

In tab-separated text, quote marks may be a spreadsheet's, which enclose cells, or may be part of the sentences.
"""

import re
from collections.abc import Iterator

from tolmach.ml.data.files.lines import TextReader

_CELL = re.compile(r'"(?:[^"]|"")*+"|[^"\t]*+')
_ROW = re.compile(rf"(?:{_CELL.pattern})(?:\t(?:{_CELL.pattern}))*+")
# A spreadsheet takes quote marks off a cell before it looks for a formula.
_FORMULA = re.compile(r"""'*[\s"]*[=+\-@]""")


def escape_formula(cell: str) -> str:
    """Return the cell with an apostrophe before it if a spreadsheet would take it for a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unescape_formula(cell: str) -> str:
    """Return the cell as it was before `escape_formula`."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def quote_cell(cell: str) -> str:
    """Return a cell of one line as a spreadsheet writes it."""
    return '"' + cell.replace('"', '""') + '"' if '"' in cell else cell


def is_quoted(file: TextReader) -> bool:
    """Return whether the quote marks of a tab-separated file enclose cells, as in CSV, and are not part of the text.

    They do if every quote mark belongs to an enclosed cell, and there is a reason for enclosing: a cell has a quote
    mark or a line break, or just the cells with commas are enclosed, as Excel does it, or all are.
    """
    has_enclosed = needs_quotes = False
    encloses_commas = encloses_all = True
    for row in _logical_rows(file):
        if '"' not in row:
            encloses_commas = encloses_commas and "," not in row
            encloses_all = encloses_all and not row.strip()
            continue
        if not _ROW.fullmatch(row):
            return False
        cells = list(filter(None, _CELL.findall(row)))
        for cell in cells:
            is_enclosed = cell.startswith('"')
            content = cell[1:-1]
            # With a tab in it, this is rather a quotation that runs from one row's sentence into the next row's.
            has_line_break = "\n" in content and "\t" not in content and len(cells) > 1
            has_enclosed = has_enclosed or is_enclosed
            needs_quotes = needs_quotes or (is_enclosed and ('"' in content or has_line_break))
            encloses_commas = encloses_commas and is_enclosed == ("," in cell) and "\t" not in cell
            encloses_all = encloses_all and "\t" not in cell and (is_enclosed or not any(map(str.isalpha, cell)))
    return has_enclosed and (needs_quotes or encloses_commas or encloses_all)


def _logical_rows(file: TextReader) -> Iterator[str]:
    """Yield the lines, joined for as long as a quote mark is open."""
    lines: list[str] = []
    num_characters = num_quotes = 0
    for line in file.lines():
        lines.append(line)
        num_characters += len(line) + 1
        num_quotes += line.count('"')
        if num_quotes % 2 == 0 or num_characters > file.limits.line_characters:
            yield "\n".join(lines)
            lines = []
            num_characters = num_quotes = 0
    if lines:
        yield "\n".join(lines)
