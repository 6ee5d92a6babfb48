"""The `tolmach` command: the list of its subcommands, and how it reports an error."""

import gc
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
    models,
    run,
    service,
    translate,
)
from tolmach.cli.demo import command as demo
from tolmach.errors import TolmachError
from tolmach.ml.core.errors import InputError
from tolmach.store.errors import SetupError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

for command in (
    demo.demo,
    service.up,
    service.serve,
    service.worker,
    service.migrate,
    service.doctor,
    service.backup,
    service.restore,
    run.run,
    files.upload,
    jobs.submit,
    translate.translate,
    documents.document,
    jobs.workers,
    keys.audit,
):
    app.command()(command)
app.add_typer(corpora.app, name="corpus")
app.add_typer(files.app, name="files")
app.add_typer(jobs.app, name="jobs")
app.add_typer(models.app, name="models")
app.add_typer(glossaries.app, name="glossaries")
app.add_typer(documents.app, name="documents")
app.add_typer(keys.app, name="keys")


def _print_version(requested: bool) -> None:
    if requested:
        print(version("tolmach"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Train and serve your own neural translation models."""


def main() -> None:
    """Run the command line. An error that the user can mend ends it with one line and no traceback."""
    gc.freeze()  # or a short command spends a fifth of its time at exit, collecting what it has imported
    try:
        app(prog_name="tolmach")
    except (TolmachError, InputError, SetupError) as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
