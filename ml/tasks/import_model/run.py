"""The `import` job: a model from elsewhere becomes a version here."""

from collections.abc import Iterable, Iterator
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

PRETRAINED_LENGTH_RATIO = 3.0


def import_model(recipe: ImportRecipe, plan: Plan, report: Report) -> ImportResult:
    scratch = plan.folder / SCRATCH
    with _blaming_the_files():
        if recipe.file:
            folder = archive.unpack(plan.files[recipe.file].path, plan.files[recipe.file].name, scratch / "archive")
        elif recipe.repository:
            folder = hub.download(recipe.repository, recipe.revision, scratch / "download", Heartbeat(report))
        else:
            folder = _allowed(resolved_value(recipe.folder), plan.import_folder)
        theirs = recipe.repository or _is_hugging_face_folder(folder)
        original = _convert(recipe, folder, scratch) if theirs else _ours(recipe, folder)
        own, metadata = original.manifest.languages, original.metadata()
        recipe = recipe.with_values({"source_language": own.source or None, "target_language": own.target or None})
        parameters = _inspect(original)

    plan.announce(recipe, report, original.signature())
    report(Started(step=0, fraction=0))
    path = f"{CHECKPOINTS}/step-{metadata.step}"
    digest = original.copy_for_serving(plan.folder / path).manifest.sha256[WEIGHTS]
    facts = metadata.model_dump(include={"step", "averaged", "metric", "score"})
    report(Saved(path=path, best=True, weights_sha256=digest, **facts))
    return ImportResult.model_validate({"best": metadata.model_dump(), "parameters": parameters})


def _is_hugging_face_folder(folder: Path) -> bool:
    """Return whether the folder has a `config.json` without being a checkpoint, which has a file of that name too."""
    is_checkpoint = (folder / MANIFEST).exists() and (folder / METADATA).exists()
    return (folder / architectures.CONFIG).exists() and not is_checkpoint


def _ours(recipe: ImportRecipe, folder: Path) -> ModelCheckpoint:
    own = (checkpoint := ModelCheckpoint(folder)).manifest.languages
    wanted = LanguagePair(source=recipe.source_language or own.source, target=recipe.target_language or own.target)
    if not own.fits(wanted):
        raise InputError(f"The model translates {own}. Leave source_language and target_language out.")
    if recipe.prefix is not None or recipe.decoding.model_dump(exclude_none=True):
        raise InputError("A Tolmach model brings its own settings. Leave 'prefix' and 'decoding' out.")
    return checkpoint


def _convert(recipe: ImportRecipe, folder: Path, scratch: Path) -> ModelCheckpoint:
    if not (recipe.source_language and recipe.target_language):
        raise InputError("Give a Hugging Face model its source_language and target_language.")
    languages = LanguagePair(source=recipe.source_language, target=recipe.target_language)
    network, tokenizer = hub.read(folder, languages, recipe.prefix, scratch / "small")
    recipe = recipe.with_values(
        {"decoding.max_length_ratio": recipe.decoding.max_length_ratio or PRETRAINED_LENGTH_RATIO}
    )
    config = TextModelConfig(model=PretrainedSettings(), decoding=recipe.decoding)
    with new_checkpoint(
        scratch / "converted", recipe, tokenizer, languages, CheckpointMetadata(step=0), config=config
    ) as draft:
        save_weights(network, draft / WEIGHTS)
    return ModelCheckpoint(scratch / "converted")


def _allowed(name: str, root: Path | None) -> Path:
    """The same answer for a folder that is forbidden and one that is not there, so that neither can be told."""
    if root is None:
        raise InputError("This worker imports from no folder. Set its TOLMACH_IMPORT_FOLDER.")
    folder = archive.checkpoint_folder(root / name)
    files: Iterable[Path] = [
        *(folder / file for file in archive.NEEDED),
        *filter(Path.exists, (folder / file for file in archive.OPTIONAL)),
    ]
    if _is_hugging_face_folder(folder):
        files = [
            *filter(Path.exists, (folder / file for file in architectures.SMALL_FILES)),
            *hub.weight_files(folder),
        ]
    if not all(file.resolve().is_relative_to(root.resolve()) and file.is_file() for file in files):
        raise InputError(f"There is no model at {name!r} within TOLMACH_IMPORT_FOLDER.")
    return folder


@contextmanager
def _blaming_the_files() -> Iterator[None]:
    """Anyone can make files with the right names and hashes, and each library refuses them in its own way."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno and not isinstance(error, FileNotFoundError):
            raise  # the disk's fault
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(f"These files do not make a model that Tolmach can read: {reason}") from None


def _inspect(checkpoint: ModelCheckpoint) -> int:
    """The number of its parameters. Shapes come first, so that a small file cannot make us build a huge model."""
    checkpoint.verify_parts()
    read_recipe(checkpoint)  # which a tuning will read
    with torch.device("meta"):
        outline = checkpoint.build_network()
    with safe_open(checkpoint.verified(WEIGHTS), "pt") as stored:
        names = stored.keys()
        shapes = {name: stored.get_slice(name).get_shape() for name in names}
    for name, parameter in outline.weights_to_overwrite().items():
        if shapes.get(name) != list(parameter.shape):
            raise ValueError(f"{name} should be {list(parameter.shape)}, but is {shapes.get(name, 'missing')}.")
    if spare := shapes.keys() - outline.weights_to_overwrite().keys():
        raise ValueError(f"it has no place for {min(spare)}.")
    load_weights(model := checkpoint.build_network(), checkpoint.verified(WEIGHTS))
    if not all(parameter.isfinite().all() for parameter in model.parameters()):
        raise ValueError("some of its weights are not finite.")
    return sum(parameter.numel() for parameter in outline.parameters())
