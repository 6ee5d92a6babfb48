"""The corpora of `tolmach run`, which are files."""

import itertools
from pathlib import Path

from tolmach.cli.corpora import dropped_pairs
from tolmach.cli.output import tell
from tolmach.ml.checkpoints.archive import checkpoint_folder
from tolmach.ml.checkpoints.folder import Checkpoint
from tolmach.ml.corpora.importing import import_aligned
from tolmach.ml.corpora.lines import Limits, TextFile
from tolmach.ml.corpora.stored import Languages
from tolmach.ml.errors import InputError
from tolmach.ml.recipes.kinds import Recipe
from tolmach.ml.recipes.recipe import TrainingRecipe


def file_endings(recipe: Recipe) -> Languages:
    """The recipe's languages, or else those of the model that it tunes, attacks or evaluates."""
    if recipe.kind not in {"train", "tune", "attack", "evaluate"}:
        raise InputError(f"A job of the kind {recipe.kind!r} needs a service. Start one with `tolmach up`.")
    if getattr(recipe, "gate", None):
        raise InputError("A gate needs a service, which knows what is served. Leave it out, or start `tolmach up`.")
    if isinstance(recipe, TrainingRecipe) and recipe.data.source_language and recipe.data.target_language:
        return Languages(source=recipe.data.source_language, target=recipe.data.target_language)
    if recipe.kind == "train":
        raise InputError("Give the recipe data.source_language and data.target_language: the endings of its files.")
    if (model := next(iter(recipe.named_models().values()), None)) is None:
        raise InputError("Name at least one checkpoint in models, whose languages are the endings of the files.")
    return Checkpoint(checkpoint_folder(Path(model))).manifest.languages


def import_corpora(recipe: Recipe, languages: Languages, folder: Path) -> dict[str, Path]:
    names = dict.fromkeys(recipe.named_corpora().values())
    return {name: _import(name, languages, folder / str(n)) for n, name in enumerate(names)}


def _import(prefix: str, languages: Languages, folder: Path) -> Path:
    """Further references are in PREFIX.TARGET.2, PREFIX.TARGET.3 and so on."""
    files = []
    for name in (f"{prefix}.{languages.source}", f"{prefix}.{languages.target}"):
        if (file := _find(name)) is None:
            raise InputError(f"Found neither {name} nor {name}.gz. Name a corpus by its path without the ending.")
        files.append(file)
    for number in itertools.count(2):
        if (file := _find(f"{prefix}.{languages.target}.{number}")) is None:
            break
        files.append(file)
    corpus, report = import_aligned(files, languages, folder, Limits())
    references = f", with up to {len(files) - 1} references" if len(files) > 2 else ""
    tell(f"{prefix}: {len(corpus):,} pairs{references}. {dropped_pairs(report.model_dump())}".rstrip())
    return folder


def _find(name: str) -> TextFile | None:
    return next((TextFile(Path(found), found) for found in (name, f"{name}.gz") if Path(found).is_file()), None)
