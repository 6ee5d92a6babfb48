"""`tolmach keys` and `tolmach audit`."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from tolmach.cli.limits import parse_count, parse_expiry
from tolmach.cli.output import AsJson, show, tell
from tolmach.client import Client, JsonObject
from tolmach.ml.core.text_table import format_table

app = typer.Typer(help="List API keys, or create, limit or revoke one, or set its memories.")

_RATE_HELP = "The most requests that the key may send in a minute."
_QUOTA_HELP = "The most characters that models may read for the key in a month."
_SCOPE_HELP = "What the key may do: admin, train, read, translate or monitor. Repeatable."
_EXPIRY_HELP = "When the key stops working: at the start of a date (UTC), or after a time such as 12h, 90d or 4w."

KeyId = Annotated[str, typer.Argument(metavar="ID")]
Rate = Annotated[int | None, typer.Option(help=_RATE_HELP)]
Quota = Annotated[int | None, typer.Option(help=_QUOTA_HELP)]


@app.callback(invoke_without_command=True)
def list_keys(
    context: typer.Context,
    people: Annotated[bool, typer.Option("--people", help="List instead the people's usage and limits.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the keys."""
    if context.invoked_subcommand is None:
        keys = Client().keys(people=people)
        show(keys, as_json, _key_table(keys))


@app.command()
def create(
    name: str,
    scope: Annotated[list[str], typer.Option(help=_SCOPE_HELP)],
    model: Annotated[
        list[str] | None,
        typer.Option(help="Restrict the key to this model. Repeat it for more."),
    ] = None,
    memory: Annotated[
        list[str] | None, typer.Option(help="A default translation memory. Repeat it for more language pairs.")
    ] = None,
    requests_per_minute: Rate = None,
    characters_per_month: Quota = None,
    project: Annotated[
        str | None, typer.Option(help="The key's project. By default it is the one that you act in.")
    ] = None,
    expires: Annotated[str | None, typer.Option(metavar="DATE|DURATION", help=_EXPIRY_HELP)] = None,
    as_json: AsJson = False,
) -> None:
    """Make a key and print it."""
    expires_at = None if expires is None else parse_expiry(expires)
    key = Client().create_key(
        name,
        scope,
        models=model or [],
        memories=memory or [],
        project=project,
        expires_at=expires_at,
        requests_per_minute=requests_per_minute,
        characters_per_month=characters_per_month,
    )
    until = f", valid until {_format_expiry(key)} (UTC)" if key["expires_at"] else ""
    tell(f"Made key {key['id']}{until}. Keep it now: it cannot be shown again.")
    show(key, as_json, key["key"])


@app.command()
def limit(
    key_id: KeyId,
    requests_per_minute: Annotated[str | None, typer.Option(metavar="NUMBER|none", help=_RATE_HELP)] = None,
    characters_per_month: Annotated[str | None, typer.Option(metavar="NUMBER|none", help=_QUOTA_HELP)] = None,
    as_json: AsJson = False,
) -> None:
    """Set a key's limits. One that is left out stays as it is, and `none` lifts one."""
    options = {"requests_per_minute": requests_per_minute, "characters_per_month": characters_per_month}
    limits = {name: parse_count(text) for name, text in options.items() if text is not None}
    if not limits:
        raise typer.BadParameter("Give --requests-per-minute, --characters-per-month or both. `none` lifts a limit.")
    key = Client().limit_key(key_id, **limits)
    show(key, as_json, _key_table([key]))


@app.command()
def memories(
    key_id: KeyId,
    names: Annotated[list[str], typer.Argument(metavar="MEMORY...|none", help="At most one for each language pair.")],
    as_json: AsJson = False,
) -> None:
    """Set the translation memories that a key gets if a request names none. `none` takes them all away."""
    key = Client().set_key_memories(key_id, [] if names == ["none"] else names)
    show(key, as_json, _key_table([key]))


@app.command()
def usage(
    key_id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="The key. By default it is the one that you use.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print a key's requests and translated characters for each month."""
    months = Client().usage(key_id)
    rows = [(month["month"], f"{month['requests']:,}", f"{month['characters']:,}") for month in months]
    show(months, as_json, format_table(("MONTH", "REQUESTS", "CHARACTERS"), rows))


@app.command()
def revoke(key_id: KeyId, as_json: AsJson = False) -> None:
    """Make a key invalid, for good. Its sign-ins, streams, unfinished documents and download links end."""
    show(Client().revoke_key(key_id), as_json, f"Key {key_id} is revoked.")


@app.command()
def link() -> None:
    """Print a link that signs one browser in to the dashboard with your key, within an hour."""
    print(Client().sign_in_link())


def audit(
    subject: Annotated[
        str | None, typer.Option(help="Print only entries about this id, corpus or NAME:VERSION.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most entries to print.")] = 100,
    as_json: AsJson = False,
) -> None:
    """Print who has changed or exported what, the newest first."""
    entries = Client().audit(subject=subject, limit=limit)
    rows = [
        (entry["time"][:19], entry["action"], entry["subject"], entry["key_id"], entry["key_name"], entry["by_job"])
        for entry in entries
    ]
    show(entries, as_json, format_table(("TIME (UTC)", "ACTION", "SUBJECT", "KEY", "NAME", "BY JOB"), rows))


def _key_table(keys: list[JsonObject]) -> str:
    number_fields = ("requests_per_minute", "characters_per_month", "characters")
    rows = [
        (
            key["id"],
            key["name"],
            ",".join(key["scopes"]),
            _describe_state(key),
            *map(key.get, number_fields),
            ",".join(key["models"]) or "all",
            _format_expiry(key),
            ",".join(key["memories"]) or None,
        )
        for key in keys
    ]
    header = ("ID", "NAME", "SCOPES", "STATE", "REQUESTS/MINUTE", "CHARACTERS/MONTH", "USED", "MODELS", "EXPIRES (UTC)")
    return format_table((*header, "MEMORIES"), rows)


def _describe_state(key: JsonObject) -> str:
    if key["revoked_at"]:
        return "revoked"
    has_expired = key["expires_at"] and datetime.fromisoformat(key["expires_at"]) <= datetime.now(UTC)
    return "expired" if has_expired else "valid"


def _format_expiry(key: JsonObject) -> str | None:
    if not key["expires_at"]:
        return None
    return f"{datetime.fromisoformat(key['expires_at']).astimezone(UTC):%Y-%m-%dT%H:%M:%S}"
