"""A network in which each pixel sees only those above it and to its left (van den Oord et al., 2016)."""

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

_FIRST_LOG_SCALE = -2.0  # of the logistics, near where training takes them
_SCALE_GAIN = 4.0  # log-scales must span 7 units, and means only 2


@dataclass
class Cursor:
    """The pixel that is being drawn, and what each convolution has been given so far."""

    shape: ImageShape
    row: int = 0
    column: int = 0
    seen: dict[nn.Module, Tensor] = field(default_factory=dict)  # padded


class CausalConvolution(nn.Conv2d):
    visible: Tensor

    def __init__(self, inputs: int, outputs: int, reach: int, sees_itself: bool) -> None:
        """It sees `reach` pixels up, and as many to either side."""
        super().__init__(inputs, outputs, (reach + 1, 2 * reach + 1))
        self.reach = reach
        self.register_buffer("visible", torch.ones(self.kernel_size), persistent=False)
        self.visible[reach, reach + sees_itself :] = 0

    def forward(self, input: Tensor, cursor: Cursor | None = None) -> Tensor:
        """With a cursor, of its one pixel."""
        around = self.remember(input, cursor) if cursor else nn.functional.pad(input, [self.reach] * 3 + [0])
        return nn.functional.conv2d(around, self.weight * self.visible, self.bias)

    def remember(self, pixel: Tensor, cursor: Cursor) -> Tensor:
        """Returns the window that it lies in."""
        reach, row, column = self.reach, cursor.row, cursor.column
        if self not in cursor.seen:
            cursor.seen[self] = pixel.new_zeros(
                *pixel.shape[:2], cursor.shape.height + reach, cursor.shape.width + 2 * reach
            )
        window = cursor.seen[self][:, :, row : row + reach + 1, column : column + 2 * reach + 1]
        window[:, :, reach, reach] = pixel[:, :, 0, 0]
        return window


class GatedBlock(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.look = CausalConvolution(width, width, 1, sees_itself=True)
        self.dropout = Dropout(dropout)
        self.mix = nn.Conv2d(width, 2 * width, 1)

    def forward(self, states: Tensor, cursor: Cursor | None) -> Tensor:
        seen = self.dropout(nn.functional.silu(self.look(states, cursor)))
        return states + nn.functional.glu(self.mix(seen), dim=1)


class PixelCnn(ImageNetwork):
    terms = ("likelihood",)

    def __init__(self, settings: PixelCnnSettings, shape: ImageShape) -> None:
        super().__init__(shape, settings.n_bits)
        self.first = CausalConvolution(shape.channels + 1, settings.width, 2, sees_itself=False)
        self.blocks = nn.ModuleList(GatedBlock(settings.width, settings.dropout) for _ in range(settings.num_layers))
        self.output = nn.Conv2d(settings.width, num_outputs(shape.channels, settings.num_components), 1)
        # Half precision cannot hold a mean to within a bin, so the neighbours also reach it directly.
        self.direct = CausalConvolution(shape.channels + 1, shape.channels, 1, sees_itself=False)

    def mixture(self, x: Tensor, cursor: Cursor | None = None) -> LogisticMixture:
        """For each pixel of [batch, channels, height, width], which holds the centres of bins."""
        x = _marked(x)
        states = self.first(x, cursor)
        for block in self.blocks:
            states = block(states, cursor)
        with torch.autocast(x.device.type, enabled=False):
            outputs = self.output(nn.functional.silu(states.to(x.dtype))).movedim(1, -1)
            direct = self.direct(x, cursor).movedim(1, -1)
        rows, channels = outputs.unflatten(-1, (num_outputs(self.shape.channels, 1), -1)), self.shape.channels
        logits, means, log_scales, coefficients = rows.tensor_split([1, 1 + channels, 1 + 2 * channels], dim=-2)
        parts = [logits, means + direct[..., None], _SCALE_GAIN * log_scales + _FIRST_LOG_SCALE, coefficients]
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
        cursor, drawn = Cursor(shape := self.shape), []
        unknown = self.any_weight.new_zeros(count, shape.channels, 1, 1)
        for cursor.row in range(shape.height):
            check_cancelled()
            for cursor.column in range(shape.width):
                drawn.append(levels := self.mixture(unknown, cursor).sample(generator, temperature).movedim(-1, 1))
                for layer in (self.first, self.direct):
                    layer.remember(_marked(centres(levels, self.num_levels, unknown.dtype)), cursor)
        return self.values(torch.cat(drawn, dim=3).view(count, shape.channels, shape.height, shape.width))


def _marked(x: Tensor) -> Tensor:
    """With a channel of ones, by which the image is told from its padding."""
    return torch.cat([x, torch.ones_like(x[:, :1])], dim=1).contiguous(memory_format=torch.channels_last)
