"""Flows that do the same to the features of every position or pixel (Kingma and Dhariwal, 2018)."""

import torch
from torch import Tensor, nn

from tolmach.ml.nn.flows.flow import C, Flow, Moved
from tolmach.ml.nn.flows.initialization import Standardizing, along_features


class ActNorm(Standardizing, Flow[C]):
    def forward(self, x: Tensor, context: C) -> Moved:
        y = self.standardized(x)
        return y, context.at_every_site(self.log_scale.sum(), x)

    def inverse(self, y: Tensor, context: C) -> Moved:
        x = (y - along_features(self.shift, y)) * along_features((-self.log_scale).exp(), y)
        return x, context.at_every_site(-self.log_scale.sum(), y)


class InvertibleLinear(Flow[C]):
    """One matrix for all heads. With a single head, on images, it is an invertible 1x1 convolution."""

    def __init__(self, features: int, num_heads: int = 1, interleaved: bool = False) -> None:
        """A head has neighbouring features, or if `interleaved` every `num_heads`-th."""
        super().__init__()
        self.num_heads, self.interleaved = num_heads, interleaved
        self.weight = nn.Parameter(nn.init.orthogonal_(torch.empty(size := features // num_heads, size)))

    def forward(self, x: Tensor, context: C) -> Moved:
        return self._times(x, self.weight), self._log_determinant(x, context)

    def inverse(self, y: Tensor, context: C) -> Moved:
        # Anew each time: the matrix is small, and a kept inverse would go stale with every change of the weights.
        inverse = torch.linalg.inv_ex(self.weight.double()).inverse.to(self.weight.dtype)
        return self._times(y, inverse), -self._log_determinant(y, context)

    def _times(self, x: Tensor, matrix: Tensor) -> Tensor:
        last = x.movedim(1, -1)  # [rows, ..., features]
        with torch.autocast(x.device.type, enabled=False):
            if self.interleaved:
                mixed = (last.unflatten(-1, (-1, self.num_heads)).mT @ matrix.T).mT
            else:
                mixed = last.unflatten(-1, (self.num_heads, -1)) @ matrix.T
        return torch.movedim(mixed.flatten(-2), -1, 1)

    def _log_determinant(self, x: Tensor, context: C) -> Tensor:
        return context.at_every_site(self.num_heads * torch.linalg.slogdet(self.weight).logabsdet, x)
