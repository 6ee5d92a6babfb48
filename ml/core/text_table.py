"""Tables for a terminal."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return the rows in aligned columns. No cell is cut, so that ids can be copied and lines can be searched."""
    lines = [list(header)]
    for row in rows:
        lines.append(["-" if cell is None else str(cell) for cell in row])
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(_format_line(cells, widths) for cells in lines)


def _format_line(cells: Sequence[str], widths: Sequence[int]) -> str:
    padded = [cell + " " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True)]
    return "  ".join(padded).rstrip()
