"""The `import` job: a checkpoint from elsewhere becomes a version here."""

from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open

from tolmach.ml.checkpoints import archive
from tolmach.ml.checkpoints.folder import WEIGHTS, Checkpoint, copy_for_serving
from tolmach.ml.checkpoints.shelf import CHECKPOINTS
from tolmach.ml.checkpoints.weights import load_model
from tolmach.ml.corpora.stored import Languages
from tolmach.ml.errors import InputError
from tolmach.ml.events import Report, Saved, Started
from tolmach.ml.jobs.plan import SCRATCH, Plan
from tolmach.ml.models.transformer import Transformer
from tolmach.ml.recipes.base import resolved
from tolmach.ml.recipes.importing import ImportRecipe


def import_model(recipe: ImportRecipe, plan: Plan, report: Report) -> dict[str, Any]:
    if recipe.file:
        file = plan.files[recipe.file]
        original = Checkpoint(archive.unpack(file.path, file.name, plan.folder / SCRATCH / "archive"))
    else:
        original = Checkpoint(_allowed(resolved(recipe.folder), plan.import_folder))
    own = original.manifest.languages
    if not own.same_as(
        Languages(source=recipe.source_language or own.source, target=recipe.target_language or own.target)
    ):
        raise InputError(f"The model translates {own}. Leave source_language and target_language out.")
    try:
        recipe = recipe.with_values({"source_language": own.source, "target_language": own.target})
        parameters, standing = _inspect(original), original.standing()
    except (ValueError, RuntimeError, SafetensorError) as error:  # its hashes are right, but anyone can make those
        raise InputError(f"This is not a model that Tolmach has made: {str(error).splitlines()[0]}") from None

    plan.announce(recipe, report)
    report(Started(step=0, fraction=0))
    path = f"{CHECKPOINTS}/step-{standing.step}"
    digest = copy_for_serving(original, plan.folder / path).manifest.sha256[WEIGHTS]
    facts = standing.model_dump(include={"step", "averaged", "metric", "score"})
    report(Saved(path=path, best=True, weights_sha256=digest, **facts))
    return {"best": standing.model_dump(), "parameters": parameters}


def _allowed(name: str, root: Path | None) -> Path:
    """The same answer for a folder that is forbidden and one that is not there, so that neither can be told."""
    if root is None:
        raise InputError("This worker imports from no folder. Set its TOLMACH_IMPORT_FOLDER, or upload a zip archive.")
    folder = archive.checkpoint_folder(root / name)
    files = [(folder / file).resolve() for file in archive.NEEDED]
    if not all(file.is_relative_to(root.resolve()) and file.is_file() for file in files):
        raise InputError(f"There is no checkpoint at {name!r} within TOLMACH_IMPORT_FOLDER.")
    return folder


def _inspect(checkpoint: Checkpoint) -> int:
    """The number of its parameters. Shapes come first, so that a small file cannot make us build a huge model."""
    resolved(checkpoint.recipe().decoding.max_length_ratio)
    with torch.device("meta"):
        outline = Transformer(checkpoint.recipe().model, len(checkpoint.tokenizer()))
    with safe_open(checkpoint.verified(WEIGHTS), "pt") as stored:
        names = stored.keys()
        shapes = {name: stored.get_slice(name).get_shape() for name in names}
    for name, parameter in outline.named_parameters():
        if shapes.get(name) != list(parameter.shape):
            raise ValueError(f"{name} should be {list(parameter.shape)}, but is {shapes.get(name, 'missing')}.")
    if not all(parameter.isfinite().all() for parameter in load_model(checkpoint).parameters()):
        raise ValueError("some of its weights are not finite.")
    return sum(parameter.numel() for parameter in outline.parameters())
