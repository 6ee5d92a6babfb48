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

_FIRST_DEVIATION = 0.01  # of the posterior's heads
_PRIOR_STEPS = 2
_ROWS = FlowContext()


class Code(nn.Module, ABC):
    """Images come as [batch, channels, height, width], from -1 to 1. Codes are [batch, width]."""

    @abstractmethod
    def likeliest(self, x: Tensor, labels: Tensor) -> Tensor: ...

    @abstractmethod
    def draw(self, x: Tensor, labels: Tensor, generator: torch.Generator | None) -> tuple[Tensor, Tensor]:
        """From the posterior, with its KL from the prior, [batch]."""

    @abstractmethod
    def from_prior(self, count: int, generator: torch.Generator, label: int | None) -> Tensor: ...


class Halving(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.shortcut = nn.Conv2d(inputs, outputs, 1)
        self.branch = nn.Sequential(nn.Conv2d(inputs, outputs, 3, 2, 1), nn.ELU(), nn.Conv2d(outputs, outputs, 3, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        # Not by a stride: on AVX2, oneDNN's gradient of a strided 1x1 convolution writes past its buffer.
        return nn.functional.elu(self.shortcut(x[:, :, ::2, ::2]) + self.branch(x))


class Perceptron(nn.Sequential):
    def __init__(self, hidden: int, inputs: int, outputs: int) -> None:
        last = zeroed(nn.Linear(hidden, outputs))
        super().__init__(nn.Linear(inputs, hidden), nn.ELU(), nn.Linear(hidden, hidden), nn.ELU(), last)

    def forward(self, input: Tensor, context: FlowContext | None = None) -> Tensor:
        return cast(Tensor, super().forward(input))  # type: ignore[no-untyped-call]


class Inferred(Code):
    def __init__(self, settings: GaussianCode, shape: ImageShape) -> None:
        super().__init__()
        self.width, channels = settings.width, [shape.channels, *settings.encoder_channels]
        halvings = [Halving(*pair) for pair in pairwise(channels)]
        self.encoder = nn.Sequential(*halvings, nn.Conv2d(channels[-1], channels[-1], 1), nn.ELU(), nn.Flatten())
        pixels = math.prod(math.ceil(side / 2 ** len(halvings)) for side in (shape.height, shape.width))
        self.heads = GaussianHeads(channels[-1] * pixels, self.width, _FIRST_DEVIATION)
        self.prior = _flow_prior(self.width) if settings.prior == "flow" else None

    def posterior(self, x: Tensor) -> Gaussian:
        return cast(Gaussian, self.heads(self.encoder(x)))

    def likeliest(self, x: Tensor, labels: Tensor) -> Tensor:
        return self.posterior(x).mean

    def draw(self, x: Tensor, labels: Tensor, generator: torch.Generator | None) -> tuple[Tensor, Tensor]:
        posterior = self.posterior(x)
        code, proposed = posterior.sample(_ROWS, torch.empty_like(posterior.mean).normal_(generator=generator))
        if self.prior is None:
            return code, posterior.divergence_from_normal(_ROWS)
        return code, proposed - self.prior.log_density(code, _ROWS)

    def from_prior(self, count: int, generator: torch.Generator, label: int | None) -> Tensor:
        noise = next(self.parameters()).new_empty(count, self.width).normal_(generator=generator)
        return self.prior.sample(noise, _ROWS)[0] if self.prior else noise


class OfLabel(Code):
    def __init__(self, width: int, num_labels: int) -> None:
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(num_labels))  # of p(label)
        self.layers = nn.Sequential(
            nn.Embedding(num_labels, width), nn.Linear(width, width), nn.ELU(), nn.Linear(width, width)
        )

    def likeliest(self, x: Tensor, labels: Tensor) -> Tensor:
        return cast(Tensor, self.layers(labels))

    def draw(self, x: Tensor, labels: Tensor, generator: torch.Generator | None) -> tuple[Tensor, Tensor]:
        return self.layers(labels), -self.logits.log_softmax(0)[labels]

    def from_prior(self, count: int, generator: torch.Generator, label: int | None) -> Tensor:
        labels = self.logits.softmax(0).multinomial(count, replacement=True, generator=generator)
        return cast(Tensor, self.layers(labels if label is None else labels.fill_(label)))


def _flow_prior(width: int) -> Flow[FlowContext]:
    pair = CouplingFactory[FlowContext](partial(Perceptron, 4 * width), "tanh").pair
    flows: list[Flow[FlowContext]] = []
    for _ in range(_PRIOR_STEPS):
        flows += [
            ActNorm(width),
            InvertibleLinear(width),
            *pair(FeatureSplit.halves(width)),
            *pair(FeatureSplit.alternating(width)),
        ]
    return Chain(flows)
