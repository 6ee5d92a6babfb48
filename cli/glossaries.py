"""`tolmach glossaries`."""

import csv
from pathlib import Path
from typing import Annotated

import typer

from tolmach.cli.output import AsJson, show, table
from tolmach.client import Client
from tolmach.ml.data.corpora.options import CorpusFormat

app = typer.Typer(help="Add, show and delete glossaries. Alone, lists them.")


@app.callback(invoke_without_command=True)
def list_glossaries(
    context: typer.Context,
    usable: Annotated[
        bool, typer.Option("--usable", help="List those that this key can translate with, the team's included.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    if context.invoked_subcommand is None:
        found = Client().glossaries(usable=usable)
        rows = [
            (g["id"], g["name"], g["source_language"], g["target_language"], g["size"], g["key_name"] or "the team")
            for g in found
        ]
        show(found, as_json, table(("ID", "NAME", "SOURCE", "TARGET", "TERMS", "FOR"), rows))


@app.command()
def add(
    name: str,
    file: Annotated[Path, typer.Argument(help="CSV, TSV, XLSX, or any other file of a corpus with both languages.")],
    source: Annotated[str, typer.Option(help="The language of the terms.")],
    target: Annotated[str, typer.Option(help="The language of their translations.")],
    format: Annotated[CorpusFormat | None, typer.Option(help="Otherwise told from the content and the name.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Such as windows-1252.")] = None,
    separator: Annotated[str | None, typer.Option(help="Of TSV or CSV, such as ';' or tab.")] = None,
    header: Annotated[bool | None, typer.Option("--header/--no-header", help="Whether a row names columns.")] = None,
    columns: Annotated[str | None, typer.Option(help="The terms and their translations: such as 2,3 or en,de.")] = None,
    sheet: Annotated[str | None, typer.Option(help="Of a workbook.")] = None,
    as_json: AsJson = False,
) -> None:
    """Store a glossary. From now on, its name stands for this one in this language pair."""
    options = {"format": format, "encoding": encoding, "separator": separator, "header": header, "sheet": sheet}
    listed = {"columns": next(csv.reader([columns])) if columns else None}
    made = Client().add_glossary(name, file, source_language=source, target_language=target, options=options | listed)
    show(made, as_json, "\n".join([f"The glossary {made['id']} has {made['size']:,} terms.", *made["warnings"]]))


@app.command("show")
def show_entries(name: str, as_json: AsJson = False) -> None:
    """Print its terms, with a tab before each translation."""
    entries = Client().glossary_entries(name)
    show(entries, as_json, "\n".join(map("\t".join, entries.items())))


@app.command()
def delete(name: str) -> None:
    """Delete a glossary, by its id, or by its name if only one language pair has that."""
    Client().delete_glossary(name)
