"""`tolmach projects`."""

from collections.abc import Callable
from typing import Annotated

import typer

from tolmach.cli.limits import format_size, parse_count, parse_size
from tolmach.cli.output import AsJson, show, tell
from tolmach.client import Client, JsonObject
from tolmach.errors import TolmachError
from tolmach.ml.core.text_table import format_table

app = typer.Typer(help="List your projects with their usage. The operator can create, limit or delete one.")

Gpus = Annotated[str | None, typer.Option(metavar="NUMBER|none", help="The most GPUs that its jobs may hold at once.")]
Storage = Annotated[str | None, typer.Option(metavar="SIZE|none", help="The most that it may store, such as 50GB.")]
Quota = Annotated[
    str | None, typer.Option(metavar="NUMBER|none", help="The most characters that models may read for it in a month.")
]


@app.callback(invoke_without_command=True)
def list_projects(context: typer.Context, as_json: AsJson = False) -> None:
    """List the projects in which you may read, with their usage and their limits."""
    if context.invoked_subcommand is None:
        projects = Client().projects()
        show(projects, as_json, _project_table(projects))
        if not projects:
            tell("This key may read in no project. That needs the scope 'read'.")


@app.command()
def create(
    name: str, gpus: Gpus = None, storage: Storage = None, characters_per_month: Quota = None, as_json: AsJson = False
) -> None:
    """Create an empty project."""
    project = Client().create_project(name, **_parse_limits(gpus, storage, characters_per_month))
    show(project, as_json, f"Created the project {name}.")
    tell(f"To give it an admin: tolmach --project {name} keys create {name}-admin --scope admin")


@app.command()
def limit(
    name: str, gpus: Gpus = None, storage: Storage = None, characters_per_month: Quota = None, as_json: AsJson = False
) -> None:
    """Set a project's limits. One that is left out stays as it is, and `none` lifts one."""
    limits = _parse_limits(gpus, storage, characters_per_month)
    if not limits:
        raise typer.BadParameter("Give --gpus, --storage or --characters-per-month. `none` lifts a limit.")
    project = Client().limit_project(name, **limits)
    show(project, as_json, _project_table([project]))


@app.command()
def delete(
    name: str, yes: Annotated[bool, typer.Option("--yes", help="Do not ask for the name again.")] = False
) -> None:
    """Delete a project for good with its corpora, jobs, models, memories, glossaries, documents, keys and members."""
    client = Client()
    if not yes:
        size = format_size(client.project(name)["usage"]["storage_bytes"])
        tell(f"This deletes {name} for good with its corpora, jobs, models and keys ({size}). It cannot be undone.")
        try:
            answer = typer.prompt("Type the project's name to go on", default="", show_default=False, err=True)
        except typer.Abort:
            raise TolmachError("\nNothing was deleted. A script can confirm with --yes.") from None
        if answer.strip() != name:
            raise TolmachError(f"Nothing was deleted, because {answer!r} is not {name!r}.")
    client.delete_project(name)
    tell(f"Deleted the project {name}.")


def _parse_limits(gpus: str | None, storage: str | None, characters: str | None) -> dict[str, int | None]:
    """Return the limits whose options were given, under their names in the API."""
    options = {
        "max_gpus": (gpus, parse_count),
        "max_storage_bytes": (storage, parse_size),
        "characters_per_month": (characters, parse_count),
    }
    return {name: parse(text) for name, (text, parse) in options.items() if text is not None}


def _project_table(projects: list[JsonObject]) -> str:
    rows = [
        (
            project["name"],
            _describe_use(project["usage"]["gpus"], project["max_gpus"]),
            _describe_use(project["usage"]["storage_bytes"], project["max_storage_bytes"], format_size),
            _describe_use(project["usage"]["characters"], project["characters_per_month"]),
        )
        for project in projects
    ]
    return format_table(("NAME", "GPUS", "STORAGE", "CHARACTERS THIS MONTH"), rows)


def _describe_use(used: int, limit: int | None, format_amount: Callable[[int], str] = "{:,}".format) -> str:
    """Return an amount with its limit if it has one, such as "1 of 4"."""
    return format_amount(used) if limit is None else f"{format_amount(used)} of {format_amount(limit)}"
