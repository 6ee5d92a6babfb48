"""What the trainer and the service need of a model of images."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor

from tolmach.ml.data.images.batches import ImageBatch
from tolmach.ml.data.images.pictures import Pixels
from tolmach.ml.data.images.shape import ImageShape
from tolmach.ml.nn.network import Network


def as_pixels(values: Tensor) -> Pixels:
    return values.permute(0, 2, 3, 1).cpu().numpy()


class ImageModel(Network, ABC):
    terms: tuple[str, ...]  # of its cost

    def __init__(self, shape: ImageShape, n_bits: int) -> None:
        super().__init__()
        self.shape, self.num_levels, self._step = shape, 1 << n_bits, 1 << (8 - n_bits)

    @property
    def any_weight(self) -> Tensor:
        """For its type and device."""
        return next(self.parameters())

    def levels(self, values: Tensor) -> Tensor:
        return values.long() // self._step

    def values(self, levels: Tensor) -> Tensor:
        return (levels.clamp(0, self.num_levels - 1) * self._step).to(torch.uint8)

    def bits(self, images: ImageBatch, num_samples: int = 1) -> dict[str, Tensor]:
        """Each term's share of each image's bits per dimension, [batch]."""
        per_nat = 1 / (self.shape.dimensions * math.log(2))
        draws = [self.nats(images) for _ in range(num_samples)]
        return {name: per_nat * torch.stack([own[name] for own in draws]).mean(0) for name in self.terms}

    @abstractmethod
    def nats(self, images: ImageBatch, generator: torch.Generator | None = None) -> dict[str, Tensor]:
        """By term, [batch]. Their sum is -log P of the levels, or on average a bound on that."""

    @abstractmethod
    def synthesize(
        self,
        count: int,
        temperature: float,
        generator: torch.Generator,
        label: int | None,
        heartbeat: Callable[[], None],
    ) -> Tensor:
        """Values. `heartbeat` is called now and then."""
