"""`tolmach keys`."""

from typing import Annotated

import typer

from tolmach.cli.output import AsJson, show, table, tell
from tolmach.client import Client

app = typer.Typer(help="Create and revoke API keys. Alone, lists them.")


@app.callback(invoke_without_command=True)
def list_keys(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        keys = Client().keys()
        rows = [(k["id"], k["name"], ",".join(k["scopes"]), "revoked" if k["revoked_at"] else "valid") for k in keys]
        show(keys, as_json, table(("ID", "NAME", "SCOPES", "STATE"), rows))


@app.command()
def create(
    name: str,
    scope: Annotated[list[str], typer.Option(help="admin, train, read or translate; may be repeated.")],
    model: Annotated[
        list[str] | None,
        typer.Option(help="A model that it gets in place of the default of those languages; may be repeated."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make a key and print it."""
    key = Client().create_key(name, scope, models=model or [])
    tell(f"Made key {key['id']}. Keep it now: it cannot be shown again.")
    show(key, as_json, key["key"])


@app.command()
def revoke(key_id: Annotated[str, typer.Argument(metavar="ID")], as_json: AsJson = False) -> None:
    """Make a key invalid, for good."""
    show(Client().revoke_key(key_id), as_json, f"Key {key_id} is revoked.")


@app.command()
def link() -> None:
    """Print a link that signs one browser in to the dashboard with your key, within an hour."""
    print(Client().sign_in_link())
