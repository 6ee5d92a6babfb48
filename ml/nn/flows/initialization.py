"""Layers that take their first scale and shift from data (Salimans and Kingma, 2016)."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

_SMALLEST_DEVIATION = 1e-4  # of a feature, so that a constant one is not scaled without bound


class Standardizing(nn.Module):
    """Scales and shifts each feature of [rows, features, ...]."""

    initialized: Tensor  # stored with the weights, so that no later run does it again

    def __init__(self, features: int, deviation: float = 1) -> None:
        super().__init__()
        self.deviation, self.due = deviation, False
        self.log_scale = nn.Parameter(torch.full([features], deviation).log())
        self.shift = nn.Parameter(torch.zeros(features))
        self.register_buffer("initialized", torch.tensor(False))

    def standardized(self, x: Tensor) -> Tensor:
        if self.due:
            deviation, mean = torch.std_mean(x.movedim(1, 0).flatten(1), dim=1, correction=0)
            scale = self.deviation / deviation.clamp(min=_SMALLEST_DEVIATION)
            self.log_scale.copy_(scale.log())
            self.shift.copy_(-mean * scale)
            self.initialized.fill_(True)
            self.due = False
        return torch.addcmul(along_features(self.shift, x), x, along_features(self.log_scale.exp(), x))


class NormalizedLinear(nn.Module):
    """A linear layer whose rows have a direction and a length of their own."""

    def __init__(self, inputs: int, outputs: int, deviation: float) -> None:
        super().__init__()
        self.direction = nn.Parameter(torch.randn(outputs, inputs) * inputs**-0.5)
        self.length = Standardizing(outputs, deviation)

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):  # densities are taken of the result
            return self.length.standardized(x.to(self.direction.dtype) @ nn.functional.normalize(self.direction).T)


def along_features(values: Tensor, x: Tensor) -> Tensor:
    return values.view(-1, *[1] * (x.dim() - 2))


def uninitialized(*parts: nn.Module) -> list[Standardizing]:
    layers = (layer for part in parts for layer in part.modules() if isinstance(layer, Standardizing))
    return [layer for layer in layers if not layer.initialized]


@contextmanager
def initializing(model: nn.Module, layers: list[Standardizing]) -> Iterator[None]:
    """Within the block, each of these layers sets itself from the first input that reaches it."""
    was_training = model.training
    model.eval()
    for layer in layers:
        layer.due = True
    try:
        with torch.no_grad():
            yield
    finally:
        model.train(was_training)
        for layer in layers:
            layer.due = False
