"""Wolf (Ma et al., 2021): an image as a short global code, and a local one of its own size that a flow makes of it."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from tolmach.ml.data.images.batches import ImageBatch
from tolmach.ml.data.images.shape import ImageShape
from tolmach.ml.families.images import codes, dequantizers
from tolmach.ml.families.images.flow import Condition, Everywhere, WhereAttended, multi_scale
from tolmach.ml.families.images.network import ImageCodes, LatentImageNetwork
from tolmach.ml.families.images.settings import GaussianCode, LabelCode, WolfSettings


class Wolf(LatentImageNetwork):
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
        self.dequantizer = dequantizers.FlowDequantizer(shape.channels) if learned else dequantizers.Uniform()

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
        density = self.flow.log_density(self.continuous(images.values, offsets), Condition(code))
        of_bins = self.shape.dimensions * math.log(self.num_levels / 2)  # from a density to a bin's probability
        return {"likelihood": of_bins - density, "kl": divergence, "dequantization": of_offsets}

    def encode(
        self, images: ImageBatch, generator: torch.Generator | None = None, attention_maps: list[Tensor] | None = None
    ) -> ImageCodes:
        """With a generator, the global code is a draw and not the mean. `maps` gets each coupling's attention."""
        seen = self.continuous(images.values)
        if self.code is None:
            code = seen.new_zeros(len(seen), 0)
        else:
            code = (
                self.code.draw(seen, images.labels, generator)[0]
                if generator
                else self.code.likeliest(seen, images.labels)
            )
        # The middle of each bin, where no rounding error changes the level.
        return ImageCodes(code, self.flow(self.continuous(images.values, 0.5), Condition(code, attention_maps))[0])

    def decode(self, codes: ImageCodes) -> Tensor:
        return self.discrete(self.flow.inverse(codes.local_code, Condition(codes.global_code))[0])

    def synthesize(
        self,
        count: int,
        temperature: float,
        generator: torch.Generator,
        label: int | None,
        check_cancelled: Callable[[], None],
    ) -> Tensor:
        shape, like = self.shape, self.any_weight
        code = self.code.from_prior(count, generator, label) if self.code else like.new_zeros(count, 0)
        noise = like.new_empty(count, shape.channels, shape.height, shape.width).normal_(generator=generator)
        return self.decode(ImageCodes(code, temperature * noise))
