"""PixelCNN, in which each pixel sees only those above it and to its left (van den Oord et al., 2016)."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from tolmach.ml.data.images.batches import ImageBatch
from tolmach.ml.data.images.shape import ImageShape
from tolmach.ml.families.images.network import ImageNetwork
from tolmach.ml.families.images.settings import PixelCnnSettings
from tolmach.ml.nn.dropout import Dropout
from tolmach.ml.nn.flows.logistic_mixture import LogisticMixture, centres, num_outputs

_INITIAL_LOG_SCALE = -2.0  # of the logistics, near where training takes them
_LOG_SCALE_GAIN = 4.0  # log-scales must span 7 units, and means only 2


@dataclass
class SamplingState:
    """The pixel that is being drawn, and each convolution's cache of its inputs so far."""

    shape: ImageShape
    row: int = 0
    column: int = 0
    inputs: dict[nn.Module, Tensor] = field(default_factory=dict)  # [batch, channels, height, width], with padding


class CausalConvolution(nn.Conv2d):
    """A convolution that sees no pixel below its own, nor any to the right of it in the same row."""

    visible: Tensor  # in the kernel's shape: 1 for the pixels that it sees, and otherwise 0

    def __init__(self, in_channels: int, out_channels: int, reach: int, sees_itself: bool) -> None:
        """It sees `reach` pixels up, and as many to either side."""
        super().__init__(in_channels, out_channels, (reach + 1, 2 * reach + 1))
        self.reach = reach
        self.register_buffer("visible", torch.ones(self.kernel_size), persistent=False)
        first_hidden_column = reach + 1 if sees_itself else reach
        self.visible[reach, first_hidden_column:] = 0

    def forward(self, input: Tensor, state: SamplingState | None = None) -> Tensor:
        """Convolve whole images, or with a `state` only the one pixel that is being drawn."""
        if state:
            window = self.cache_pixel(input, state)
        else:
            window = nn.functional.pad(input, [self.reach, self.reach, self.reach, 0])  # left, right, top, bottom
        return nn.functional.conv2d(window, self.weight * self.visible, self.bias)

    def cache_pixel(self, pixel: Tensor, state: SamplingState) -> Tensor:
        """Store the input of the current pixel, [batch, channels, 1, 1], and return the window that the kernel sees."""
        reach, row, column = self.reach, state.row, state.column
        if self not in state.inputs:
            padded_size = state.shape.height + reach, state.shape.width + 2 * reach
            state.inputs[self] = pixel.new_zeros(*pixel.shape[:2], *padded_size)
        window = state.inputs[self][:, :, row : row + reach + 1, column : column + 2 * reach + 1]
        window[:, :, reach, reach] = pixel[:, :, 0, 0]
        return window


class GatedBlock(nn.Module):
    """A residual block: a causal convolution, and then a gated linear unit."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.look = CausalConvolution(width, width, 1, sees_itself=True)
        self.dropout = Dropout(dropout)
        self.mix = nn.Conv2d(width, 2 * width, 1)

    def forward(self, features: Tensor, state: SamplingState | None) -> Tensor:
        """Return the block's output, in which no pixel depends on a later one."""
        hidden = self.dropout(nn.functional.silu(self.look(features, state)))
        return features + nn.functional.glu(self.mix(hidden), dim=1)


class PixelCnn(ImageNetwork):
    """An autoregressive network that predicts a mixture of logistics for each pixel."""

    term_names = ("likelihood",)

    def __init__(self, settings: PixelCnnSettings, shape: ImageShape) -> None:
        super().__init__(shape, settings.n_bits)
        self.first = CausalConvolution(shape.channels + 1, settings.width, 2, sees_itself=False)
        self.blocks = nn.ModuleList(GatedBlock(settings.width, settings.dropout) for _ in range(settings.num_layers))
        self.output = nn.Conv2d(settings.width, num_outputs(shape.channels, settings.num_components), 1)
        # Half precision cannot hold a mean to within a bin, so the neighbours also reach it directly.
        self.direct = CausalConvolution(shape.channels + 1, shape.channels, 1, sees_itself=False)

    def mixture(self, x: Tensor, state: SamplingState | None = None) -> LogisticMixture:
        """Return each pixel's distribution given those before it.

        `x` is [batch, channels, height, width], and has each pixel value as the centre of its bin, from -1 to 1. With a
        `state`, it is only the pixel that is being drawn.
        """
        x = _with_channel_of_ones(x)
        features = self.first(x, state)
        for block in self.blocks:
            features = block(features, state)
        with torch.autocast(x.device.type, enabled=False):
            outputs = self.output(nn.functional.silu(features.to(x.dtype))).movedim(1, -1)
            direct = self.direct(x, state).movedim(1, -1)  # [batch, height, width, channels]
        channels = self.shape.channels
        rows = outputs.unflatten(-1, (num_outputs(channels, 1), -1))  # [batch, height, width, outputs, components]
        logits, means, log_scales, coefficients = rows.tensor_split([1, 1 + channels, 1 + 2 * channels], dim=-2)
        parts = [logits, means + direct[..., None], _LOG_SCALE_GAIN * log_scales + _INITIAL_LOG_SCALE, coefficients]
        return LogisticMixture.of(torch.cat(parts, dim=-2).flatten(-2), channels, self.num_levels)

    def nats(self, images: ImageBatch, generator: torch.Generator | None = None) -> dict[str, Tensor]:
        levels = self.levels(images.values)
        mixture = self.mixture(centres(levels, self.num_levels, self.any_weight.dtype))
        return {"likelihood": -mixture.log_probability(levels.movedim(1, -1)).sum((1, 2))}

    def synthesize(
        self,
        count: int,
        temperature: float,
        generator: torch.Generator,
        label: int | None,
        check_cancelled: Callable[[], None],
    ) -> Tensor:
        shape = self.shape
        state = SamplingState(shape)
        undrawn = self.any_weight.new_zeros(count, shape.channels, 1, 1)  # no layer sees the current pixel's value
        pixels = []
        for row in range(shape.height):
            check_cancelled()
            for column in range(shape.width):
                state.row, state.column = row, column
                levels = self.mixture(undrawn, state).sample(generator, temperature).movedim(-1, 1)
                pixels.append(levels)
                drawn = _with_channel_of_ones(centres(levels, self.num_levels, undrawn.dtype))
                self.first.cache_pixel(drawn, state)
                self.direct.cache_pixel(drawn, state)
        return self.values(torch.cat(pixels, dim=3).view(count, shape.channels, shape.height, shape.width))


def _with_channel_of_ones(x: Tensor) -> Tensor:
    """Return the images with one more channel, by which a convolution can tell them from their padding."""
    return torch.cat([x, torch.ones_like(x[:, :1])], dim=1).contiguous(memory_format=torch.channels_last)
