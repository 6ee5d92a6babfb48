"""Noise that spreads each level over its bin, so that a density can stand in for a probability."""

from functools import partial

import torch
from torch import Tensor, nn

from tolmach.ml.families.images.flow import Condition, InBlocks, PixelByPixel, couplings_of, steps
from tolmach.ml.nn.flows.flow import Chain

_HIDDEN, _STEPS = 32, 1


class Uniform(nn.Module):
    def forward(self, x: Tensor, generator: torch.Generator | None = None) -> tuple[Tensor, Tensor]:
        """Offsets from 0 to 1 in the shape of the image, and each one's log-density, [batch]."""
        return torch.empty_like(x).uniform_(generator=generator), x.new_zeros(len(x))


class FlowDequantizer(nn.Module):
    """By a small flow that sees the image (Ho et al., 2019)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(channels, _HIDDEN, 4, stride=2, padding=1),
            nn.ELU(),
            nn.Conv2d(_HIDDEN, _HIDDEN, 3, padding=1),
            nn.ELU(),
        )
        self.flow = InBlocks(Chain(steps(_STEPS, 4 * channels, couplings_of(_HIDDEN, partial(PixelByPixel, _HIDDEN)))))

    def forward(self, x: Tensor, generator: torch.Generator | None = None) -> tuple[Tensor, Tensor]:
        return self.offsets(x, torch.empty_like(x).normal_(generator=generator))

    def offsets(self, x: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        logits, log_determinant = self.flow(noise, given := Condition(self.features(x)))
        of_sigmoid = given.per_example(nn.functional.logsigmoid(logits) + nn.functional.logsigmoid(-logits))
        edge = torch.finfo(x.dtype).eps
        return logits.sigmoid().clamp(edge, 1 - edge), given.normal_density(noise) - log_determinant - of_sigmoid
