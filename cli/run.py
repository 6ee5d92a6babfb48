"""`tolmach run`: a job on files, with no service."""

from pathlib import Path
from typing import Annotated

import typer

from tolmach.cli.output import AsJson


def run(
    recipe_file: Annotated[Path, typer.Argument(metavar="RECIPE")],
    out: Annotated[Path, typer.Option(help="A new or empty folder for checkpoints, events and the log.")],
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run in that folder, if it has one.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run a recipe without a service, by itself or under torchrun.

    Its corpora are files such as memory.tmx, or paths without their endings: `data: {train: data/train,
    source_language: de, target_language: en}` reads data/train.de and data/train.en, which may be compressed.
    """
    from tolmach.cli.run_attempt import run_recipe  # here, or every other command would wait for recipes to load

    run_recipe(recipe_file, out, resume, as_json)
