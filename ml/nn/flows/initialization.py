"""Layers that take their first scale and shift from a batch of data (Salimans and Kingma, 2016)."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

_SMALLEST_DEVIATION = 1e-4  # of a feature, so that a constant one is not scaled without bound


class Standardizing(nn.Module):
    """A learned scale and shift for each feature of [rows, features, ...].

    Within `initializing`, it first sets them so that its output has a mean of 0 and the given standard deviation.
    """

    initialized: Tensor  # stored with the weights, so that no later run does it again

    def __init__(self, num_features: int, deviation: float = 1) -> None:
        super().__init__()
        self.deviation = deviation
        self.awaits_batch = False
        self.log_scale = nn.Parameter(torch.full([num_features], deviation).log())
        self.shift = nn.Parameter(torch.zeros(num_features))
        self.register_buffer("initialized", torch.tensor(False))

    def standardized(self, x: Tensor) -> Tensor:
        """Return the input scaled and shifted."""
        if self.awaits_batch:
            self._initialize_from(x)
        return torch.addcmul(along_features(self.shift, x), x, along_features(self.log_scale.exp(), x))

    def _initialize_from(self, x: Tensor) -> None:
        deviation, mean = torch.std_mean(x.movedim(1, 0).flatten(1), dim=1, correction=0)  # each [features]
        scale = self.deviation / deviation.clamp(min=_SMALLEST_DEVIATION)
        self.log_scale.copy_(scale.log())
        self.shift.copy_(-mean * scale)
        self.initialized.fill_(True)
        self.awaits_batch = False


class NormalizedLinear(nn.Module):
    """A linear layer with weight normalisation: each row has a direction, and a length that is set from data."""

    def __init__(self, num_inputs: int, num_outputs: int, deviation: float) -> None:
        super().__init__()
        self.direction = nn.Parameter(torch.randn(num_outputs, num_inputs) * num_inputs**-0.5)
        self.length = Standardizing(num_outputs, deviation)

    def forward(self, x: Tensor) -> Tensor:
        """Apply the layer in its weights' own precision, also under autocast."""
        with torch.autocast(x.device.type, enabled=False):  # densities are taken of the result
            return self.length.standardized(x.to(self.direction.dtype) @ nn.functional.normalize(self.direction).T)


def along_features(values: Tensor, x: Tensor) -> Tensor:
    """Return a vector with a value for each feature, shaped to broadcast against `x`: [rows, features, ...]."""
    return values.view(-1, *[1] * (x.dim() - 2))


def uninitialized(*modules: nn.Module) -> list[Standardizing]:
    """Return the layers within these modules that have not yet taken their scale from data."""
    layers = (layer for module in modules for layer in module.modules() if isinstance(layer, Standardizing))
    return [layer for layer in layers if not layer.initialized]


@contextmanager
def initializing(network: nn.Module, layers: list[Standardizing]) -> Iterator[None]:
    """Let each of these layers set itself from the first input that reaches it within the block.

    The network is in evaluation mode meanwhile, and no gradients are recorded.
    """
    was_training = network.training
    network.eval()
    for layer in layers:
        layer.awaits_batch = True
    try:
        with torch.no_grad():
            yield
    finally:
        network.train(was_training)
        for layer in layers:
            layer.awaits_batch = False
