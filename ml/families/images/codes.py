"""Wolf's global code: a few numbers for a whole image, on which its flow is conditioned."""

import math
from abc import ABC, abstractmethod
from functools import partial
from itertools import pairwise
from typing import cast

import torch
from torch import Tensor, nn

from tolmach.ml.data.images.shape import ImageShape
from tolmach.ml.families.images.settings import GaussianCode
from tolmach.ml.nn.flows.coupling import CouplingFactory, FeatureSplit, zeroed
from tolmach.ml.nn.flows.flow import Chain, Flow, FlowContext
from tolmach.ml.nn.flows.gaussian import Gaussian, GaussianHeads
from tolmach.ml.nn.flows.linear import ActNorm, InvertibleLinear

_INITIAL_DEVIATION = 0.01  # of the posterior's heads
_PRIOR_STEPS = 2
_UNCONDITIONED = FlowContext()


class GlobalCodeNetwork(nn.Module, ABC):
    """The posterior and the prior of the global code.

    Images come as [batch, channels, height, width], from -1 to 1. Codes are [batch, code width].
    """

    @abstractmethod
    def likeliest(self, x: Tensor, labels: Tensor) -> Tensor:
        """Return each image's likeliest code."""

    @abstractmethod
    def sample_posterior(self, x: Tensor, labels: Tensor, generator: torch.Generator | None) -> tuple[Tensor, Tensor]:
        """Draw each image's code. Return the codes, and the KL divergence of each posterior from the prior: [batch]."""

    @abstractmethod
    def sample_prior(self, count: int, generator: torch.Generator, label: int | None) -> Tensor:
        """Draw codes for so many new images, which have this label if one is given."""


class InferredCodeNetwork(GlobalCodeNetwork):
    """Infers a Gaussian code from the image, by a convolutional encoder."""

    def __init__(self, settings: GaussianCode, shape: ImageShape) -> None:
        super().__init__()
        self.width = settings.width
        channels = [shape.channels, *settings.encoder_channels]
        blocks = [_DownsamplingBlock(in_channels, out_channels) for in_channels, out_channels in pairwise(channels)]
        self.encoder = nn.Sequential(*blocks, nn.Conv2d(channels[-1], channels[-1], 1), nn.ELU(), nn.Flatten())
        num_pixels = math.prod(math.ceil(side / 2 ** len(blocks)) for side in (shape.height, shape.width))
        self.heads = GaussianHeads(channels[-1] * num_pixels, self.width, _INITIAL_DEVIATION)
        self.prior = _flow_prior(self.width) if settings.prior == "flow" else None

    def posterior(self, x: Tensor) -> Gaussian:
        """Return the distribution of each image's code."""
        return cast(Gaussian, self.heads(self.encoder(x)))

    def likeliest(self, x: Tensor, labels: Tensor) -> Tensor:
        return self.posterior(x).mean

    def sample_posterior(self, x: Tensor, labels: Tensor, generator: torch.Generator | None) -> tuple[Tensor, Tensor]:
        posterior = self.posterior(x)
        noise = torch.empty_like(posterior.mean).normal_(generator=generator)
        code, log_posterior = posterior.sample(_UNCONDITIONED, noise)
        if self.prior is None:
            return code, posterior.divergence_from_normal(_UNCONDITIONED)
        return code, log_posterior - self.prior.log_density(code, _UNCONDITIONED)

    def sample_prior(self, count: int, generator: torch.Generator, label: int | None) -> Tensor:
        noise = next(self.parameters()).new_empty(count, self.width).normal_(generator=generator)
        return self.prior.sample(noise, _UNCONDITIONED)[0] if self.prior else noise


class LabelCodeNetwork(GlobalCodeNetwork):
    """Makes the code of the image's label. The label's negative log-probability takes the place of the divergence."""

    def __init__(self, width: int, num_labels: int) -> None:
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(num_labels))  # of the prior over labels
        self.layers = nn.Sequential(
            nn.Embedding(num_labels, width), nn.Linear(width, width), nn.ELU(), nn.Linear(width, width)
        )

    def likeliest(self, x: Tensor, labels: Tensor) -> Tensor:
        return cast(Tensor, self.layers(labels))

    def sample_posterior(self, x: Tensor, labels: Tensor, generator: torch.Generator | None) -> tuple[Tensor, Tensor]:
        return self.layers(labels), -self.logits.log_softmax(0)[labels]

    def sample_prior(self, count: int, generator: torch.Generator, label: int | None) -> Tensor:
        # Labels are drawn in any case, so that a seed gives the same local codes with and without a label.
        labels = self.logits.softmax(0).multinomial(count, replacement=True, generator=generator)
        return cast(Tensor, self.layers(labels if label is None else labels.fill_(label)))


class _DownsamplingBlock(nn.Module):
    """A residual block that halves the height and the width."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.shortcut = nn.Conv2d(in_channels, out_channels, 1)
        self.branch = nn.Sequential(
            nn.Conv2d(in_channels, out_channels, 3, stride=2, padding=1),
            nn.ELU(),
            nn.Conv2d(out_channels, out_channels, 3, padding=1),
        )

    def forward(self, x: Tensor) -> Tensor:
        # Not by a stride: on AVX2, oneDNN's gradient of a strided 1x1 convolution writes past its buffer.
        return nn.functional.elu(self.shortcut(x[:, :, ::2, ::2]) + self.branch(x))


class _Perceptron(nn.Sequential):
    """The network of a coupling over a code: three linear layers, of which the last starts at zero."""

    def __init__(self, hidden_width: int, num_inputs: int, num_outputs: int) -> None:
        last = zeroed(nn.Linear(hidden_width, num_outputs))
        first, middle = nn.Linear(num_inputs, hidden_width), nn.Linear(hidden_width, hidden_width)
        super().__init__(first, nn.ELU(), middle, nn.ELU(), last)

    def forward(self, input: Tensor, context: FlowContext | None = None) -> Tensor:
        return cast(Tensor, super().forward(input))  # type: ignore[no-untyped-call]


def _flow_prior(width: int) -> Flow[FlowContext]:
    """Build a small flow from a code of this width to noise."""
    couplings = CouplingFactory[FlowContext](partial(_Perceptron, 4 * width), "tanh")
    flows: list[Flow[FlowContext]] = []
    for _ in range(_PRIOR_STEPS):
        flows += [ActNorm(width), InvertibleLinear(width)]
        flows += [*couplings.pair(FeatureSplit.halves(width)), *couplings.pair(FeatureSplit.alternating(width))]
    return Chain(flows)
