"""Results go to standard output; everything else goes to standard error."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated

import typer
from rich.cells import cell_len

AsJson = Annotated[bool, typer.Option("--json", help="Print the service's JSON, for scripts.")]


def tell(message: str = "") -> None:
    print(message, file=sys.stderr, flush=True)


def show(document: object, as_json: bool, text: str) -> None:
    print(json.dumps(document, ensure_ascii=False, indent=2) if as_json else text, flush=True)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns that are never cut, so that ids can be copied and lines can be searched."""
    cells = [list(header), *(["-" if cell is None else str(cell) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    padded = ([cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)] for row in cells)
    return "\n".join("  ".join(row).rstrip() for row in padded)
