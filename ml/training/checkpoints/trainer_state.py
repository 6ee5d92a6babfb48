"""All that a trainer needs to go on exactly as it would have, to and from a checkpoint's files.

The model's own file has the weights that are validated and served. The trainer's file has these tensors:

    optimizer/PARAMETER/KEY   the optimiser's state
    weights/PARAMETER         the trained weights, if the model's file has an average or an interpolation instead
    adapters/PARAMETER        the served adapters, which the model's file has merged in
    objective/...             whatever the objective keeps
    loss_scale/..., average/count
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from tolmach.ml.training.checkpoints.checkpoint import TRAINER, WEIGHTS, Checkpoint
from tolmach.ml.training.checkpoints.weights import load_weights, save_weights
from tolmach.ml.training.trainer import Trainer


def save_trainer(trainer: Trainer[Any], folder: Path) -> None:
    """Write the model's file and the trainer's file into a checkpoint's folder."""
    parameters = _trained_parameters(trainer)
    tensors = {
        "loss_scale/value": torch.tensor(trainer.loss_scale.value),
        "loss_scale/calm_updates": torch.tensor(trainer.loss_scale.finite_updates),
        "average/count": torch.tensor(trainer.average.count),
    }
    with trainer.average.swapped_in():
        save_weights(trainer.model, folder / WEIGHTS)
        if trainer.model.adapted:  # once merged, adapters cannot be taken out again
            tensors |= {f"adapters/{name}": parameter.detach().clone() for name, parameter in parameters.items()}
    tensors |= with_prefix("objective", trainer.objective.state_dict())
    for name, parameter in parameters.items():
        tensors |= with_prefix(f"optimizer/{name}", trainer.optimizer.state.get(parameter, {}))
        if trainer.average.replaces_weights:
            tensors[f"weights/{name}"] = parameter.detach()
    save_file(tensors, folder / TRAINER)


@torch.no_grad()
def load_trainer(trainer: Trainer[Any], checkpoint: Checkpoint) -> None:
    """Put a trainer back into the state of a checkpoint. A model with adapters must already have its base's weights."""
    tensors = load_file(checkpoint.verified(TRAINER))
    if trainer.model.adapted:
        _overwrite_parameters(trainer, without_prefix("adapters", tensors))
    else:
        load_weights(trainer.model, checkpoint.verified(WEIGHTS))
    if trained_weights := without_prefix("weights", tensors):  # so what the model has now is the average
        trainer.average.restore_from_model(int(tensors["average/count"]))
        _overwrite_parameters(trainer, trained_weights)
    trainer.loss_scale.value = float(tensors["loss_scale/value"])
    trainer.loss_scale.finite_updates = int(tensors["loss_scale/calm_updates"])
    _load_optimizer_state(trainer, tensors, leave_out=())
    trainer.objective.load_state_dict(without_prefix("objective", tensors))


def load_optimizer(trainer: Trainer[Any], checkpoint: Checkpoint, leave_out: Collection[str]) -> None:
    """Take over the optimiser's state from another run, but for the parameters in `leave_out` and any resized ones."""
    with safe_open(checkpoint.verified(WEIGHTS), "pt") as stored:
        shapes = {name: tuple(stored.get_slice(name).get_shape()) for name in stored.keys()}  # noqa: SIM118
    # A fused optimiser checks no shapes, and would write past the end of a smaller state.
    parameters = _trained_parameters(trainer)
    resized = [name for name, parameter in parameters.items() if name in shapes and shapes[name] != parameter.shape]
    _load_optimizer_state(trainer, load_file(checkpoint.verified(TRAINER)), {*leave_out, *resized})


def with_prefix(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return the tensors under the names `prefix/NAME`, so that several sets of them can share a file."""
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def without_prefix(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return only the tensors that are named `prefix/NAME`, each under its `NAME`."""
    start = f"{prefix}/"
    return {name.removeprefix(start): tensor for name, tensor in tensors.items() if name.startswith(start)}


def _load_optimizer_state(trainer: Trainer[Any], tensors: Mapping[str, Tensor], leave_out: Collection[str]) -> None:
    # Files name a parameter, where the optimiser numbers it.
    indices = {name: index for index, name in enumerate(_trained_parameters(trainer)) if name not in leave_out}
    state: dict[int, dict[str, Tensor]] = defaultdict(dict)
    for stored_name, tensor in without_prefix("optimizer", tensors).items():
        name, key = stored_name.split("/")
        if name in indices:
            state[indices[name]][key] = tensor.clone()  # the file is mapped, and will be pruned
    initial = trainer.optimizer.state_dict()
    trainer.optimizer.load_state_dict(initial | {"state": initial["state"] | state})


def _overwrite_parameters(trainer: Trainer[Any], tensors: Mapping[str, Tensor]) -> None:
    for name, parameter in _trained_parameters(trainer).items():
        parameter.copy_(tensors[name])


def _trained_parameters(trainer: Trainer[Any]) -> dict[str, Tensor]:
    return {name: parameter for name, parameter in trainer.model.named_parameters() if parameter.requires_grad}
