"""`tolmach glossaries`."""

from pathlib import Path
from typing import Annotated

import typer

from tolmach.cli.output import AsJson, show, table
from tolmach.client import Client
from tolmach.ml.corpora.decoding import decode

app = typer.Typer(help="Add, show and delete glossaries. Alone, lists them.")


@app.callback(invoke_without_command=True)
def list_glossaries(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        found = Client().glossaries()
        rows = [(g["id"], g["name"], g["source_language"], g["target_language"], g["size"]) for g in found]
        show(found, as_json, table(("ID", "NAME", "SOURCE", "TARGET", "TERMS"), rows))


@app.command()
def add(
    name: str,
    file: Annotated[Path, typer.Argument(help="TSV or CSV, with a term and its translation on each line.")],
    source: Annotated[str, typer.Option(help="The language of the terms.")],
    target: Annotated[str, typer.Option(help="The language of their translations.")],
    as_json: AsJson = False,
) -> None:
    """Store a glossary. From now on, its name stands for this one."""
    text, _ = decode(file.read_bytes(), file.name, languages=[source, target])
    made = Client().add_glossary(name, text, source_language=source, target_language=target)
    show(made, as_json, f"The glossary {made['id']} has {made['size']:,} terms.")


@app.command("show")
def show_entries(name: str, as_json: AsJson = False) -> None:
    """Print its terms, with a tab before each translation."""
    entries = Client().glossary_entries(name)
    show(entries, as_json, "\n".join(map("\t".join, entries.items())))


@app.command()
def delete(name: str) -> None:
    """Delete a glossary, by its id or as the newest of its name."""
    Client().delete_glossary(name)
