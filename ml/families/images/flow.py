"""Wolf's flows: the multi-scale one from an image to noise of the same shape, and the one that dequantises."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

import torch
from torch import Tensor, nn

from tolmach.ml.families.images.settings import WolfLevel
from tolmach.ml.nn.flows.coupling import CouplingFactory, FeatureSplit, zeroed
from tolmach.ml.nn.flows.flow import Chain, FactorOut, Flow, FlowContext, Squeeze
from tolmach.ml.nn.flows.linear import ActNorm, InvertibleLinear

_DEQUANTIZER_CHANNELS = 32
_DEQUANTIZER_STEPS = 1


@dataclass(frozen=True)
class Condition(FlowContext):
    """What the couplings of an image's flow are conditioned on."""

    features: Tensor | None  # a global code, [batch, features], or a map, [batch, features, height, width]
    attention_maps: list[Tensor] | None = None  # if a list, each coupling that attends adds its [batch, height, width]


# Takes a coupling's numbers of kept channels, which it leaves unchanged, and of hidden channels. The module that it
# makes takes the kept channels and the `Condition`, and returns what is added to the hidden channels.
ConditioningFactory = Callable[[int, int], nn.Module]


class UniformConditioning(nn.Module):
    """Adds the same projection of the global code to every pixel."""

    def __init__(self, code_width: int, kept_channels: int, hidden_channels: int) -> None:
        super().__init__()
        self.linear = nn.Linear(code_width, hidden_channels, bias=False)

    def forward(self, kept: Tensor, condition: Condition) -> Tensor:
        """Return the projected code, [batch, hidden, 1, 1], to add to the hidden channels. `kept` is not used."""
        return cast(Tensor, self.linear(condition.features)[:, :, None, None])


class AttentionConditioning(nn.Module):
    """Adds a projection of the global code to each pixel as far as the code attends to it.

    The keys come from the kept channels, which both directions of the flow know.
    """

    def __init__(self, code_width: int, kept_channels: int, hidden_channels: int) -> None:
        super().__init__()
        self.query = nn.Linear(code_width, hidden_channels)
        self.keys = nn.Conv2d(kept_channels, hidden_channels, 1, bias=False)

    def forward(self, kept: Tensor, condition: Condition) -> Tensor:
        """Return the projected code times each pixel's attention weight, [batch, hidden, height, width]."""
        query = self.query(condition.features)[:, :, None, None]  # [batch, hidden, 1, 1]
        scores = (query * self.keys(kept)).sum(1)  # [batch, height, width]
        weights = scores.flatten(1).softmax(1).view_as(scores)
        if condition.attention_maps is not None:
            condition.attention_maps.append(weights)
        return cast(Tensor, weights[:, None] * query)


class PixelwiseConditioning(nn.Module):
    """Adds to each pixel a projection of the same pixel in a map of features."""

    def __init__(self, feature_channels: int, kept_channels: int, hidden_channels: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(feature_channels, hidden_channels, 1, bias=False)

    def forward(self, kept: Tensor, condition: Condition) -> Tensor:
        """Return the projected map of features, [batch, hidden, height, width]. `kept` is not used."""
        return cast(Tensor, self.convolution(condition.features))


class CouplingNetwork(nn.Module):
    """The three convolutions that give a coupling its shift and scale. The condition joins in before the last."""

    def __init__(
        self, hidden_channels: int, conditioning: ConditioningFactory | None, in_channels: int, out_channels: int
    ) -> None:
        super().__init__()
        self.first = nn.Conv2d(in_channels, hidden_channels, 3, padding=1)
        self.middle = nn.Conv2d(hidden_channels, hidden_channels, 1)
        self.conditioning = conditioning(in_channels, hidden_channels) if conditioning else None
        self.last = zeroed(nn.Conv2d(hidden_channels, out_channels, 3, padding=1))

    def forward(self, kept: Tensor, condition: Condition) -> Tensor:
        """Return the coupling's shift and scale, computed from `kept`, the channels that it leaves unchanged."""
        kept = kept.contiguous(memory_format=torch.channels_last)  # on which convolutions are fastest
        hidden = self.middle(nn.functional.elu(self.first(kept)))
        if self.conditioning:
            hidden = hidden + self.conditioning(kept, condition)
        return cast(Tensor, self.last(nn.functional.elu(hidden)))


class SqueezeBlocks(Squeeze[Condition]):
    """Joins each block of 2x2 pixels into one. The channels go by place in the block, so half of them are one row."""

    def squeeze(self, x: Tensor) -> Tensor:
        by_channel = nn.functional.pixel_unshuffle(x, 2)  # [batch, channels * 4, height / 2, width / 2]
        return torch.unflatten(by_channel, 1, (-1, 4)).transpose(1, 2).flatten(1, 2)

    def unsqueeze(self, x: Tensor) -> Tensor:
        by_channel = x.unflatten(1, (4, -1)).transpose(1, 2).flatten(1, 2)
        return nn.functional.pixel_shuffle(by_channel, 2)

    def squeezed_context(self, context: Condition) -> Condition:
        return context


def multi_scale_flow(
    levels: Sequence[WolfLevel], channels: int, conditioning: ConditioningFactory | None
) -> Flow[Condition]:
    """Build the flow of an image with so many channels. Each level works on half the height and width of the last."""

    def levels_from(index: int, channels: int) -> Flow[Condition]:
        """Build the level of this index, with all later levels nested within it."""
        level, is_last = levels[index], index == len(levels) - 1
        couplings = _couplings(level.hidden_channels, conditioning)
        if index > 0 and not is_last:
            return groups_from(index, level.groups, channels, channels // level.factor, couplings)
        flows: list[Flow[Condition]]
        if channels > 1:
            flows = _steps(level.steps, channels, couplings)
        else:  # a single channel cannot be split, so its steps are taken on blocks of pixels
            flows = [SqueezeBlocks(Chain(_steps(level.steps, 4, couplings)))]
        if not is_last:
            flows.append(SqueezeBlocks(levels_from(index + 1, 4 * channels)))
        return Chain(flows)

    def groups_from(
        index: int, num_groups: int, channels: int, num_leaving: int, couplings: CouplingFactory[Condition]
    ) -> Flow[Condition]:
        """Build a middle level's remaining groups, after each of which so many channels leave as noise."""
        if not num_groups:
            return SqueezeBlocks(levels_from(index + 1, 4 * channels))
        num_kept = channels - num_leaving
        flows = _steps(levels[index].steps, channels, couplings)
        flows += [InvertibleLinear(channels), couplings.one(FeatureSplit.at(channels, num_kept)), ActNorm(channels)]
        flows.append(FactorOut(num_kept, groups_from(index, num_groups - 1, num_kept, num_leaving, couplings)))
        return Chain(flows)

    return levels_from(0, channels)


def _couplings(hidden_channels: int, conditioning: ConditioningFactory | None) -> CouplingFactory[Condition]:
    return CouplingFactory(partial(CouplingNetwork, hidden_channels, conditioning), "tanh")


def _steps(num_steps: int, channels: int, couplings: CouplingFactory[Condition]) -> list[Flow[Condition]]:
    """Build so many steps, each with two normalisations, a 1x1 convolution and four couplings."""
    flows: list[Flow[Condition]] = []
    for _ in range(num_steps):
        flows += [ActNorm(channels), InvertibleLinear(channels), *couplings.pair(FeatureSplit.halves(channels))]
        flows += [ActNorm(channels), *couplings.pair(FeatureSplit.alternating(channels))]
    return flows


# A dequantiser spreads each level over its bin with noise, so that a density can stand in for a probability.


class UniformDequantizer(nn.Module):
    """Places each value anywhere in its bin, with equal probability."""

    def forward(self, x: Tensor, generator: torch.Generator | None = None) -> tuple[Tensor, Tensor]:
        """Return offsets from 0 to 1 in the shape of the images, and each image's log-density of them: [batch]."""
        return torch.empty_like(x).uniform_(generator=generator), x.new_zeros(len(x))


class FlowDequantizer(nn.Module):
    """Places each value in its bin by a small flow that sees the image (Ho et al., 2019)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(channels, _DEQUANTIZER_CHANNELS, 4, stride=2, padding=1),
            nn.ELU(),
            nn.Conv2d(_DEQUANTIZER_CHANNELS, _DEQUANTIZER_CHANNELS, 3, padding=1),
            nn.ELU(),
        )
        couplings = _couplings(_DEQUANTIZER_CHANNELS, partial(PixelwiseConditioning, _DEQUANTIZER_CHANNELS))
        self.flow = SqueezeBlocks(Chain(_steps(_DEQUANTIZER_STEPS, 4 * channels, couplings)))

    def forward(self, x: Tensor, generator: torch.Generator | None = None) -> tuple[Tensor, Tensor]:
        """Return offsets from 0 to 1 in the shape of the images, and each image's log-density of them: [batch]."""
        return self.offsets(x, torch.empty_like(x).normal_(generator=generator))

    def offsets(self, x: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Return what `forward` does, for this standard normal noise."""
        condition = Condition(self.features(x))
        logits, flow_log_determinant = self.flow(noise, condition)
        sigmoid_log_slopes = nn.functional.logsigmoid(logits) + nn.functional.logsigmoid(-logits)
        sigmoid_log_determinant = condition.per_example(sigmoid_log_slopes)
        edge = torch.finfo(x.dtype).eps
        offsets = logits.sigmoid().clamp(edge, 1 - edge)
        return offsets, condition.normal_density(noise) - flow_log_determinant - sigmoid_log_determinant
