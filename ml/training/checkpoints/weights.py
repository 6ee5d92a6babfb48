"""A network's weights, to and from safetensors files."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from tolmach.ml.nn.network import Network


def save_weights(network: Network, path: Path) -> None:
    """Write the network's weights to a file, with any adapters merged in."""
    save_file({name: weight.contiguous() for name, weight in network.weights_to_store().items()}, path)


@torch.no_grad()
def load_weights(network: Network, path: Path) -> None:
    """Overwrite the network's weights with those of a file."""
    stored = load_file(path)
    for name, weight in network.weights_to_overwrite().items():
        weight.copy_(stored[name])


@torch.no_grad()
def load_mean_weights(network: Network, paths: Sequence[Path]) -> None:
    """Overwrite the network's weights with the mean of those of several files.

    It is a running mean, which needs one file in memory at a time, and gives equal weights back exactly.
    """
    load_weights(network, paths[0])
    for count, path in enumerate(paths[1:], 2):
        stored = load_file(path)
        for name, weight in network.weights_to_overwrite().items():
            if weight.is_floating_point():
                weight.lerp_(stored[name].to(weight), 1 / count)
