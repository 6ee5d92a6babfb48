"""All that a trainer needs to go on exactly as it would have, to and from a checkpoint's files."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from tolmach.ml.checkpoints.folder import TRAINER, WEIGHTS, Checkpoint
from tolmach.ml.checkpoints.weights import load_weights, save_weights
from tolmach.ml.training.trainer import Trainer


def save_trainer(trainer: Trainer[Any], folder: Path) -> None:
    """The model's own file gets the weights that are scored and served: the moving average, if there is one."""
    with trainer.average.in_model():
        save_weights(trainer.model, folder / WEIGHTS)
    tensors = {
        "loss_scale/value": torch.tensor(trainer.loss_scale.value),
        "loss_scale/calm_updates": torch.tensor(trainer.loss_scale.calm_updates),
        "average/count": torch.tensor(trainer.average.count),
    }
    for name, parameter in zip(_names(trainer), trainer.parameters, strict=True):
        state = trainer.optimizer.state.get(parameter, {})
        tensors |= {f"optimizer/{name}/{key}": value for key, value in state.items()}
        if trainer.average.count:
            tensors[f"weights/{name}"] = parameter.detach()
    save_file(tensors, folder / TRAINER)


@torch.no_grad()
def load_trainer(trainer: Trainer[Any], checkpoint: Checkpoint) -> None:
    load_weights(trainer.model, checkpoint.verified(WEIGHTS))
    tensors, names = load_file(checkpoint.verified(TRAINER)), _names(trainer)
    trainer.loss_scale.value = float(tensors["loss_scale/value"])
    trainer.loss_scale.calm_updates = int(tensors["loss_scale/calm_updates"])
    if count := int(tensors["average/count"]):
        trainer.average.start(count)
        for name, parameter in zip(names, trainer.parameters, strict=True):
            parameter.copy_(tensors[f"weights/{name}"])
    _set_optimizer(trainer, tensors, ())


def load_optimizer(trainer: Trainer[Any], checkpoint: Checkpoint, leave_out: Collection[str]) -> None:
    """From another run, which may have trained other weights."""
    _set_optimizer(trainer, load_file(checkpoint.verified(TRAINER)), leave_out)


def _set_optimizer(trainer: Trainer[Any], tensors: dict[str, Tensor], leave_out: Collection[str]) -> None:
    numbers = {name: number for number, name in enumerate(_names(trainer)) if name not in leave_out}
    state: dict[int, dict[str, Tensor]] = defaultdict(dict)
    for stored_name, value in tensors.items():
        part, name, *key = stored_name.split("/")
        if part == "optimizer" and name in numbers:
            state[numbers[name]][key[0]] = value.clone()  # the file is mapped, and will be pruned
    fresh = trainer.optimizer.state_dict()
    trainer.optimizer.load_state_dict(fresh | {"state": fresh["state"] | state})


def _names(trainer: Trainer[Any]) -> list[str]:
    return [name for name, parameter in trainer.model.named_parameters() if parameter.requires_grad]
