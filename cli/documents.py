"""`tolmach document`."""

from pathlib import Path
from typing import Annotated

import typer

from tolmach.cli.output import tell
from tolmach.client import Client


def document(
    file: Annotated[Path, typer.Argument(help="A text, HTML, XLIFF or PO file.")],
    output: Annotated[Path, typer.Argument(help="Where its translation goes.")],
    model: Annotated[str | None, typer.Option(help="NAME, NAME:VERSION or NAME@CHECKPOINT.")] = None,
    source: Annotated[str | None, typer.Option(help="Its language. Without this, it is detected.")] = None,
    target: Annotated[str | None, typer.Option(help="The language to translate into, in place of --model.")] = None,
    glossary: Annotated[str | None, typer.Option(help="The name or the id of a glossary to obey.")] = None,
) -> None:
    """Translate a file, and keep its format."""
    done = Client().translate_document(file, output, model=model, source=source, target=target, glossary=glossary)
    for warning in done["warnings"]:
        tell(warning)
