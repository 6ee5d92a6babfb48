"""`tolmach corpus`."""

import csv
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from tolmach.cli.output import AsJson, show, table, tell
from tolmach.cli.progress import progress_bar
from tolmach.client import Client, Document
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.field_errors import FieldErrors
from tolmach.ml.data.corpora.options import CorpusFormat, ImportOptions
from tolmach.ml.data.images.shape import ImageFacts

_LISTED_LINES = 10

app = typer.Typer(help="Add, inspect and download corpora. Alone, lists them.")


@app.callback(invoke_without_command=True)
def list_corpora(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        corpora = Client().corpora()
        rows = [(c["name"], c["state"], c["source_language"], c["target_language"], c["size"]) for c in corpora]
        show(corpora, as_json, table(("NAME", "STATE", "SOURCE", "TARGET", "SIZE"), rows))


@app.command()
def add(
    name: str,
    files: Annotated[
        list[Path], typer.Argument(help="Each with both languages; or the source, the target, any further references.")
    ],
    source: Annotated[str | None, typer.Option(help="The language translated from, such as de.")] = None,
    target: Annotated[str | None, typer.Option(help="The language translated into.")] = None,
    format: Annotated[CorpusFormat | None, typer.Option(help="text is one sentence a line.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Such as windows-1252.")] = None,
    separator: Annotated[str | None, typer.Option(help="Of TSV or CSV, such as ';' or tab.")] = None,
    header: Annotated[bool | None, typer.Option("--header/--no-header", help="Whether a row names columns.")] = None,
    columns: Annotated[str | None, typer.Option(help="Source, target, references: such as 2,3 or de,en.")] = None,
    field: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=COLUMN", help="A further part of the source, such as tags=3. Repeat it for more."),
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="Of a workbook.")] = None,
    members: Annotated[str | None, typer.Option(help="Of a zip archive, the source first: such as a.de,a.en.")] = None,
    resize: Annotated[str | None, typer.Option(help="Of images: scales and cuts them to a size such as 32x32.")] = None,
    channels: Annotated[int | None, typer.Option(help="Of images: 1 makes them grey, and 3 coloured.")] = None,
    as_json: AsJson = False,
) -> None:
    """Upload files and import them as a corpus. What is not given is detected."""
    given = {"format": format, "encoding": encoding, "separator": separator, "header": header, "sheet": sheet}
    of_images = {"resize": resize, "channels": channels}
    lists = {key: next(csv.reader([own])) for key, own in {"columns": columns, "members": members}.items() if own}
    try:  # before an upload that may take hours
        options = ImportOptions.model_validate(given | of_images | lists | {"fields": _fields(field or [])}).model_dump(
            exclude_none=True
        )
    except ValidationError as error:
        raise FieldErrors(error.errors()) from None
    corpus = add_with_progress(Client(), name, files, source, target, options)
    show(corpus, as_json, _summary(corpus))


def _fields(flags: list[str]) -> dict[str, str] | None:
    fields: dict[str, str] = {}
    for flag in flags:
        name, _, column = (part.strip() for part in flag.partition("="))
        if not column:
            raise InputError(f"--field takes a name and a column, such as tags=3; got {flag!r}.")
        if name in fields:
            raise InputError(f"--field gives {name!r} twice. Give each field a name of its own.")
        fields[name] = column
    return fields or None


@app.command()
def delete(name: str) -> None:
    """Delete a corpus, with those of its uploads that nothing else uses."""
    Client().delete_corpus(name)
    tell(f"Deleted the corpus {name}.")


@app.command()
def export(
    name: str,
    file: Annotated[Path, typer.Argument(help="It ends in .tsv, .jsonl or .tmx.")],
    format: Annotated[str | None, typer.Option(help="tsv, jsonl or tmx, whatever the file's ending.")] = None,
) -> None:
    """Download a corpus."""
    Client().export_corpus(name, file, format=format)
    tell(f"Wrote {file}.")


@app.command("show")
def show_corpus(name: str, as_json: AsJson = False) -> None:
    """Say how a corpus's import went."""
    corpus = Client().corpus(name)
    show(corpus, as_json, _summary(corpus))


def add_with_progress(
    client: Client,
    name: str,
    files: list[Path],
    source: str | None,
    target: str | None,
    options: dict[str, Any] | None = None,
) -> Document:
    total, sent = sum(file.stat().st_size for file in files), 0
    with progress_bar(f"Adding {name}") as bar:

        def on_upload(size: int) -> None:
            nonlocal sent
            sent += size
            bar.show(sent / max(total, sent), f"{sent / 1e6:.1f} MB")

        return client.add_corpus(
            name, files, source_language=source, target_language=target, options=options, on_upload=on_upload
        )


def _summary(corpus: Document) -> str:
    if corpus["state"] != "ready":
        return f"{corpus['name']}: {corpus['state']}. {corpus['error'] or ''}".rstrip()
    source, target = corpus["source_language"], corpus["target_language"]
    report, contents = corpus["report"], f"pairs, {source} to {target}" if target else f"lines of {source}"
    if report and report["images"]:
        facts = ImageFacts.model_validate(report["images"])
        contents = f"images, {facts.shape}, with {len(facts.labels):,} labels"
    text = f"{corpus['name']}: {corpus['size']:,} {contents}."
    return "\n".join([text, *_how_read(report), *report_notes(report)]) if report else text


def _how_read(report: Document) -> list[str]:
    facts = [report["format"], *dict.fromkeys(file["encoding"] for file in report["files"] if file["encoding"])]
    facts += [f"{key} {report[key]!r}" for key in ("sheet", "separator") if report[key]]
    if report["header"] is not None:
        facts.append("with a header" if report["header"] else "without a header")
    if report["columns"]:
        facts.append(f"columns {' | '.join(report['columns'])}")
    if report["fields"]:
        facts.append(f"fields {' | '.join(report['fields'])}")
    return [] if facts in (["text", "utf-8"], ["images"]) else [f"Read as {', '.join(facts)}."]


def report_notes(report: Document) -> list[str]:
    """What an import has left out, guessed or doubts."""
    notes = []
    if report["blank_pairs"]:
        notes.append(f"Dropped {report['blank_pairs']:,} with a blank side{_lines(report['blank_lines'])}.")
    skipped = [
        f"{count:,} {cause.replace('_', ' ')}{_lines(report['skipped_lines'].get(cause, []))}"
        for cause, count in report["skipped"].items()
    ]
    if skipped:
        notes.append(f"Skipped: {', '.join(skipped)}.")
    if notes and (later := [file for file in report["files"] if file["lines_before"]]):
        starts = ", ".join(f"{file['name']} after line {file['lines_before']}" for file in later)
        notes.append(f"Lines are counted on through the files: {starts}.")
    for side in ("source", "target"):
        if how := {"text": "told from the text", "assumed": "assumed"}.get(report[f"{side}_language_origin"]):
            notes.append(f"The {side} language was {how}.")
    return [*notes, *report["warnings"]]


def _lines(numbers: list[int]) -> str:
    listed = ", ".join(map(str, numbers[:_LISTED_LINES])) + (" and more" if len(numbers) > _LISTED_LINES else "")
    return f" (lines: {listed})" if numbers else ""
