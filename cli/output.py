"""How commands print. Results go to standard output, and everything else goes to standard error."""

import json
import sys
from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print the service's JSON, for scripts.")]


def tell(message: str = "") -> None:
    """Print a message for the user on standard error."""
    print(message, file=sys.stderr, flush=True)


def show(document: object, as_json: bool, text: str) -> None:
    """Print a command's result on standard output: `document` as JSON if that was asked for, or else `text`."""
    print(json.dumps(document, ensure_ascii=False, indent=2) if as_json else text, flush=True)
