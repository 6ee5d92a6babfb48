"""The two moves of a multi-scale flow. Both wrap what follows them, so the noise has the shape of the input."""

from abc import abstractmethod

import torch
from torch import Tensor

from tolmach.ml.nn.flows.flow import C, Flow, Moved


class OnFirst(Flow[C]):
    """Only the first features go on through `inner`. The others have become noise."""

    def __init__(self, features: int, inner: Flow[C]) -> None:
        super().__init__()
        self.features, self.inner = features, inner

    def forward(self, x: Tensor, context: C) -> Moved:
        first, log_determinant = self.inner(x[:, : self.features], context)
        return torch.cat([first, x[:, self.features :]], dim=1), log_determinant

    def inverse(self, y: Tensor, context: C) -> Moved:
        first, log_determinant = self.inner.inverse(y[:, : self.features], context)
        return torch.cat([first, y[:, self.features :]], dim=1), log_determinant


class Squeezed(Flow[C]):
    """`inner` sees fewer positions or pixels, each with the features of several."""

    def __init__(self, inner: Flow[C]) -> None:
        super().__init__()
        self.inner = inner

    @abstractmethod
    def squeeze(self, x: Tensor) -> Tensor: ...

    @abstractmethod
    def unsqueeze(self, x: Tensor) -> Tensor: ...

    @abstractmethod
    def coarser(self, context: C) -> C: ...

    def forward(self, x: Tensor, context: C) -> Moved:
        y, log_determinant = self.inner(self.squeeze(x), self.coarser(context))
        return self.unsqueeze(y), log_determinant

    def inverse(self, y: Tensor, context: C) -> Moved:
        x, log_determinant = self.inner.inverse(self.squeeze(y), self.coarser(context))
        return self.unsqueeze(x), log_determinant
