"""`tolmach corpus`."""

import csv
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from tolmach.cli.output import AsJson, show, tell
from tolmach.cli.progress import progress_bar
from tolmach.client import Client, JsonObject
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.field_errors import FieldErrors
from tolmach.ml.core.text_table import format_table
from tolmach.ml.data.corpora.options import CorpusFormat, ImportOptions
from tolmach.ml.data.images.shape import ImageFacts

_LISTED_LINES = 10
_GUESSED_ORIGINS = {"text": "told from the text", "assumed": "assumed"}

app = typer.Typer(help="List corpora, or add, inspect, download, erase or delete one.")

# How to read a file. `tolmach glossaries add` has these options too.
FormatOption = Annotated[CorpusFormat | None, typer.Option(help="The format. `text` has one sentence to a line.")]
EncodingOption = Annotated[str | None, typer.Option(help="The text encoding, such as windows-1252.")]
SeparatorOption = Annotated[str | None, typer.Option(help="What separates the cells of a table, such as ';' or tab.")]
HeaderOption = Annotated[
    bool | None, typer.Option("--header/--no-header", help="Whether the first row names the columns.")
]
SheetOption = Annotated[str | None, typer.Option(help="The name of the sheet to read from a workbook.")]


@app.callback(invoke_without_command=True)
def list_corpora(context: typer.Context, as_json: AsJson = False) -> None:
    """List the corpora."""
    if context.invoked_subcommand is None:
        corpora = Client().corpora()
        rows = [
            (corpus["name"], corpus["state"], corpus["source_language"], corpus["target_language"], corpus["size"])
            for corpus in corpora
        ]
        show(corpora, as_json, format_table(("NAME", "STATE", "SOURCE", "TARGET", "SIZE"), rows))


@app.command()
def add(
    name: str,
    files: Annotated[
        list[Path],
        typer.Argument(help="Files that each hold both languages, or the source, the target and further references."),
    ],
    source: Annotated[str | None, typer.Option(help="The language translated from, such as de.")] = None,
    target: Annotated[str | None, typer.Option(help="The language translated into.")] = None,
    format: FormatOption = None,
    encoding: EncodingOption = None,
    separator: SeparatorOption = None,
    header: HeaderOption = None,
    columns: Annotated[
        str | None, typer.Option(help="The columns of the source, the target and further references, such as 2,3.")
    ] = None,
    field: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=COLUMN", help="A further part of the source, such as tags=3. Repeat it for more."),
    ] = None,
    sheet: SheetOption = None,
    members: Annotated[
        str | None, typer.Option(help="The files to read from a zip archive, the source first, such as a.de,a.en.")
    ] = None,
    resize: Annotated[str | None, typer.Option(help="Scale and crop images to a size such as 32x32.")] = None,
    channels: Annotated[int | None, typer.Option(help="Convert images to grey with 1, or to colour with 3.")] = None,
    as_json: AsJson = False,
) -> None:
    """Upload files and import them as a corpus. Whatever is not given is detected."""
    options = {
        "format": format,
        "encoding": encoding,
        "separator": separator,
        "header": header,
        "columns": split_at_commas(columns),
        "fields": _parse_fields(field or []),
        "sheet": sheet,
        "members": split_at_commas(members),
        "resize": resize,
        "channels": channels,
    }
    try:  # before an upload that may take hours
        checked = ImportOptions.model_validate(options)
    except ValidationError as error:
        raise FieldErrors(error.errors()) from None
    corpus = add_with_progress(Client(), name, files, source, target, checked.model_dump(exclude_none=True))
    show(corpus, as_json, _summary(corpus))


def split_at_commas(option: str | None) -> list[str] | None:
    """Return the items of an option such as `2,3`, or None if it is not given. Quotes protect a comma, as in CSV."""
    return next(csv.reader([option])) if option else None


def _parse_fields(flags: list[str]) -> dict[str, str] | None:
    """Return the column of each source field, from the values of `--field`."""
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
def erase(
    name: str,
    yes: Annotated[bool, typer.Option("--yes", help="Erase without asking.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would be erased.")] = False,
    as_json: AsJson = False,
) -> None:
    """Erase a corpus's text for good, with its copies in reports, samples and logs. Its models stay."""
    client = Client()
    if dry_run:
        preview = client.erase_corpus(name, dry_run=True)
        show(preview, as_json, _erasure_summary(preview))
        return
    if not yes:
        tell(_erasure_summary(client.erase_corpus(name, dry_run=True)))
        typer.confirm("This cannot be undone. Erase the text?", abort=True, err=True)
    erasure = client.erase_corpus(name)
    show(erasure, as_json, f"{_erasure_summary(erasure)}\nErased." if yes else "Erased.")


def _erasure_summary(erasure: JsonObject) -> str:
    """Return a list of each sort of thing that an erasure reaches or leaves."""
    sections = {
        "Corpora that lose their text": [corpus["name"] for corpus in erasure["corpora"]],
        "Uploads that go": [file["name"] for file in erasure["files"]],
        "Jobs that lose their samples, logs and quoted sentences": [
            f"{job['id']} {job['name']} ({job['kind']}, {job['state']})" for job in erasure["jobs"]
        ],
        "Memories that lose entries": [f"{item['memory']} ({item['entries']:,})" for item in erasure["memories"]],
        "Models that have learned from the text, and stay": erasure["models"],
        "Other corpora from the same uploads, which stay": erasure["other_corpora"],
        "Memories filled from the same uploads, whose entries stay": erasure["other_memories"],
    }
    return "\n".join("\n  ".join([f"{heading}:", *items]) for heading, items in sections.items() if items)


@app.command()
def export(
    name: str,
    file: Annotated[
        Path, typer.Argument(help="The file to write. Its ending chooses the format: .tsv, .jsonl or .tmx.")
    ],
    format: Annotated[str | None, typer.Option(help="Write tsv, jsonl or tmx, whatever the file's ending.")] = None,
) -> None:
    """Download a corpus. One that a lender shares with a model is LENDER/NAME."""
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
) -> JsonObject:
    """Upload and import files with a progress bar, and return the corpus once it is ready."""
    total = sum(file.stat().st_size for file in files)
    sent = 0
    with progress_bar(f"Adding {name}") as bar:

        def on_upload(size: int) -> None:
            nonlocal sent
            sent += size
            bar.show(sent / max(total, sent), f"{sent / 1e6:.1f} MB")

        return client.add_corpus(
            name, files, source_language=source, target_language=target, options=options, on_upload=on_upload
        )


def _summary(corpus: JsonObject) -> str:
    """Return a few lines that say what a corpus holds and how its import went."""
    if corpus["state"] == "erased" and corpus["sha256"]:
        examples = f"It had {corpus['size']:,} examples, with the SHA-256 {corpus['sha256']}."
        return f"{corpus['name']}: erased on {corpus['erased_at'][:10]}. {examples}"
    if corpus["state"] != "ready":
        return f"{corpus['name']}: {corpus['state']}. {corpus['error'] or ''}".rstrip()
    source, target = corpus["source_language"], corpus["target_language"]
    report = corpus["report"]
    contents = f"pairs, {source} to {target}" if target else f"lines of {source}"
    if report and report["images"]:
        images = ImageFacts.model_validate(report["images"])
        contents = f"images, {images.shape}, with {len(images.labels):,} labels"
    text = f"{corpus['name']}: {corpus['size']:,} {contents}."
    return "\n".join([text, *_how_read(report), *report_notes(report)]) if report else text


def _how_read(report: JsonObject) -> list[str]:
    """Return a line with the format and the options of an import, unless they are the plainest ones."""
    details = [report["format"], *dict.fromkeys(file["encoding"] for file in report["files"] if file["encoding"])]
    details += [f"{key} {report[key]!r}" for key in ("sheet", "separator") if report[key]]
    if report["header"] is not None:
        details.append("with a header" if report["header"] else "without a header")
    if report["columns"]:
        details.append(f"columns {' | '.join(report['columns'])}")
    if report["fields"]:
        details.append(f"fields {' | '.join(report['fields'])}")
    is_unremarkable = details in (["text", "utf-8"], ["images"])
    return [] if is_unremarkable else [f"Read as {', '.join(details)}."]


def report_notes(report: JsonObject) -> list[str]:
    """Return a sentence for each thing that an import has left out, guessed or warned of."""
    notes = []
    if report["blank_pairs"]:
        notes.append(f"Dropped {report['blank_pairs']:,} with a blank side{_lines(report['blank_lines'])}.")
    skipped = [
        f"{count:,} {cause.replace('_', ' ')}{_lines(report['skipped_lines'].get(cause, []))}"
        for cause, count in report["skipped"].items()
    ]
    if skipped:
        notes.append(f"Skipped: {', '.join(skipped)}.")
    later_files = [file for file in report["files"] if file["lines_before"]]
    if notes and later_files:
        starts = ", ".join(f"{file['name']} after line {file['lines_before']}" for file in later_files)
        notes.append(f"Lines are counted on through the files: {starts}.")
    for side in ("source", "target"):
        if how := _GUESSED_ORIGINS.get(report[f"{side}_language_origin"]):
            notes.append(f"The {side} language was {how}.")
    return [*notes, *report["warnings"]]


def _lines(numbers: list[int]) -> str:
    """Return the first line numbers in brackets, to follow a count."""
    listed = ", ".join(map(str, numbers[:_LISTED_LINES])) + (" and more" if len(numbers) > _LISTED_LINES else "")
    return f" (lines: {listed})" if numbers else ""
