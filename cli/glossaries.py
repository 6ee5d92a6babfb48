"""`tolmach glossaries`."""

from pathlib import Path
from typing import Annotated

import typer

from tolmach.cli.corpora import (
    EncodingOption,
    FormatOption,
    HeaderOption,
    SeparatorOption,
    SheetOption,
    split_at_commas,
)
from tolmach.cli.output import AsJson, show
from tolmach.client import Client
from tolmach.ml.core.text_table import format_table

app = typer.Typer(help="List glossaries, or add, show or delete one.")


@app.callback(invoke_without_command=True)
def list_glossaries(
    context: typer.Context,
    usable: Annotated[
        bool, typer.Option("--usable", help="List those that this key can translate with, the team's included.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the glossaries."""
    if context.invoked_subcommand is None:
        glossaries = Client().glossaries(usable=usable)
        rows = [
            (
                glossary["id"],
                glossary["name"],
                glossary["source_language"],
                glossary["target_language"],
                glossary["size"],
                glossary["key_name"] or "the team",
            )
            for glossary in glossaries
        ]
        show(glossaries, as_json, format_table(("ID", "NAME", "SOURCE", "TARGET", "TERMS", "FOR"), rows))


@app.command()
def add(
    name: str,
    file: Annotated[Path, typer.Argument(help="A CSV, TSV or XLSX file, or any other that holds both languages.")],
    source: Annotated[str, typer.Option(help="The language of the terms.")],
    target: Annotated[str, typer.Option(help="The language of their translations.")],
    format: FormatOption = None,
    encoding: EncodingOption = None,
    separator: SeparatorOption = None,
    header: HeaderOption = None,
    columns: Annotated[
        str | None, typer.Option(help="The columns of the terms and of their translations, such as 2,3 or en,de.")
    ] = None,
    sheet: SheetOption = None,
    as_json: AsJson = False,
) -> None:
    """Store a glossary. From now on, its name stands for this one in this language pair."""
    options = {
        "format": format,
        "encoding": encoding,
        "separator": separator,
        "header": header,
        "columns": split_at_commas(columns),
        "sheet": sheet,
    }
    glossary = Client().add_glossary(name, file, source_language=source, target_language=target, options=options)
    show(
        glossary,
        as_json,
        "\n".join([f"The glossary {glossary['id']} has {glossary['size']:,} terms.", *glossary["warnings"]]),
    )


@app.command("show")
def show_entries(name: str, as_json: AsJson = False) -> None:
    """Print a glossary's terms, with a tab before each translation."""
    entries = Client().glossary_entries(name)
    show(entries, as_json, "\n".join(map("\t".join, entries.items())))


@app.command()
def delete(name: str) -> None:
    """Delete a glossary by its id, or by its name if only one language pair has that name."""
    Client().delete_glossary(name)
