"""`tolmach upload` and `tolmach files`."""

from pathlib import Path
from typing import Annotated

import typer

from tolmach.cli.output import AsJson, show, tell
from tolmach.client import Client
from tolmach.ml.core.text_table import format_table

app = typer.Typer(help="List the uploaded files, or delete one.")


def upload(file: Path, as_json: AsJson = False) -> None:
    """Upload a file for a recipe to name, and print its id."""
    uploaded = Client().upload(file)
    show(uploaded, as_json, uploaded["id"])


@app.callback(invoke_without_command=True)
def list_files(context: typer.Context, as_json: AsJson = False) -> None:
    """List the uploaded files."""
    if context.invoked_subcommand is None:
        files = Client().files()
        rows = [(file["id"], file["name"], f"{file['bytes']:,}", file["created_at"][:10]) for file in files]
        show(files, as_json, format_table(("ID", "NAME", "BYTES", "UPLOADED"), rows))


@app.command()
def delete(file_id: Annotated[str, typer.Argument(metavar="ID")]) -> None:
    """Delete an upload. A corpus that is ready no longer needs it."""
    Client().delete_file(file_id)
    tell(f"Deleted the file {file_id}.")
