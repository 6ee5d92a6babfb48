"""`tolmach document` and `tolmach documents`."""

from pathlib import Path
from typing import Annotated

import typer

from tolmach.cli.output import AsJson, show, tell
from tolmach.client import Client
from tolmach.ml.core.text_table import format_table

app = typer.Typer(help="List documents, or download or delete one. An admin sees those of all keys.")

DocumentId = Annotated[str, typer.Argument(metavar="ID")]

_MEMORY_HELP = "A translation memory, or none. By default it is the key's or the language pair's."
_SPLIT_HELP = "Where to cut the text: auto, which joins wrapped lines, or lines_and_sentences, sentences or none."


def document(
    file: Annotated[Path, typer.Argument(help="A text, Markdown, HTML, XLIFF or PO file.")],
    output: Annotated[Path, typer.Argument(help="The file to write the translation to.")],
    model: Annotated[str | None, typer.Option(help="The model, as NAME, NAME:VERSION or NAME@CHECKPOINT.")] = None,
    source: Annotated[str | None, typer.Option(help="The file's language. By default it is detected.")] = None,
    target: Annotated[str | None, typer.Option(help="The language to translate into, in place of --model.")] = None,
    glossary: Annotated[str | None, typer.Option(help="The name or the id of a glossary to obey.")] = None,
    memory: Annotated[str | None, typer.Option(help=_MEMORY_HELP)] = None,
    split: Annotated[str | None, typer.Option(help=_SPLIT_HELP)] = None,
    as_json: AsJson = False,
) -> None:
    """Translate a file, and keep its format."""
    client = Client()
    task = client.translate_document(
        file, output, model=model, source=source, target=target, glossary=glossary, memory=memory, split=split
    )
    if as_json:
        show(task | {"warning_details": client.document_warnings(task["id"])}, as_json, "")
        return
    for warning in task["warnings"]:
        tell(warning)
    if total := sum(task["warning_counts"].values()):
        by_code = ", ".join(f"{count:,} {code}" for code, count in task["warning_counts"].items())
        message = f"{total:,} to check: {by_code}."
        if total > len(task["warnings"]):
            message += f" The first {len(task['warnings'])} are above, and --json lists all."
        tell(message)


@app.callback(invoke_without_command=True)
def list_documents(
    context: typer.Context,
    key: Annotated[str | None, typer.Option(help="List only those that the key with this id has sent.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the documents that have been sent for translation."""
    if context.invoked_subcommand is None:
        tasks = Client().documents(key=key)
        rows = [
            (task["id"], task["name"], task["key_id"], task["model"], task["state"], task["created_at"][:19])
            for task in tasks
        ]
        show(tasks, as_json, format_table(("ID", "NAME", "KEY", "MODEL", "STATE", "SENT (UTC)"), rows))


@app.command()
def download(document_id: DocumentId, output: Annotated[Path, typer.Argument(help="The file to write.")]) -> None:
    """Save the translation of a document that is done, with all that its review has changed."""
    Client().download_document(document_id, output)


@app.command()
def delete(document_id: DocumentId) -> None:
    """Delete a document with its translation. If it is being translated, that stops."""
    Client().delete_document(document_id)
    tell(f"Deleted the document {document_id}.")
