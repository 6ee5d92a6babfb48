"""Glow's flows, which do the same to the features of every position or pixel (Kingma and Dhariwal, 2018)."""

import torch
from torch import Tensor, nn

from tolmach.ml.nn.flows.flow import ContextT, Flow, FlowOutput
from tolmach.ml.nn.flows.initialization import Standardizing, along_features


class ActNorm(Standardizing, Flow[ContextT]):
    """Activation normalisation: a scale and a shift for each feature, which start from the statistics of a batch."""

    def forward(self, x: Tensor, context: ContextT) -> FlowOutput:
        y = self.standardized(x)
        return y, context.at_every_site(self.log_scale.sum(), x)

    def inverse(self, y: Tensor, context: ContextT) -> FlowOutput:
        x = (y - along_features(self.shift, y)) * along_features((-self.log_scale).exp(), y)
        return x, context.at_every_site(-self.log_scale.sum(), y)


class InvertibleLinear(Flow[ContextT]):
    """Mixes the features within each head, by one matrix. With one head, on images, it is a 1x1 convolution."""

    def __init__(self, num_features: int, num_heads: int = 1, interleaved: bool = False) -> None:
        """A head has neighbouring features, or if `interleaved` every `num_heads`-th."""
        super().__init__()
        self.num_heads = num_heads
        self.interleaved = interleaved
        head_width = num_features // num_heads
        self.weight = nn.Parameter(nn.init.orthogonal_(torch.empty(head_width, head_width)))

    def forward(self, x: Tensor, context: ContextT) -> FlowOutput:
        return self._multiply_heads(x, self.weight), self._log_determinant(x, context)

    def inverse(self, y: Tensor, context: ContextT) -> FlowOutput:
        # The matrix is small, and a cached inverse would go stale with every change of the weights.
        inverse = torch.linalg.inv_ex(self.weight.double()).inverse.to(self.weight.dtype)
        return self._multiply_heads(y, inverse), -self._log_determinant(y, context)

    def _multiply_heads(self, x: Tensor, matrix: Tensor) -> Tensor:
        features_last = x.movedim(1, -1)  # [rows, ..., features]
        with torch.autocast(x.device.type, enabled=False):
            if self.interleaved:
                mixed = (features_last.unflatten(-1, (-1, self.num_heads)).mT @ matrix.T).mT
            else:
                mixed = features_last.unflatten(-1, (self.num_heads, -1)) @ matrix.T
        return torch.movedim(mixed.flatten(-2), -1, 1)

    def _log_determinant(self, x: Tensor, context: ContextT) -> Tensor:
        return context.at_every_site(self.num_heads * torch.linalg.slogdet(self.weight).logabsdet, x)
