"""`tolmach models`."""

import typer

from tolmach.cli.output import AsJson, show, table
from tolmach.client import Client

app = typer.Typer(help="Promote versions of models. Alone, lists them.")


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
                version["job"],
            )
            for model in models
            for version in model["versions"]
        ]
        show(models, as_json, table(("MODEL", "SERVED", "SOURCE", "TARGET", "SCORE", "JOB"), rows))


@app.command()
def promote(name: str, version: int, as_json: AsJson = False) -> None:
    """Serve this version under the model's bare name."""
    show(Client().promote(name, version), as_json, f"{name} now serves version {version}.")
