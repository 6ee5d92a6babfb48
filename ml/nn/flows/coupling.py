"""Couplings: some features pass unchanged, and decide how the rest are scaled and shifted (Dinh et al., 2017)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Literal, Self

import torch
from torch import Tensor, nn

from tolmach.ml.nn.flows.flow import ContextT, Flow, FlowOutput

# What a network's output s scales by: sigmoid(s + 2); 1 + tanh(s / 2), which starts as the identity; or nothing.
ScaleFunction = Literal["sigmoid", "tanh", "none"]


@dataclass(frozen=True)
class FeatureSplit:
    """Which features a coupling keeps as they are, and which it changes."""

    num_features: int
    kept: slice
    changed: slice

    @classmethod
    def at(cls, num_features: int, num_kept: int) -> Self:
        """Return the split that keeps so many of the first features."""
        return cls(num_features, slice(0, num_kept), slice(num_kept, num_features))

    @classmethod
    def halves(cls, num_features: int) -> Self:
        """Return the split that keeps the first half of the features, rounded up."""
        return cls.at(num_features, (num_features + 1) // 2)

    @classmethod
    def alternating(cls, num_features: int) -> Self:
        """Return the split that keeps the features of even index."""
        return cls(num_features, slice(0, num_features, 2), slice(1, num_features, 2))

    def swapped(self) -> "FeatureSplit":
        """Return the split that changes what this one keeps."""
        return FeatureSplit(self.num_features, self.changed, self.kept)

    def sizes(self) -> tuple[int, int]:
        """Return the numbers of kept and of changed features."""
        features = range(self.num_features)
        return len(features[self.kept]), len(features[self.changed])


class Coupling(Flow[ContextT]):
    """An affine or additive coupling. Its network reads the kept features and the context."""

    def __init__(self, split: FeatureSplit, network: nn.Module, scale: ScaleFunction) -> None:
        super().__init__()
        self.split = split
        self.network = network
        self.scale = scale

    def forward(self, x: Tensor, context: ContextT) -> FlowOutput:
        shift, log_scale = self._shift_and_log_scale(x, context)
        changed = torch.addcmul(shift, x[:, self.split.changed], log_scale.exp())
        return self._with_changed(x, changed), context.per_example(log_scale)

    def inverse(self, y: Tensor, context: ContextT) -> FlowOutput:
        shift, log_scale = self._shift_and_log_scale(y, context)
        changed = (y[:, self.split.changed] - shift) * (-log_scale).exp()
        return self._with_changed(y, changed), -context.per_example(log_scale)

    def _shift_and_log_scale(self, x: Tensor, context: ContextT) -> tuple[Tensor, Tensor]:
        output = self.network(x[:, self.split.kept], context).to(x.dtype)
        if self.scale == "none":
            return output, torch.zeros_like(output)
        shift, raw_scale = output.chunk(2, dim=1)
        if self.scale == "sigmoid":
            return shift, nn.functional.logsigmoid(raw_scale + 2)
        return shift, nn.functional.logsigmoid(raw_scale) + math.log(2)  # 1 + tanh(s / 2) is 2 sigmoid(s)

    def _with_changed(self, x: Tensor, changed: Tensor) -> Tensor:
        """Return a copy of `x` with new values for the changed features."""
        joined = x.clone()
        joined[:, self.split.changed] = changed
        return joined


@dataclass(frozen=True)
class CouplingFactory(Generic[ContextT]):
    """Makes couplings that have the same kind of network and scale."""

    create_network: Callable[[int, int], nn.Module]  # for so many input and output features
    scale: ScaleFunction

    def one(self, split: FeatureSplit) -> Flow[ContextT]:
        """Return a new coupling with this split."""
        num_kept, num_changed = split.sizes()
        num_outputs = num_changed if self.scale == "none" else 2 * num_changed
        return Coupling(split, self.create_network(num_kept, num_outputs), self.scale)

    def pair(self, split: FeatureSplit) -> list[Flow[ContextT]]:
        """Return two new couplings that between them change every feature."""
        return [self.one(split), self.one(split.swapped())]


def zeroed(layer: nn.Module) -> nn.Module:
    """Set a layer's weights to zero and return it. A coupling whose network ends so starts as a constant scaling."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
