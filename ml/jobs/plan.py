"""All that a job needs to run: its recipe, and where the things that it names are on this machine."""

from pathlib import Path

from pydantic import BaseModel

from tolmach.ml.recipes.recipe import Recipe

ARTIFACTS = "artifacts"  # within an attempt's folder: files for the user
SCRATCH = "scratch"  # within it too: of no use once the attempt has ended


class Plan(BaseModel):
    job_id: str
    recipe: Recipe
    folder: Path  # this attempt's own, which all its nodes share
    corpora: dict[str, Path]  # by their names in the recipe
    checkpoints: dict[str, Path] = {}  # likewise
    earlier: list[str] = []  # the checkpoints of the job's earlier attempts, relative to `folder`
