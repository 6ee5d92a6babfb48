"""Normalising flows: invertible maps from data to noise, which know how they change volume.

A flow's input is [rows, features, ...]. A row is an image or a code, or for text one packed position.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Generic, TypeVar, cast

import torch
from torch import Tensor, nn

FlowOutput = tuple[Tensor, Tensor]  # the output, and each example's log-determinant: [batch]


class FlowContext:
    """What a flow is conditioned on, and which example each row belongs to. Here every row is an example."""

    def per_example(self, values: Tensor) -> Tensor:
        """Sum values of [rows, ...] within each example, to [batch]."""
        return values.reshape(len(values), -1).sum(1)

    def at_every_site(self, value: Tensor, x: Tensor) -> Tensor:
        """Return a scalar times the number of positions or pixels that each example has in `x`: [batch]."""
        return self.per_example((value * math.prod(x.shape[2:])).expand(len(x)))

    def normal_density(self, noise: Tensor) -> Tensor:
        """Return the log-density of each example's noise under the standard normal distribution: [batch]."""
        return self.per_example(-(noise.square() + math.log(2 * math.pi)) / 2)


ContextT = TypeVar("ContextT", bound=FlowContext)


class Flow(nn.Module, ABC, Generic[ContextT]):
    """An invertible layer. Its output has the shape of its input."""

    @abstractmethod
    def forward(self, x: Tensor, context: ContextT) -> FlowOutput:
        """Map data towards noise. Return the result and the log-determinant of the Jacobian."""

    @abstractmethod
    def inverse(self, y: Tensor, context: ContextT) -> FlowOutput:
        """Undo `forward`. Return the result and the log-determinant of this direction, which is the other's negated."""

    def log_density(self, x: Tensor, context: ContextT) -> Tensor:
        """Return each example's log-density, [batch], if the flow's output is standard normal."""
        noise, log_determinant = self.forward(x, context)
        return context.normal_density(noise) + log_determinant

    def sample(self, noise: Tensor, context: ContextT) -> tuple[Tensor, Tensor]:
        """Return the data that the noise stands for, and each example's log-density."""
        x, log_determinant = self.inverse(noise, context)
        return x, context.normal_density(noise) - log_determinant


class Chain(Flow[ContextT]):
    """Several flows, one after another."""

    def __init__(self, flows: Iterable[Flow[ContextT]]) -> None:
        super().__init__()
        self.flows = cast(list[Flow[ContextT]], nn.ModuleList(flows))

    def forward(self, x: Tensor, context: ContextT) -> FlowOutput:
        total = context.per_example(x.new_zeros(len(x)))
        for flow in self.flows:
            x, log_determinant = flow(x, context)
            total = total + log_determinant
        return x, total

    def inverse(self, y: Tensor, context: ContextT) -> FlowOutput:
        total = context.per_example(y.new_zeros(len(y)))
        for flow in reversed(self.flows):
            y, log_determinant = flow.inverse(y, context)
            total = total + log_determinant
        return y, total


# The two moves of a multi-scale flow (Dinh et al., 2017). Both wrap all that follows them, so the noise has the shape
# of the input.


class FactorOut(Flow[ContextT]):
    """Sends only the first features on through `inner`. The rest have become noise, and pass unchanged."""

    def __init__(self, num_kept: int, inner: Flow[ContextT]) -> None:
        super().__init__()
        self.num_kept = num_kept
        self.inner = inner

    def forward(self, x: Tensor, context: ContextT) -> FlowOutput:
        kept, log_determinant = self.inner(x[:, : self.num_kept], context)
        return torch.cat([kept, x[:, self.num_kept :]], dim=1), log_determinant

    def inverse(self, y: Tensor, context: ContextT) -> FlowOutput:
        kept, log_determinant = self.inner.inverse(y[:, : self.num_kept], context)
        return torch.cat([kept, y[:, self.num_kept :]], dim=1), log_determinant


class Squeeze(Flow[ContextT]):
    """Lets `inner` see fewer positions or pixels, each with the features of several."""

    def __init__(self, inner: Flow[ContextT]) -> None:
        super().__init__()
        self.inner = inner

    @abstractmethod
    def squeeze(self, x: Tensor) -> Tensor:
        """Join neighbouring positions or pixels into one."""

    @abstractmethod
    def unsqueeze(self, x: Tensor) -> Tensor:
        """Undo `squeeze`."""

    @abstractmethod
    def squeezed_context(self, context: ContextT) -> ContextT:
        """Return the context that fits the output of `squeeze`."""

    def forward(self, x: Tensor, context: ContextT) -> FlowOutput:
        y, log_determinant = self.inner(self.squeeze(x), self.squeezed_context(context))
        return self.unsqueeze(y), log_determinant

    def inverse(self, y: Tensor, context: ContextT) -> FlowOutput:
        x, log_determinant = self.inner.inverse(self.squeeze(y), self.squeezed_context(context))
        return self.unsqueeze(x), log_determinant
