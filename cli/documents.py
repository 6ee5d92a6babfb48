"""`tolmach document`."""

from pathlib import Path
from typing import Annotated

import typer

from tolmach.cli.output import AsJson, show, tell
from tolmach.client import Client

_SPLIT_HELP = "Where to cut the text: auto, which joins wrapped lines, or lines_and_sentences, sentences or none."


def document(
    file: Annotated[Path, typer.Argument(help="A text, Markdown, HTML, XLIFF or PO file.")],
    output: Annotated[Path, typer.Argument(help="Where its translation goes.")],
    model: Annotated[str | None, typer.Option(help="NAME, NAME:VERSION or NAME@CHECKPOINT.")] = None,
    source: Annotated[str | None, typer.Option(help="Its language. Without this, it is detected.")] = None,
    target: Annotated[str | None, typer.Option(help="The language to translate into, in place of --model.")] = None,
    glossary: Annotated[str | None, typer.Option(help="The name or the id of a glossary to obey.")] = None,
    split: Annotated[str | None, typer.Option(help=_SPLIT_HELP)] = None,
    as_json: AsJson = False,
) -> None:
    """Translate a file, and keep its format."""
    client = Client()
    task = client.translate_document(
        file, output, model=model, source=source, target=target, glossary=glossary, split=split
    )
    if as_json:
        show(task | {"warning_details": client.document_warnings(task["id"])}, as_json, "")
        return
    for warning in task["warnings"]:
        tell(warning)
    if total := sum(task["warning_counts"].values()):
        by_code = ", ".join(f"{count:,} {code}" for code, count in task["warning_counts"].items())
        listed = f" The first {len(task['warnings'])} are above, and --json lists all." * (
            total > len(task["warnings"])
        )
        tell(f"{total:,} to check: {by_code}.{listed}")
