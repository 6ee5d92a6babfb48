"""`tolmach models`."""

import errno
from pathlib import Path
from typing import Annotated

import typer

from tolmach.cli.output import AsJson, show, table, tell
from tolmach.client import Client

app = typer.Typer(help="Promote, roll back, export and delete models. Alone, lists them.")


@app.callback(invoke_without_command=True)
def list_models(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        models = Client().models()
        rows = [
            (
                f"{model['name']}:{version['version']}",
                "yes" if version["version"] == model["served_version"] else "",
                version["source_language"],
                version["target_language"],
                None if version["score"] is None else f"{version['metric']} {version['score']:.2f}",
                version["base"],
                version["job"],
            )
            for model in models
            for version in model["versions"]
        ]
        show(models, as_json, table(("MODEL", "SERVED", "SOURCE", "TARGET", "SCORE", "BASE", "JOB"), rows))


@app.command()
def default(name: str, as_json: AsJson = False) -> None:
    """Have this model answer requests that name only its languages."""
    show(Client().choose_default(name), as_json, f"{name} is now the default for its languages.")


@app.command()
def promote(name: str, version: int, as_json: AsJson = False) -> None:
    """Serve this version under the model's bare name."""
    show(Client().promote(name, version), as_json, f"{name} now serves version {version}.")


@app.command()
def rollback(name: str, as_json: AsJson = False) -> None:
    """Serve the version that was served before the last promotion."""
    model = Client().rollback(name)
    show(model, as_json, f"{name} now serves version {model['served_version']}.")


@app.command()
def delete(model: Annotated[str, typer.Argument(help="NAME:VERSION, or NAME for all its versions.")]) -> None:
    """Delete a version that is not served, or a whole model, with all its checkpoints."""
    name, colon, version = model.partition(":")
    if colon and not (version.isascii() and version.isdecimal()):
        raise typer.BadParameter("Give NAME:VERSION with the version's number, or NAME alone.")
    if colon:
        Client().delete_version(name, int(version))
    else:
        Client().delete_model(name)
    tell(f"Deleted {model}.")


@app.command()
def export(model: Annotated[str, typer.Argument(help="NAME, NAME:VERSION or NAME@CHECKPOINT.")], archive: Path) -> None:
    """Download a model as a zip archive."""
    if archive.exists():
        raise FileExistsError(errno.EEXIST, "It exists. Give a new name, so that nothing is overwritten", str(archive))
    Client().export(model, archive)
    print(archive)
