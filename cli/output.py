"""How commands print. Results go to standard output, and everything else goes to standard error."""

import json
import re
import shlex
import sys
from typing import Annotated

import typer

from tolmach.connection import chosen_project

AsJson = Annotated[bool, typer.Option("--json", help="Print the service's JSON, for scripts.")]

_COMMAND_IN_PROJECT = re.compile(
    r"\btolmach(?= (audit|corpus|documents?|files|glossaries|jobs|keys|loans|members|memories|models|submit|translate"
    r"|upload)\b)"
)


def with_project(advice: str) -> str:
    """Add the chosen project to each command that a text suggests, which would otherwise act in another project."""
    project = chosen_project()
    return _COMMAND_IN_PROJECT.sub(lambda _: f"tolmach --project {shlex.quote(project)}", advice) if project else advice


def tell(message: str = "") -> None:
    """Print a message for the user on standard error."""
    print(message, file=sys.stderr, flush=True)


def show(document: object, as_json: bool, text: str) -> None:
    """Print a command's result on standard output: `document` as JSON if that was asked for, or else `text`."""
    print(json.dumps(document, ensure_ascii=False, indent=2) if as_json else text, flush=True)
