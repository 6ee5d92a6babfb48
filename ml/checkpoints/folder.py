"""A checkpoint's files and their manifest. Nothing here needs torch, and no file is a pickle."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel

from tolmach.ml.corpora.stored import Languages
from tolmach.ml.errors import InputError
from tolmach.ml.folders import atomic_folder
from tolmach.ml.recipes.recipe import Recipe
from tolmach.ml.text.tokenizer import Tokenizer

FORMAT_VERSION = 1

MANIFEST = "manifest.json"
WEIGHTS = "model.safetensors"
TOKENIZER = "tokenizer.model"
RECIPE = "recipe.json"
# Needed only to go on training.
OPTIMIZER = "optimizer.safetensors"
PROGRESS = "progress.json"


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    languages: Languages
    sha256: dict[str, str]  # by file name


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            manifest = json.loads((folder / MANIFEST).read_bytes())
            if manifest["format_version"] > FORMAT_VERSION:
                raise InputError(f"Checkpoint {folder.name} is from a newer release of Tolmach. Upgrade to use it.")
            self.manifest = Manifest.model_validate(manifest)
        except (OSError, ValueError, LookupError, TypeError):
            raise InputError(f"{folder.name} is not a checkpoint: it has no readable {MANIFEST}.") from None

    def verified(self, name: str) -> Path:
        """The path of one of the files, once it is known to be as it was written."""
        path = self.folder / name
        if not path.is_file() or _sha256(path) != self.manifest.sha256.get(name):
            raise InputError(f"Checkpoint {self.folder.name} is damaged: {name} is missing or has changed.")
        return path

    def recipe(self) -> Recipe:
        return Recipe.model_validate_json(self.verified(RECIPE).read_bytes())

    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self.verified(TOKENIZER).read_bytes())


@contextmanager
def new_checkpoint(folder: Path, recipe: Recipe, tokenizer: Tokenizer, languages: Languages) -> Iterator[Path]:
    """Yield a draft for the weights to go into. `folder` appears, complete, when the block ends."""
    with atomic_folder(folder) as draft:
        (draft / RECIPE).write_text(recipe.model_dump_json(indent=2), encoding="utf-8")
        (draft / TOKENIZER).write_bytes(tokenizer.model)
        yield draft
        hashes = {path.name: _sha256(path) for path in sorted(draft.iterdir())}
        (draft / MANIFEST).write_text(Manifest(languages=languages, sha256=hashes).model_dump_json(indent=2))


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
