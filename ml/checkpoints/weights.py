"""Models to and from safetensors. A tied weight is stored once, under its first name."""

from collections.abc import Sequence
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


@torch.no_grad()
def load_mean_weights(model: nn.Module, paths: Sequence[Path]) -> None:
    """A running mean, which needs one file in memory at a time, and returns equal weights exactly."""
    load_weights(model, paths[0])
    for count, path in enumerate(paths[1:], 2):
        stored = load_file(path)
        for name, parameter in model.named_parameters():
            parameter.lerp_(stored[name].to(parameter), 1 / count)


def load_model(checkpoint: Checkpoint) -> Transformer:
    """The checkpoint's model on the CPU, in evaluation mode."""
    model = Transformer(checkpoint.recipe().model, len(checkpoint.tokenizer()))
    load_weights(model, checkpoint.verified(WEIGHTS))
    return model.eval()
