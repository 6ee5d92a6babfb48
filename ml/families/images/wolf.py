"""Wolf (Ma et al., 2021): an image as a short global code, and a local one of its own size that a flow makes of it."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from tolmach.ml.data.images.batches import ImageBatch
from tolmach.ml.data.images.shape import ImageShape
from tolmach.ml.families.images.codes import GlobalCodeNetwork, InferredCodeNetwork, LabelCodeNetwork
from tolmach.ml.families.images.flow import (
    AttentionConditioning,
    Condition,
    FlowDequantizer,
    UniformConditioning,
    UniformDequantizer,
    multi_scale_flow,
)
from tolmach.ml.families.images.network import ImageCodes, ImageNetwork
from tolmach.ml.families.images.settings import GaussianCode, LabelCode, WolfSettings


class Wolf(ImageNetwork):
    """A variational autoencoder whose decoder is a flow, conditioned on the global code."""

    term_names = ("likelihood", "kl", "dequantization")
    has_codes = True

    def __init__(self, settings: WolfSettings, shape: ImageShape, num_labels: int = 0) -> None:
        super().__init__(shape, settings.n_bits)
        self.code_width = settings.code.width
        self.attends = settings.attention
        self.code: GlobalCodeNetwork | None = None
        if isinstance(settings.code, GaussianCode):
            self.code = InferredCodeNetwork(settings.code, shape)
        elif isinstance(settings.code, LabelCode):
            self.code = LabelCodeNetwork(self.code_width, num_labels)
        conditioning_class = AttentionConditioning if self.attends else UniformConditioning
        conditioning = partial(conditioning_class, self.code_width) if self.code else None
        self.flow = multi_scale_flow(settings.levels, shape.channels, conditioning)
        self.dequantizer = FlowDequantizer(shape.channels) if settings.dequantizer == "flow" else UniformDequantizer()

    def dequantize(self, values: Tensor, offsets: Tensor | float = 0) -> Tensor:
        """Map pixel values (uint8) to floats from -1 to 1. `offsets`, from 0 to 1, place each within its bin."""
        return (self.levels(values).to(self.any_weight.dtype) + offsets) * (2 / self.num_levels) - 1

    def quantize(self, x: Tensor) -> Tensor:
        """Map floats from -1 to 1 to pixel values (uint8), each the lowest of its bin. Any beyond are clamped."""
        levels = (x.nan_to_num(0).clamp(-1, 1) + 1) * (self.num_levels / 2)
        return self.values(levels.long())

    def nats(self, images: ImageBatch, generator: torch.Generator | None = None) -> dict[str, Tensor]:
        x = self.dequantize(images.values)
        offsets, offset_log_density = self.dequantizer(x, generator)
        if self.code:
            code, divergence = self.code.sample_posterior(x, images.labels, generator)
        else:
            code, divergence = None, x.new_zeros(len(x))
        log_density = self.flow.log_density(self.dequantize(images.values, offsets), Condition(code))
        log_num_bins = self.shape.dimensions * math.log(self.num_levels / 2)  # per unit of volume
        return {"likelihood": log_num_bins - log_density, "kl": divergence, "dequantization": offset_log_density}

    def encode(
        self, images: ImageBatch, generator: torch.Generator | None = None, attention_maps: list[Tensor] | None = None
    ) -> ImageCodes:
        x = self.dequantize(images.values)
        if self.code is None:
            global_code = x.new_zeros(len(x), 0)
        elif generator:
            global_code, _ = self.code.sample_posterior(x, images.labels, generator)
        else:
            global_code = self.code.likeliest(x, images.labels)
        # From the middle of each bin, where no rounding error changes the level.
        local_code, _ = self.flow(self.dequantize(images.values, 0.5), Condition(global_code, attention_maps))
        return ImageCodes(global_code, local_code)

    def decode(self, codes: ImageCodes) -> Tensor:
        x, _ = self.flow.inverse(codes.local_code, Condition(codes.global_code))
        return self.quantize(x)

    def synthesize(
        self,
        count: int,
        temperature: float,
        generator: torch.Generator,
        label: int | None,
        check_cancelled: Callable[[], None],
    ) -> Tensor:
        """Draw new images. The temperature scales the local code alone."""
        shape, weight = self.shape, self.any_weight
        global_code = self.code.sample_prior(count, generator, label) if self.code else weight.new_zeros(count, 0)
        noise = weight.new_empty(count, shape.channels, shape.height, shape.width).normal_(generator=generator)
        return self.decode(ImageCodes(global_code, temperature * noise))
