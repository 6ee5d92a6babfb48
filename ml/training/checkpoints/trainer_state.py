"""All that a trainer needs to go on exactly as it would have, to and from a checkpoint's files."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from tolmach.ml.training.checkpoints.checkpoint import TRAINER, WEIGHTS, Checkpoint
from tolmach.ml.training.checkpoints.weights import load_weights, save_weights
from tolmach.ml.training.trainer import Trainer

_OBJECTIVE = "objective/"


def save_trainer(trainer: Trainer[Any], folder: Path) -> None:
    """The model's own file gets the weights that are scored and served: any moving average or interpolation."""
    with trainer.average.in_model():
        save_weights(trainer.model, folder / WEIGHTS)
        # Once merged, adapters cannot be taken out again.
        adapters = {f"adapters/{name}": p.detach().clone() for name, p in _named(trainer) if trainer.model.adapted}
    tensors = adapters | {
        "loss_scale/value": torch.tensor(trainer.loss_scale.value),
        "loss_scale/calm_updates": torch.tensor(trainer.loss_scale.calm_updates),
        "average/count": torch.tensor(trainer.average.count),
    }
    tensors |= {_OBJECTIVE + name: tensor for name, tensor in trainer.objective.state().items()}
    for name, parameter in _named(trainer):
        state = trainer.optimizer.state.get(parameter, {})
        tensors |= {f"optimizer/{name}/{key}": value for key, value in state.items()}
        if trainer.average.replaces_weights:
            tensors[f"weights/{name}"] = parameter.detach()
    save_file(tensors, folder / TRAINER)


@torch.no_grad()
def load_trainer(trainer: Trainer[Any], checkpoint: Checkpoint) -> None:
    """A model with adapters must already have its base's weights."""
    tensors = load_file(checkpoint.verified(TRAINER))
    if trainer.model.adapted:
        for name, parameter in _named(trainer):
            parameter.copy_(tensors[f"adapters/{name}"])
    else:
        load_weights(trainer.model, checkpoint.verified(WEIGHTS))
    trainer.loss_scale.value = float(tensors["loss_scale/value"])
    trainer.loss_scale.calm_updates = int(tensors["loss_scale/calm_updates"])
    if any(name.startswith("weights/") for name in tensors):
        trainer.average.restore(int(tensors["average/count"]))
        for name, parameter in _named(trainer):
            parameter.copy_(tensors[f"weights/{name}"])
    _set_optimizer(trainer, tensors, ())
    trainer.objective.restore({n.removeprefix(_OBJECTIVE): t for n, t in tensors.items() if n.startswith(_OBJECTIVE)})


def load_optimizer(trainer: Trainer[Any], checkpoint: Checkpoint, leave_out: Collection[str]) -> None:
    """From another run, which may have trained other weights, or fewer rows of one."""
    with safe_open(checkpoint.verified(WEIGHTS), "pt") as theirs:
        shapes = {name: tuple(theirs.get_slice(name).get_shape()) for name in theirs.keys()}  # noqa: SIM118
    # A fused optimiser checks no shapes, and would write past the end of a smaller state.
    resized = [name for name, parameter in _named(trainer) if shapes.get(name, parameter.shape) != parameter.shape]
    _set_optimizer(trainer, load_file(checkpoint.verified(TRAINER)), {*leave_out, *resized})


def _set_optimizer(trainer: Trainer[Any], tensors: dict[str, Tensor], leave_out: Collection[str]) -> None:
    numbers = {name: number for number, (name, _) in enumerate(_named(trainer)) if name not in leave_out}
    state: dict[int, dict[str, Tensor]] = defaultdict(dict)
    for stored_name, value in tensors.items():
        part, name, *key = stored_name.split("/")
        if part == "optimizer" and name in numbers:
            state[numbers[name]][key[0]] = value.clone()  # the file is mapped, and will be pruned
    fresh = trainer.optimizer.state_dict()
    trainer.optimizer.load_state_dict(fresh | {"state": fresh["state"] | state})


def _named(trainer: Trainer[Any]) -> list[tuple[str, Tensor]]:
    return [(name, parameter) for name, parameter in trainer.model.named_parameters() if parameter.requires_grad]
