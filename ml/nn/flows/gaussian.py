"""A posterior with independent normal features."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from tolmach.ml.nn.flows.flow import FlowContext
from tolmach.ml.nn.flows.initialization import NormalizedLinear


@dataclass(frozen=True)
class Gaussian:
    mean: Tensor  # [rows, features]
    log_variance: Tensor

    def sample(self, context: FlowContext, noise: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """A draw, and each example's log-density of it."""
        noise = torch.randn_like(self.mean) if noise is None else noise
        drawn = self.mean + (self.log_variance / 2).exp() * noise
        return drawn, context.normal_density(noise) - context.per_example(self.log_variance) / 2

    def divergence_from_normal(self, context: FlowContext) -> Tensor:
        """[batch], the KL in closed form."""
        return context.per_example(self.mean.square() + self.log_variance.expm1() - self.log_variance) / 2


class GaussianHeads(nn.Module):
    def __init__(self, inputs: int, features: int, deviation: float) -> None:
        """Both heads are initialised to this standard deviation, so the first draws are nearly standard normal."""
        super().__init__()
        self.mean = NormalizedLinear(inputs, features, deviation)
        self.log_variance = NormalizedLinear(inputs, features, deviation)

    def forward(self, states: Tensor) -> Gaussian:
        return Gaussian(self.mean(states), self.log_variance(states))
