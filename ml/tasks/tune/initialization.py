"""The state in which a tuning starts: its base's weights, and whatever it keeps of its base's run."""

import logging
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_tags import closest
from tolmach.ml.data.tokenizers.special_ids import LANGUAGES
from tolmach.ml.families.checkpoint import ModelCheckpoint, load_network
from tolmach.ml.nn.flows.initialization import Standardizing
from tolmach.ml.nn.network import TextNetwork
from tolmach.ml.tasks.train.preparation import PreparedRun
from tolmach.ml.tasks.tune.recipe import TuneRecipe, TuningSettings
from tolmach.ml.training.checkpoints.checkpoint import PROGRESS, TRAINER, Checkpoint
from tolmach.ml.training.checkpoints.trainer_state import load_optimizer
from tolmach.ml.training.progress import ModelProgress, Stagnation
from tolmach.ml.training.trainer import Trainer

_MAX_LISTED_WEIGHTS = 8  # in one message
_LANGUAGE_WEIGHTS = ("language_embedding", "output.language_head")  # a tuning may add these, or languages to them

log = logging.getLogger(__name__)


def initialize_from_base(network: TextNetwork, base: ModelCheckpoint, prepared: PreparedRun[TuneRecipe]) -> None:
    """Give a new network its base's weights, add any adapters, and freeze what the tuning does not train."""
    tuning = prepared.recipe.tuning
    base_network = load_network(base)
    base.family.extend_embeddings(base_network, base.tokenizer(), prepared.tokenizer)
    copy_weights(network, base_network, tuning.reinitialize)
    _widen_language_masks(network, base_network, base.manifest.languages.target, prepared)
    if tuning.lora:
        base.family.add_adapters(network, tuning.lora)
    _freeze(network, tuning.freeze)


@torch.no_grad()
def copy_weights(network: nn.Module, base: nn.Module, reinitialize: Sequence[str]) -> None:
    """Copy the base's weights into the network, but for those whose names start as one of `reinitialize` does.

    Raise `InputError` if the base lacks any other weight or has it in another shape, so that none stays random by
    accident.
    """
    base_parameters = dict(base.named_parameters(remove_duplicate=False))
    reinitialized = _find_weights(network, reinitialize, "reinitialize")
    mismatches = []
    for name, parameter in network.named_parameters():
        if name in reinitialized:
            continue
        base_parameter: Tensor | None = base_parameters.get(name)
        if base_parameter is not None and base_parameter.shape == parameter.shape:
            parameter.copy_(base_parameter)
        elif not name.startswith(_LANGUAGE_WEIGHTS):
            base_shape = "missing" if base_parameter is None else list(base_parameter.shape)
            mismatches.append(f"{name} is {list(parameter.shape)} here and {base_shape} there")
    if mismatches:
        raise InputError(
            f"The base's weights do not fit this model: {_list_first_few(mismatches, '; ')}. "
            "Keep the base's sizes, or name these in tuning.reinitialize."
        )

    for name, layer in network.named_modules():  # one that has the base's scale must not take another from the data
        if isinstance(layer, Standardizing) and f"{name}.shift" not in reinitialized:
            layer.initialized.copy_(base.get_buffer(f"{name}.initialized"))
    parameters = dict(network.named_parameters())
    if unused := [name for name, _ in base.named_parameters() if name not in parameters]:
        log.warning("This model has no place for these weights of the base: %s.", _list_first_few(unused, ", "))


def _widen_language_masks(
    network: TextNetwork, base_network: TextNetwork, base_target: str, prepared: PreparedRun[TuneRecipe]
) -> None:
    """Let each language of a multilingual network also use the tokens that its base could write in that language."""
    multilingual, directions = prepared.recipe.multilingual, prepared.signature.directions
    if not multilingual:
        return
    masks = resolved_value(network.output.allowed)  # [languages, vocabulary], True for a token that may be written
    base_masks = base_network.output.allowed
    if base_masks is not None:  # the base's languages come first
        masks[: len(base_masks)] |= base_masks
        return
    # Nothing says which tokens of its one language the base has learned, so that language may use all.
    same_targets = closest(base_target, (direction.target for direction in directions))
    for direction in directions:
        if direction.target in same_targets:
            masks[LANGUAGES.index(multilingual.token(direction))] = True


def _freeze(network: nn.Module, prefixes: Sequence[str]) -> None:
    """Stop the training of the weights whose names have these prefixes. Raise `InputError` if that is all of them."""
    frozen = _find_weights(network, prefixes, "freeze")
    for name, parameter in network.named_parameters():
        if name in frozen:
            parameter.requires_grad_(False)
    if not any(parameter.requires_grad for parameter in network.parameters()):
        raise InputError("tuning.freeze leaves nothing to train. Freeze less.")


def restore_base_run(trainer: Trainer[Any], base: Checkpoint, settings: TuningSettings) -> ModelProgress:
    """Return a tuning's first progress, with the states of the base's run that `tuning.keep` names.

    If it names the optimiser's state, that is loaded into the trainer.
    """
    progress = ModelProgress(baseline_due=True)
    if not settings.keep:
        return progress
    if TRAINER not in base.manifest.sha256:
        raise InputError(
            "tuning.keep needs the state of the base's run, which an imported model and a mean of checkpoints lack. "
            "Name one of its job's other checkpoints as NAME@ID."
        )
    base_progress = ModelProgress.model_validate_json(base.verified(PROGRESS).read_bytes())
    if "optimizer" in settings.keep:
        load_optimizer(trainer, base, leave_out=_find_weights(trainer.model, settings.reinitialize, "reinitialize"))
    if "schedule" in settings.keep:
        progress.earlier_updates = base_progress.earlier_updates + base_progress.step
        progress.plateaus = base_progress.plateaus
    if "best_score" in settings.keep:
        progress.early_stopping = Stagnation(best=base_progress.early_stopping.best)
        progress.plateau = Stagnation(best=base_progress.plateau.best)
    if "data_position" in settings.keep:
        progress.position = base_progress.position
        progress.earlier_epochs = base_progress.position.epochs_done
    return progress


def _find_weights(network: nn.Module, prefixes: Sequence[str], field: str) -> set[str]:
    """Return the names of the weights that have these prefixes, which the recipe gives as `tuning.<field>`.

    A tied weight is found by any of its names, and returned under its first. Raise `InputError` for a prefix that no
    weight has.
    """
    # A Hugging Face stack also holds the embedding, which naming the stack must not reach.
    parameters = {
        name: parameter
        for name, parameter in network.named_parameters(remove_duplicate=False)
        if ".embed_tokens." not in name
    }
    chosen_ids: set[int] = set()
    for prefix in prefixes:
        # Only whole parts of a name match, or `layers.1` would take `layers.10` along.
        dotted_prefix = prefix.rstrip(".") + "."
        matches = [parameter for name, parameter in parameters.items() if f"{name}.".startswith(dotted_prefix)]
        if not matches:
            known_prefixes = ", ".join(dict.fromkeys(map(_first_parts, parameters)))
            raise InputError(f"tuning.{field} names {prefix!r}, but the weights start with {known_prefixes}.")
        chosen_ids.update(map(id, matches))
    return {name for name, parameter in network.named_parameters() if id(parameter) in chosen_ids}


def _first_parts(weight_name: str) -> str:
    """Return as much of a weight's name as tells its layer, such as `decoder.layers.0`."""
    parts = weight_name.removesuffix(".weight").split(".")
    return ".".join(parts[:3])


def _list_first_few(items: list[str], separator: str) -> str:
    """Return the first few items as one text, which ends with the number of any others."""
    listed = items[:_MAX_LISTED_WEIGHTS]
    if len(items) > len(listed):
        listed.append(f"and {len(items) - len(listed)} more")
    return separator.join(listed)
