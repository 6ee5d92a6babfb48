"""The `tolmach` command: the list of its subcommands, and how it reports an error."""

import gc
import os
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from tolmach.cli import (
    corpora,
    documents,
    files,
    glossaries,
    jobs,
    keys,
    loans,
    memories,
    models,
    people,
    projects,
    run,
    service,
    translate,
)
from tolmach.cli.demo import command as demo
from tolmach.cli.output import with_project
from tolmach.connection import PROJECT_VARIABLE
from tolmach.errors import TolmachError
from tolmach.ml.core.errors import InputError
from tolmach.store.errors import SetupError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

# These work on a whole installation, or without one.
_COMMANDS_WITHOUT_PROJECT = (
    service.up,
    service.serve,
    service.worker,
    service.migrate,
    service.doctor,
    service.backup,
    service.restore,
    run.run,
)

for command in (
    demo.demo,
    *_COMMANDS_WITHOUT_PROJECT,
    files.upload,
    jobs.submit,
    translate.translate,
    documents.document,
    jobs.workers,
    keys.audit,
    loans.loans,
):
    app.command()(command)
app.add_typer(corpora.app, name="corpus")
app.add_typer(files.app, name="files")
app.add_typer(jobs.app, name="jobs")
app.add_typer(models.app, name="models")
app.add_typer(glossaries.app, name="glossaries")
app.add_typer(memories.app, name="memories")
app.add_typer(documents.app, name="documents")
app.add_typer(keys.app, name="keys")
app.add_typer(projects.app, name="projects")
app.add_typer(people.members_app, name="members")
app.add_typer(people.people_app, name="people")


def _print_version(requested: bool) -> None:
    if requested:
        print(version("tolmach"))
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    project: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The project to act in. By default, TOLMACH_PROJECT or the key's own."),
    ] = None,
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Train and serve your own neural translation models."""
    if project is None:
        return
    if not project:  # such as a script's variable that is not set
        raise TolmachError("--project is empty. Give a project's name, or leave the option out.")
    if context.invoked_subcommand in {command.__name__ for command in _COMMANDS_WITHOUT_PROJECT}:
        raise TolmachError(f"`tolmach {context.invoked_subcommand}` does not act in one project. Leave --project out.")
    os.environ[PROJECT_VARIABLE] = project  # where every client of this process finds it


def main() -> None:
    """Run the command line. An error that the user can mend ends it with one line and no traceback."""
    gc.freeze()  # or a short command spends a fifth of its time at exit, collecting what it has imported
    try:
        app(prog_name="tolmach")
    except (TolmachError, InputError, SetupError) as error:
        sys.exit(with_project(str(error)))
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
