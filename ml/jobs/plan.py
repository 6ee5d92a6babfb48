"""All that a job needs to run: its recipe, and where the things that it names are on this machine."""

from pathlib import Path

from pydantic import BaseModel

from tolmach.ml.recipes.recipe import Recipe

ARTIFACTS = "artifacts"  # within an attempt's folder: files for the user
SCRATCH = "scratch"  # within it too: of no use once the attempt has ended


class Plan(BaseModel):
    recipe: Recipe
    folder: Path  # this attempt's own
    corpora: dict[str, Path]  # by their names in the recipe
    checkpoints: dict[str, Path] = {}  # likewise
    resume_from: Path | None = None
