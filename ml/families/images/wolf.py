"""Wolf (Ma et al., 2021): an image as a short global code, and a local one of its own size that a flow makes of it."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from tolmach.ml.data.images.batches import ImageBatch
from tolmach.ml.data.images.shape import ImageShape
from tolmach.ml.families.images import codes, dequantizers
from tolmach.ml.families.images.config import GaussianCode, LabelCode, WolfSettings
from tolmach.ml.families.images.generator import Everywhere, Given, WhereAttended, multi_scale
from tolmach.ml.families.images.model import ImageModel


class Encoding(NamedTuple):
    global_code: Tensor  # [batch, width], which is 0 for a model without one
    local_code: Tensor  # [batch, channels, height, width]


class Wolf(ImageModel):
    terms = ("likelihood", "kl", "dequantization")

    def __init__(self, settings: WolfSettings, shape: ImageShape, num_labels: int = 0) -> None:
        super().__init__(shape, settings.n_bits)
        self.code_width, self.attends = settings.code.width, settings.attention
        self.code: codes.Code | None = None
        if isinstance(settings.code, GaussianCode):
            self.code = codes.Inferred(settings.code, shape)
        elif isinstance(settings.code, LabelCode):
            self.code = codes.OfLabel(self.code_width, num_labels)
        conditioning = partial(WhereAttended if self.attends else Everywhere, self.code_width) if self.code else None
        self.flow = multi_scale(settings.levels, shape.channels, conditioning)
        learned = settings.dequantizer == "flow"
        self.dequantizer = dequantizers.Learned(shape.channels) if learned else dequantizers.Uniform()

    def continuous(self, values: Tensor, offsets: Tensor | float = 0) -> Tensor:
        """From -1 to 1. The offsets, from 0 to 1, are places within the bins."""
        return (self.levels(values).to(self.any_weight.dtype) + offsets) * (2 / self.num_levels) - 1

    def discrete(self, x: Tensor) -> Tensor:
        return self.values(((x.nan_to_num(0).clamp(-1, 1) + 1) * (self.num_levels / 2)).long())

    def nats(self, images: ImageBatch, generator: torch.Generator | None = None) -> dict[str, Tensor]:
        seen = self.continuous(images.values)
        offsets, of_offsets = self.dequantizer(seen, generator)
        code, divergence = (
            self.code.draw(seen, images.labels, generator) if self.code else (None, seen.new_zeros(len(seen)))
        )
        density = self.flow.log_density(self.continuous(images.values, offsets), Given(code))
        of_bins = self.shape.dimensions * math.log(self.num_levels / 2)  # from a density to a bin's probability
        return {"likelihood": of_bins - density, "kl": divergence, "dequantization": of_offsets}

    def encode(
        self, images: ImageBatch, posterior: torch.Generator | None = None, maps: list[Tensor] | None = None
    ) -> Encoding:
        """With a generator, the global code is a draw and not the mean. `maps` gets each coupling's attention."""
        seen = self.continuous(images.values)
        if self.code is None:
            code = seen.new_zeros(len(seen), 0)
        else:
            code = (
                self.code.draw(seen, images.labels, posterior)[0]
                if posterior
                else self.code.likeliest(seen, images.labels)
            )
        # The middle of each bin, where no rounding error changes the level.
        return Encoding(code, self.flow(self.continuous(images.values, 0.5), Given(code, maps))[0])

    def decode(self, encoding: Encoding) -> Tensor:
        return self.discrete(self.flow.inverse(encoding.local_code, Given(encoding.global_code))[0])

    def synthesize(
        self,
        count: int,
        temperature: float,
        generator: torch.Generator,
        label: int | None,
        heartbeat: Callable[[], None],
    ) -> Tensor:
        shape, like = self.shape, self.any_weight
        code = self.code.from_prior(count, generator, label) if self.code else like.new_zeros(count, 0)
        noise = like.new_empty(count, shape.channels, shape.height, shape.width).normal_(generator=generator)
        return self.decode(Encoding(code, temperature * noise))

    def switch(self, first: ImageBatch, second: ImageBatch) -> tuple[Tensor, Tensor]:
        """Each side's local codes under the other's global ones."""
        a, b = self.encode(first), self.encode(second)
        return self.decode(Encoding(b.global_code, a.local_code)), self.decode(Encoding(a.global_code, b.local_code))

    def interpolate(self, pair: ImageBatch, steps: int) -> Tensor:
        """[steps * steps, ...] in rows. The global code changes from row to row, and the local one along a row."""
        code, local = self.encode(pair)
        shares = torch.linspace(0, 1, steps).to(code)
        codes = torch.lerp(code[0], code[1], shares[:, None]).repeat_interleave(steps, dim=0)
        return self.decode(
            Encoding(codes, torch.lerp(local[0], local[1], shares[:, None, None, None]).repeat(steps, 1, 1, 1))
        )
