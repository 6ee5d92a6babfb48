"""A Gaussian posterior with independent features, and the layers that predict one."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from tolmach.ml.nn.flows.flow import FlowContext
from tolmach.ml.nn.flows.initialization import NormalizedLinear


@dataclass(frozen=True)
class Gaussian:
    """A normal distribution with a diagonal covariance for each row."""

    mean: Tensor  # [rows, features]
    log_variance: Tensor  # [rows, features]

    def sample(self, context: FlowContext, noise: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return a draw, made of standard normal `noise` if that is given, and each example's log-density of it."""
        noise = torch.randn_like(self.mean) if noise is None else noise
        drawn = self.mean + (self.log_variance / 2).exp() * noise
        return drawn, context.normal_density(noise) - context.per_example(self.log_variance) / 2

    def divergence_from_normal(self, context: FlowContext) -> Tensor:
        """Return each example's KL divergence from the standard normal distribution, in closed form: [batch]."""
        return context.per_example(self.mean.square() + self.log_variance.expm1() - self.log_variance) / 2


class GaussianHeads(nn.Module):
    """Two linear layers that turn states into the mean and the log-variance of a `Gaussian`."""

    def __init__(self, num_inputs: int, num_features: int, deviation: float) -> None:
        """Both outputs start with this standard deviation. A small one makes the first draws nearly standard."""
        super().__init__()
        self.mean = NormalizedLinear(num_inputs, num_features, deviation)
        self.log_variance = NormalizedLinear(num_inputs, num_features, deviation)

    def forward(self, states: Tensor) -> Gaussian:
        """Return the Gaussian that these states predict."""
        return Gaussian(self.mean(states), self.log_variance(states))
