"""The interface through which the trainer and the service use a model of images."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from tolmach.ml.data.images.batches import ImageBatch
from tolmach.ml.data.images.pictures import Pixels
from tolmach.ml.data.images.shape import ImageShape
from tolmach.ml.nn.network import Network


def as_pixels(values: Tensor) -> Pixels:
    """Return bytes of [batch, channels, height, width] as an array with the channels last, as pictures have them."""
    return values.permute(0, 2, 3, 1).cpu().numpy()


class ImageCodes(NamedTuple):
    """The latent codes of a batch of images."""

    global_code: Tensor  # [batch, code width], where the width is 0 for a model without one
    local_code: Tensor  # [batch, channels, height, width]


class ImageNetwork(Network, ABC):
    """A density model of images of one shape.

    A *value* is a pixel's byte in one channel, and a *level* is the number that its highest `n_bits` make.
    """

    term_names: tuple[str, ...]  # the names of the parts of its negative log-likelihood
    has_codes = False  # whether it can turn an image into latent codes, and those back into the same image
    code_width = 0  # of its global code, if it has one
    attends = False  # whether `encode` can give attention maps

    def __init__(self, shape: ImageShape, n_bits: int) -> None:
        super().__init__()
        self.shape = shape
        self.num_levels = 1 << n_bits
        self._values_per_level = 1 << (8 - n_bits)

    @property
    def any_weight(self) -> Tensor:
        """One of its weights, from which new tensors can take their type and device."""
        return next(self.parameters())

    @property
    def bits_per_dimension_per_nat(self) -> float:
        """The factor that turns nats for a whole image into bits per dimension."""
        return 1 / (self.shape.dimensions * math.log(2))

    def levels(self, values: Tensor) -> Tensor:
        """Return the bin of each pixel value (uint8), from 0 to `num_levels - 1`."""
        return values.long() // self._values_per_level

    def values(self, levels: Tensor) -> Tensor:
        """Return the lowest pixel value (uint8) of each bin. A level out of range counts as the nearest."""
        return (levels.clamp(0, self.num_levels - 1) * self._values_per_level).to(torch.uint8)

    def bits(self, images: ImageBatch, num_samples: int = 1) -> dict[str, Tensor]:
        """Return each term's share of each image's bits per dimension, [batch], as the mean of so many draws."""
        draws = [self.nats(images) for _ in range(num_samples)]
        mean_nats = {name: torch.stack([draw[name] for draw in draws]).mean(0) for name in self.term_names}
        return {name: self.bits_per_dimension_per_nat * nats for name, nats in mean_nats.items()}

    @abstractmethod
    def nats(self, images: ImageBatch, generator: torch.Generator | None = None) -> dict[str, Tensor]:
        """Return the terms of each image's negative log-likelihood, [batch] each.

        Their sum is -log P of the image's levels. For a variational model it is an upper bound on that, on average.
        """

    @abstractmethod
    def synthesize(
        self,
        count: int,
        temperature: float,
        generator: torch.Generator,
        label: int | None,
        check_cancelled: Callable[[], None],
    ) -> Tensor:
        """Draw new images, and return their bytes: [count, channels, height, width]."""

    # Only for a network that `has_codes`

    def encode(
        self, images: ImageBatch, generator: torch.Generator | None = None, attention_maps: list[Tensor] | None = None
    ) -> ImageCodes:
        """Return the images' codes. With a generator, the global code is drawn from its posterior, not its mean.

        If `attention_maps` is a list, each layer that attends appends its map to it: [batch, height, width].
        """
        raise NotImplementedError

    def decode(self, codes: ImageCodes) -> Tensor:
        """Return the bytes of the images that have these codes: [batch, channels, height, width]."""
        raise NotImplementedError

    def switch(self, first: ImageBatch, second: ImageBatch) -> tuple[Tensor, Tensor]:
        """Return the images of both batches, each decoded from its own local code and its partner's global code."""
        first_codes, second_codes = self.encode(first), self.encode(second)
        return (
            self.decode(ImageCodes(second_codes.global_code, first_codes.local_code)),
            self.decode(ImageCodes(first_codes.global_code, second_codes.local_code)),
        )

    def interpolate(self, pair: ImageBatch, steps: int) -> Tensor:
        """Return a grid of images between two, row after row: [steps * steps, channels, height, width].

        The global code changes from row to row, and the local code along each row.
        """
        global_code, local_code = self.encode(pair)
        shares = torch.linspace(0, 1, steps).to(global_code)
        global_codes = torch.lerp(global_code[0], global_code[1], shares[:, None])
        local_codes = torch.lerp(local_code[0], local_code[1], shares[:, None, None, None])
        return self.decode(ImageCodes(global_codes.repeat_interleave(steps, dim=0), local_codes.repeat(steps, 1, 1, 1)))
