"""Models and optimisers to and from safetensors. A tied weight is stored once, under its first name."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import nn

from tolmach.ml.checkpoints.folder import WEIGHTS, Checkpoint
from tolmach.ml.models.transformer import Transformer


def save_weights(model: nn.Module, path: Path) -> None:
    save_file({name: parameter.detach() for name, parameter in model.named_parameters()}, path)


@torch.no_grad()
def load_weights(model: nn.Module, path: Path) -> None:
    stored = load_file(path)
    for name, parameter in model.named_parameters():
        parameter.copy_(stored[name])


def load_model(checkpoint: Checkpoint) -> Transformer:
    """The checkpoint's model on the CPU, in evaluation mode."""
    model = Transformer(checkpoint.recipe().model, len(checkpoint.tokenizer()))
    load_weights(model, checkpoint.verified(WEIGHTS))
    return model.eval()


def save_optimizer(optimizer: torch.optim.Optimizer, model: nn.Module, path: Path) -> None:
    tensors = {
        f"{name}/{key}": value
        for name, parameter in model.named_parameters()
        for key, value in optimizer.state[parameter].items()
    }
    save_file(tensors, path)


def load_optimizer(optimizer: torch.optim.Optimizer, model: nn.Module, path: Path) -> None:
    parameters = dict(model.named_parameters())
    for stored_name, value in load_file(path).items():
        name, key = stored_name.split("/")
        optimizer.state[parameters[name]][key] = value.to(parameters[name].device, copy=True)
