"""Couplings: some features pass unchanged, and decide how the others are scaled and shifted (Dinh et al., 2017)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Literal, Self

import torch
from torch import Tensor, nn

from tolmach.ml.nn.flows.flow import C, Flow, Moved

# What a network's output s scales by: sigmoid(s + 2); 1 + tanh(s / 2), which starts as the identity; or nothing.
Scale = Literal["sigmoid", "tanh", "none"]


@dataclass(frozen=True)
class FeatureSplit:
    features: int
    kept: slice
    changed: slice

    @classmethod
    def at(cls, features: int, kept: int) -> Self:
        return cls(features, slice(0, kept), slice(kept, features))

    @classmethod
    def halves(cls, features: int) -> Self:
        return cls.at(features, (features + 1) // 2)

    @classmethod
    def alternating(cls, features: int) -> Self:
        return cls(features, slice(0, features, 2), slice(1, features, 2))

    def swapped(self) -> "FeatureSplit":
        return FeatureSplit(self.features, self.changed, self.kept)

    def sizes(self) -> tuple[int, int]:
        return len(range(self.features)[self.kept]), len(range(self.features)[self.changed])


class Coupling(Flow[C]):
    def __init__(self, split: FeatureSplit, network: nn.Module, scale: Scale) -> None:
        super().__init__()
        self.split, self.network, self.scale = split, network, scale

    def forward(self, x: Tensor, context: C) -> Moved:
        shift, log_scale = self._shift_and_log_scale(x, context)
        changed = torch.addcmul(shift, x[:, self.split.changed], log_scale.exp())
        return self._with(x, changed), context.per_example(log_scale)

    def inverse(self, y: Tensor, context: C) -> Moved:
        shift, log_scale = self._shift_and_log_scale(y, context)
        changed = (y[:, self.split.changed] - shift) * (-log_scale).exp()
        return self._with(y, changed), -context.per_example(log_scale)

    def _shift_and_log_scale(self, x: Tensor, context: C) -> tuple[Tensor, Tensor]:
        output = self.network(x[:, self.split.kept], context).to(x.dtype)
        if self.scale == "none":
            return output, torch.zeros_like(output)
        shift, s = output.chunk(2, dim=1)
        if self.scale == "sigmoid":
            return shift, nn.functional.logsigmoid(s + 2)
        return shift, nn.functional.logsigmoid(s) + math.log(2)  # 1 + tanh(s / 2) is 2 sigmoid(s)

    def _with(self, x: Tensor, changed: Tensor) -> Tensor:
        joined = x.clone()
        joined[:, self.split.changed] = changed
        return joined


@dataclass(frozen=True)
class CouplingFactory(Generic[C]):
    """Makes couplings of one design."""

    network: Callable[[int, int], nn.Module]  # for so many inputs and outputs; it is called with those and the context
    scale: Scale

    def one(self, split: FeatureSplit) -> Flow[C]:
        kept, changed = split.sizes()
        return Coupling(split, self.network(kept, changed * (1 if self.scale == "none" else 2)), self.scale)

    def pair(self, split: FeatureSplit) -> list[Flow[C]]:
        return [self.one(split), self.one(split.swapped())]


def zeroed(layer: nn.Module) -> nn.Module:
    """For the end of a coupling's network."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
