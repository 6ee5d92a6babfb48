"""Starting a run from another's checkpoint."""

import logging
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from tolmach.ml.core.errors import InputError
from tolmach.ml.nn.flows.initialization import Standardizing
from tolmach.ml.tasks.tune.recipe import TuningSettings
from tolmach.ml.training.checkpoints.checkpoint import PROGRESS, TRAINER, Checkpoint
from tolmach.ml.training.checkpoints.trainer_state import load_optimizer
from tolmach.ml.training.progress import ModelProgress, Stagnation
from tolmach.ml.training.trainer import Trainer

_LISTED = 8  # weights in one message
_OF_LANGUAGES = ("language_embedding", "output.language_head")  # a tuning may add these, or languages to them

log = logging.getLogger(__name__)


@torch.no_grad()
def take_weights(model: nn.Module, base: nn.Module, reinitialize: Sequence[str]) -> None:
    """Every weight comes from the base or is named to start afresh. None stays random by accident."""
    theirs = dict(base.named_parameters(remove_duplicate=False))
    fresh, misfits = _named(model, reinitialize, "reinitialize"), []
    for name, parameter in model.named_parameters():
        if name in fresh or (name.startswith(_OF_LANGUAGES) and not _fits(parameter, theirs.get(name))):
            continue
        if _fits(parameter, theirs.get(name)):
            parameter.copy_(theirs[name])
        else:
            found = list(theirs[name].shape) if name in theirs else "missing"
            misfits.append(f"{name} is {list(parameter.shape)} here and {found} there")
    for name, layer in model.named_modules():  # one that has the base's scale must not take another from data
        if isinstance(layer, Standardizing) and not misfits and f"{name}.shift" not in fresh:
            layer.initialized.copy_(base.get_buffer(f"{name}.initialized"))
    if misfits:
        raise InputError(
            f"The base's weights do not fit this model: {_some(misfits, '; ')}. "
            "Keep the base's sizes, or name these in tuning.reinitialize."
        )
    if unused := [name for name, _ in base.named_parameters() if name not in dict(model.named_parameters())]:
        log.warning("This model has no place for these weights of the base: %s.", _some(unused, ", "))


def _fits(parameter: torch.Tensor, theirs: torch.Tensor | None) -> bool:
    return theirs is not None and theirs.shape == parameter.shape


def freeze(model: nn.Module, prefixes: Sequence[str]) -> None:
    frozen = _named(model, prefixes, "freeze")
    for name, parameter in model.named_parameters():
        parameter.requires_grad_(parameter.requires_grad and name not in frozen)
    if not any(parameter.requires_grad for parameter in model.parameters()):
        raise InputError("tuning.freeze leaves nothing to train. Freeze less.")


def first_progress(trainer: Trainer[Any], base: Checkpoint, settings: TuningSettings) -> ModelProgress:
    """With what the recipe keeps of the base's run, whose optimiser it loads into the trainer."""
    progress = ModelProgress(baseline_due=True)
    if not settings.keep:
        return progress
    if TRAINER not in base.manifest.sha256:
        raise InputError(
            "tuning.keep needs the state of the base's run, which an imported model and a mean of checkpoints lack. "
            "Name one of its job's other checkpoints as NAME@ID."
        )
    old = ModelProgress.model_validate_json(base.verified(PROGRESS).read_bytes())
    if "optimizer" in settings.keep:
        load_optimizer(trainer, base, leave_out=_named(trainer.model, settings.reinitialize, "reinitialize"))
    if "schedule" in settings.keep:
        progress.earlier_updates, progress.plateaus = old.earlier_updates + old.step, old.plateaus
    if "best_score" in settings.keep:
        progress.early_stopping, progress.plateau = (
            Stagnation(best=old.early_stopping.best),
            Stagnation(best=old.plateau.best),
        )
    if "data_position" in settings.keep:
        progress.position, progress.earlier_epochs = old.position, old.position.epochs_done
    return progress


def _named(model: nn.Module, prefixes: Sequence[str], field: str) -> set[str]:
    """The weights under these prefixes. A tied one is found by any of its names, and given under its first."""
    # A Hugging Face stack also holds the embedding, which naming the stack must not reach.
    aliases = {name: p for name, p in model.named_parameters(remove_duplicate=False) if ".embed_tokens." not in name}
    chosen: set[int] = set()
    for prefix in prefixes:
        # Whole parts of a name, or `layers.1` would take `layers.10` along.
        if not (found := {id(p) for name, p in aliases.items() if f"{name}.".startswith(f"{prefix.rstrip('.')}.")}):
            starts = dict.fromkeys(".".join(name.removesuffix(".weight").split(".")[:3]) for name in aliases)
            raise InputError(f"tuning.{field} names {prefix!r}, but the weights start with {', '.join(starts)}.")
        chosen |= found
    return {name for name, parameter in model.named_parameters() if id(parameter) in chosen}


def _some(items: list[str], separator: str) -> str:
    return separator.join(items[:_LISTED]) + (f"{separator}and {len(items) - _LISTED} more" if items[_LISTED:] else "")
