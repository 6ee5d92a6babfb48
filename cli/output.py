"""How commands print. Results go to standard output, and everything else goes to standard error."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated

import typer
from rich.cells import cell_len

AsJson = Annotated[bool, typer.Option("--json", help="Print the service's JSON, for scripts.")]


def tell(message: str = "") -> None:
    """Print a message for the user on standard error."""
    print(message, file=sys.stderr, flush=True)


def show(document: object, as_json: bool, text: str) -> None:
    """Print a command's result on standard output: `document` as JSON if that was asked for, or else `text`."""
    print(json.dumps(document, ensure_ascii=False, indent=2) if as_json else text, flush=True)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return the rows in aligned columns. No cell is cut, so that ids can be copied and lines can be searched."""
    cells = [list(header)]
    cells += [["-" if value is None else str(value) for value in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        padded = [cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join(padded).rstrip())
    return "\n".join(lines)
