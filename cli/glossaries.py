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
from tolmach.client import Client, JsonObject
from tolmach.ml.core.text_table import format_table

app = typer.Typer(help="List glossaries, or add, show, edit or delete one.")

Source = Annotated[str | None, typer.Option(help="The language of the terms, if there are several directions.")]
Target = Annotated[str | None, typer.Option(help="The language of their translations, likewise.")]
ForTerm = Annotated[str, typer.Option("--for", help="Only in sentences that have this term of the source language.")]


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
                _languages_of(glossary, "source_language"),
                _languages_of(glossary, "target_language"),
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
    source: Annotated[str | None, typer.Option(help="The language of the terms.")] = None,
    target: Annotated[str | None, typer.Option(help="The language of their translations.")] = None,
    languages: Annotated[
        str | None, typer.Option(help="Instead, the languages of a glossary for every direction, such as en,de,fr.")
    ] = None,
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
    """Store a glossary. From now on, its name stands for this one in its languages.

    Without any language, it is for every direction among all those that the file names.
    """
    options = {
        "format": format,
        "encoding": encoding,
        "separator": separator,
        "header": header,
        "columns": split_at_commas(columns),
        "sheet": sheet,
    }
    glossary = Client().add_glossary(
        name,
        file,
        source_language=source,
        target_language=target,
        languages=split_at_commas(languages),
        options=options,
    )
    show(glossary, as_json, "\n".join([_summary(glossary), *glossary["warnings"]]))


@app.command("show")
def show_entries(
    name: str,
    source: Source = None,
    target: Target = None,
    forbidden: Annotated[bool, typer.Option("--forbidden", help="Print the forbidden translations instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print a glossary's terms, with a tab before each translation. A multilingual one is printed as a whole table."""
    client = Client()
    if forbidden:
        pairs = client.forbidden_terms(name, source_language=source, target_language=target)
        show(pairs, as_json, "\n".join(map("\t".join, pairs)))
    elif not (source or target) and (glossary := client.glossary(name))["multilingual"]:
        rows = client.glossary_rows(glossary["id"])
        show(rows, as_json, _as_table(glossary["languages"], rows))
    else:
        entries = client.glossary_entries(name, source_language=source, target_language=target)
        show(entries, as_json, "\n".join(map("\t".join, entries.items())))


@app.command("set")
def set_term(
    name: str, term: str, translation: str, source: Source = None, target: Target = None, as_json: AsJson = False
) -> None:
    """Add a term, or change its translation."""
    glossary = Client().edit_glossary(name, {term: translation}, source_language=source, target_language=target)
    show(glossary, as_json, _summary(glossary))


@app.command()
def remove(name: str, terms: list[str], source: Source = None, target: Target = None, as_json: AsJson = False) -> None:
    """Remove terms. With --source alone, a multilingual glossary loses them in all its languages."""
    glossary = Client().edit_glossary(name, remove=terms, source_language=source, target_language=target)
    show(glossary, as_json, _summary(glossary))


@app.command()
def forbid(
    name: str,
    translation: str,
    term: ForTerm = "",
    source: Source = None,
    target: Target = None,
    as_json: AsJson = False,
) -> None:
    """Keep a word or a phrase out of all translations, or out of those of one term."""
    pairs = [(term, translation)]
    glossary = Client().edit_glossary(name, forbid=pairs, source_language=source, target_language=target)
    show(glossary, as_json, _summary(glossary))


@app.command()
def allow(
    name: str,
    translation: str,
    term: ForTerm = "",
    source: Source = None,
    target: Target = None,
    as_json: AsJson = False,
) -> None:
    """Take back what `forbid` has done."""
    pairs = [(term, translation)]
    glossary = Client().edit_glossary(name, allow=pairs, source_language=source, target_language=target)
    show(glossary, as_json, _summary(glossary))


@app.command()
def rename(name: str, new_name: str, as_json: AsJson = False) -> None:
    """Give a glossary another name. It keeps its id."""
    glossary = Client().edit_glossary(name, name=new_name)
    show(glossary, as_json, f"The glossary {glossary['id']} is now named {glossary['name']}.")


@app.command()
def delete(name: str) -> None:
    """Delete a glossary by its id, or by its name if only one language pair has that name."""
    Client().delete_glossary(name)


def _summary(glossary: JsonObject) -> str:
    languages = f" in {', '.join(glossary['languages'])}" if glossary["multilingual"] else ""
    return f"The glossary {glossary['id']} has {glossary['size']:,} terms{languages}."


def _languages_of(glossary: JsonObject, side: str) -> str:
    """Return the languages that a glossary's directions have on one side."""
    used = {direction[side] for direction in glossary["directions"]}
    return ",".join(language for language in glossary["languages"] if language in used)


def _as_table(languages: list[str], rows: list[JsonObject]) -> str:
    """Return a multilingual glossary's rows as TSV under a header, which is how `add` reads them."""
    forbidding = [column for column in range(len(languages)) if any(row["forbidden"][column] for row in rows)]
    lines = [[*languages, *(f"forbidden {languages[column]}" for column in forbidding)]]
    lines += [[*row["terms"], *("|".join(row["forbidden"][column]) for column in forbidding)] for row in rows]
    return "\n".join(map("\t".join, lines))
