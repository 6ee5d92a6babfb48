"""The `import` job: a model from elsewhere becomes a version here.

The files come from a user or from the Hugging Face hub, so nothing in them is trusted until it has been checked.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors import safe_open

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.events import Heartbeat, Report, Saved, Started
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.families.config import TextModelConfig
from tolmach.ml.families.huggingface import architectures, hub
from tolmach.ml.families.huggingface.family import PretrainedSettings
from tolmach.ml.tasks.import_model.recipe import ImportRecipe
from tolmach.ml.tasks.import_model.result import ImportResult
from tolmach.ml.tasks.parsing import read_recipe
from tolmach.ml.tasks.plan import SCRATCH, Plan
from tolmach.ml.training.checkpoints import archive
from tolmach.ml.training.checkpoints.checkpoint import (
    MANIFEST,
    METADATA,
    WEIGHTS,
    CheckpointMetadata,
    new_checkpoint,
)
from tolmach.ml.training.checkpoints.manager import CHECKPOINTS
from tolmach.ml.training.checkpoints.weights import load_weights, save_weights

PRETRAINED_LENGTH_RATIO = 3.0  # generous, because there are no training pairs to measure it on


def import_model(recipe: ImportRecipe, plan: Plan, report: Report) -> ImportResult:
    """Fetch the recipe's model, check that it can be served, and save it as the job's only checkpoint."""
    with _refuse_unreadable_files():
        folder = _fetch_files(recipe, plan, report)
        if recipe.repository or _is_hugging_face_folder(folder):
            checkpoint = _convert_from_hugging_face(recipe, folder, plan.folder / SCRATCH)
        else:
            checkpoint = _open_tolmach_checkpoint(recipe, folder)
        languages, metadata = checkpoint.manifest.languages, checkpoint.metadata()
        recipe = recipe.with_values(
            {"source_language": languages.source or None, "target_language": languages.target or None}
        )
        checkpoint.verify_parts()
        read_recipe(checkpoint)  # which a tuning will read
        num_parameters = _verify_weights(checkpoint)

    plan.report_resolved_recipe(recipe, report, checkpoint.signature())
    report(Started(step=0, fraction=0))
    path = f"{CHECKPOINTS}/step-{metadata.step}"
    saved = checkpoint.copy_for_serving(plan.folder / path)
    scores = metadata.model_dump(include={"step", "averaged", "metric", "score"})
    report(Saved(path=path, best=True, weights_sha256=saved.manifest.sha256[WEIGHTS], **scores))
    return ImportResult.model_validate({"best": metadata.model_dump(), "parameters": num_parameters})


@contextmanager
def _refuse_unreadable_files() -> Iterator[None]:
    """Turn any error within the block into an `InputError` about the files, unless it is the machine's fault.

    Anyone can make files with the right names and hashes, and each library refuses them in its own way.
    """
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno and not isinstance(error, FileNotFoundError):
            raise  # the disk has failed
        first_line, _, _ = str(error).strip().partition("\n")
        reason = first_line or type(error).__name__
        raise InputError(f"These files do not make a model that Tolmach can read: {reason}") from None


def _fetch_files(recipe: ImportRecipe, plan: Plan, report: Report) -> Path:
    """Return a folder with the model's files, after unpacking or downloading them if need be."""
    scratch = plan.folder / SCRATCH
    if recipe.file:
        upload = plan.files[recipe.file]
        return archive.unpack(upload.path, upload.name, scratch / "archive")
    if recipe.repository:
        return hub.download(recipe.repository, recipe.revision, scratch / "download", Heartbeat(report))
    return _find_in_import_folder(resolved_value(recipe.folder), plan.import_folder)


def _find_in_import_folder(name: str, import_folder: Path | None) -> Path:
    """Return the folder of the model `name`. Raise `InputError` unless all its files lie within the import folder."""
    if import_folder is None:
        raise InputError("This worker imports from no folder. Set its TOLMACH_IMPORT_FOLDER.")
    folder = archive.checkpoint_folder(import_folder / name)
    if _is_hugging_face_folder(folder):
        required_files, optional_names = list(hub.weight_files(folder)), tuple(architectures.SMALL_FILES)
    else:
        required_files, optional_names = [folder / file for file in archive.NEEDED], archive.OPTIONAL
    optional_files = [folder / file for file in optional_names if (folder / file).exists()]
    for file in [*required_files, *optional_files]:
        # A forbidden file and a missing one get the same answer, so that nobody learns what lies outside.
        if not (file.resolve().is_relative_to(import_folder.resolve()) and file.is_file()):
            raise InputError(f"There is no model at {name!r} within TOLMACH_IMPORT_FOLDER.")
    return folder


def _is_hugging_face_folder(folder: Path) -> bool:
    """Return whether the folder has a `config.json` without being a checkpoint, which has a file of that name too."""
    is_checkpoint = (folder / MANIFEST).exists() and (folder / METADATA).exists()
    return (folder / architectures.CONFIG).exists() and not is_checkpoint


def _convert_from_hugging_face(recipe: ImportRecipe, folder: Path, scratch: Path) -> ModelCheckpoint:
    """Write the Hugging Face model in `folder` as a checkpoint under `scratch`, and return that."""
    if not (recipe.source_language and recipe.target_language):
        raise InputError("Give a Hugging Face model its source_language and target_language.")
    languages = LanguagePair(source=recipe.source_language, target=recipe.target_language)
    network, tokenizer = hub.read(folder, languages, recipe.prefix, scratch / "small")
    max_length_ratio = recipe.decoding.max_length_ratio or PRETRAINED_LENGTH_RATIO
    recipe = recipe.with_values({"decoding.max_length_ratio": max_length_ratio})
    config = TextModelConfig(model=PretrainedSettings(), decoding=recipe.decoding)
    destination = scratch / "converted"
    with new_checkpoint(destination, recipe, tokenizer, languages, CheckpointMetadata(step=0), config=config) as draft:
        save_weights(network, draft / WEIGHTS)
    return ModelCheckpoint(destination)


def _open_tolmach_checkpoint(recipe: ImportRecipe, folder: Path) -> ModelCheckpoint:
    """Return the checkpoint in the folder. Raise `InputError` if the recipe would change its languages or settings."""
    checkpoint = ModelCheckpoint(folder)
    languages = checkpoint.manifest.languages
    requested = LanguagePair(
        source=recipe.source_language or languages.source, target=recipe.target_language or languages.target
    )
    if not languages.fits(requested):
        raise InputError(f"The model translates {languages}. Leave source_language and target_language out.")
    if recipe.prefix is not None or recipe.decoding.model_dump(exclude_none=True):
        raise InputError("A Tolmach model brings its own settings. Leave 'prefix' and 'decoding' out.")
    return checkpoint


def _verify_weights(checkpoint: ModelCheckpoint) -> int:
    """Return the number of the model's parameters. Raise `ValueError` unless its weights fit it and are finite."""
    # The shapes are compared on a network without storage, so that a small file cannot make us build a huge one.
    with torch.device("meta"):
        empty_network = checkpoint.build_network()
    with safe_open(checkpoint.verified(WEIGHTS), "pt") as stored:
        stored_names = stored.keys()
        stored_shapes = {name: stored.get_slice(name).get_shape() for name in stored_names}
    shapes = {name: list(weight.shape) for name, weight in empty_network.weights_to_overwrite().items()}
    for name, shape in shapes.items():
        if stored_shapes.get(name) != shape:
            raise ValueError(f"{name} should be {shape}, but is {stored_shapes.get(name, 'missing')}.")
    if unexpected := stored_shapes.keys() - shapes.keys():
        raise ValueError(f"it has no place for {min(unexpected)}.")

    network = checkpoint.build_network()
    load_weights(network, checkpoint.verified(WEIGHTS))
    if not all(parameter.isfinite().all() for parameter in network.parameters()):
        raise ValueError("some of its weights are not finite.")
    return sum(parameter.numel() for parameter in empty_network.parameters())
