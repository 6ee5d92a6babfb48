"""Whether the quote marks of tab-separated text are a spreadsheet's, which enclose cells, or are text."""

import re
from collections.abc import Iterator

from tolmach.ml.data.files.lines import DecodedFile

_CELL = re.compile(r'"(?:[^"]|"")*+"|[^"\t]*+')
_ROW = re.compile(rf"(?:{_CELL.pattern})(?:\t(?:{_CELL.pattern}))*+")


def quoted(cell: str) -> str:
    """Return a cell of one line as a spreadsheet writes it."""
    return '"' + cell.replace('"', '""') + '"' if '"' in cell else cell


def is_quoted(text: DecodedFile) -> bool:
    """Return whether a spreadsheet has written the file.

    Then every quote mark belongs to an enclosed cell, and there is a reason for enclosing: a cell has a quote mark or a
    line break, or just the cells with commas are enclosed, as Excel does it, or all are.
    """
    has_enclosed = needs_quotes = False
    encloses_commas = encloses_all = True
    for row in _rows(text):
        if '"' not in row:
            encloses_commas = encloses_commas and "," not in row
            encloses_all = encloses_all and not row.strip()
            continue
        if not _ROW.fullmatch(row):
            return False
        cells = list(filter(None, _CELL.findall(row)))
        for cell in cells:
            is_enclosed, content = cell.startswith('"'), cell[1:-1]
            # With a tab in it, this is rather a quotation that runs from one row's sentence into the next row's.
            has_line_break = "\n" in content and "\t" not in content and len(cells) > 1
            has_enclosed = has_enclosed or is_enclosed
            needs_quotes = needs_quotes or (is_enclosed and ('"' in content or has_line_break))
            encloses_commas = encloses_commas and is_enclosed == ("," in cell) and "\t" not in cell
            encloses_all = encloses_all and "\t" not in cell and (is_enclosed or not any(map(str.isalpha, cell)))
    return has_enclosed and (needs_quotes or encloses_commas or encloses_all)


def _rows(text: DecodedFile) -> Iterator[str]:
    """Yield the lines, joined for as long as a quote mark is open."""
    lines: list[str] = []
    size, is_open = 0, False
    for line in text.lines():
        lines.append(line)
        size += len(line) + 1
        is_open ^= line.count('"') % 2 == 1
        if not is_open or size > text.limits.line_characters:
            yield "\n".join(lines)
            lines, size, is_open = [], 0, False
    if lines:
        yield "\n".join(lines)
