"""What a flow is: an invertible map from data to noise, which knows how it changes volume.

Its input is [rows, features, ...]. A row is an image or a code, or for text one packed position.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Generic, TypeVar, cast

from torch import Tensor, nn

Moved = tuple[Tensor, Tensor]  # the output, and each example's log-determinant: [batch]


class FlowContext:
    """What a flow is conditioned on. It also knows which example each row belongs to."""

    def per_example(self, values: Tensor) -> Tensor:
        """[rows, ...] is summed to [batch]."""
        return values.reshape(len(values), -1).sum(1)

    def at_every_site(self, value: Tensor, x: Tensor) -> Tensor:
        """[batch], the sum of one value over each example's positions or pixels."""
        return self.per_example((value * math.prod(x.shape[2:])).expand(len(x)))

    def normal_density(self, noise: Tensor) -> Tensor:
        """[batch], the logarithm of the standard normal's."""
        return self.per_example(-(noise.square() + math.log(2 * math.pi)) / 2)


C = TypeVar("C", bound=FlowContext)


class Flow(nn.Module, ABC, Generic[C]):
    @abstractmethod
    def forward(self, x: Tensor, context: C) -> Moved:
        """Towards the noise."""

    @abstractmethod
    def inverse(self, y: Tensor, context: C) -> Moved:
        """With the log-determinant of this direction, which is the other's negated."""

    def log_density(self, x: Tensor, context: C) -> Tensor:
        noise, log_determinant = self.forward(x, context)
        return context.normal_density(noise) + log_determinant

    def sample(self, noise: Tensor, context: C) -> tuple[Tensor, Tensor]:
        """What the noise stands for, and the log-density of that."""
        x, log_determinant = self.inverse(noise, context)
        return x, context.normal_density(noise) - log_determinant


class Chain(Flow[C]):
    def __init__(self, flows: Iterable[Flow[C]]) -> None:
        super().__init__()
        self.flows = cast(list[Flow[C]], nn.ModuleList(flows))

    def forward(self, x: Tensor, context: C) -> Moved:
        total = context.per_example(x.new_zeros(len(x)))
        for flow in self.flows:
            x, log_determinant = flow(x, context)
            total = total + log_determinant
        return x, total

    def inverse(self, y: Tensor, context: C) -> Moved:
        total = context.per_example(y.new_zeros(len(y)))
        for flow in reversed(self.flows):
            y, log_determinant = flow.inverse(y, context)
            total = total + log_determinant
        return y, total
