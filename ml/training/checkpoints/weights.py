"""Models to and from safetensors."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from tolmach.ml.families.building import build_network
from tolmach.ml.nn.network import Network, TextNetwork
from tolmach.ml.training.checkpoints.checkpoint import WEIGHTS, Checkpoint


def save_weights(model: Network, path: Path) -> None:
    save_file({name: weight.contiguous() for name, weight in model.weights_to_store().items()}, path)


@torch.no_grad()
def load_weights(model: Network, path: Path) -> None:
    stored = load_file(path)
    for name, parameter in model.weights_to_overwrite().items():
        parameter.copy_(stored[name])


@torch.no_grad()
def load_mean_weights(model: Network, paths: Sequence[Path]) -> None:
    """A running mean, which needs one file in memory at a time, and returns equal weights exactly."""
    load_weights(model, paths[0])
    for count, path in enumerate(paths[1:], 2):
        stored = load_file(path)
        for name, parameter in model.weights_to_overwrite().items():
            if parameter.is_floating_point():
                parameter.lerp_(stored[name].to(parameter), 1 / count)


def load_model(checkpoint: Checkpoint) -> TextNetwork:
    """The checkpoint's model on the CPU, in evaluation mode."""
    model = build_network(checkpoint.recipe(), checkpoint.tokenizer())
    load_weights(model, checkpoint.verified(WEIGHTS))
    return model.eval()
