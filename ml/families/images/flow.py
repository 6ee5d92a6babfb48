"""Wolf's multi-scale flow, from an image to noise of the same shape, given a condition."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

import torch
from torch import Tensor, nn

from tolmach.ml.families.images.settings import WolfLevel
from tolmach.ml.nn.flows.coupling import CouplingFactory, FeatureSplit, zeroed
from tolmach.ml.nn.flows.flow import Chain, Flow, FlowContext
from tolmach.ml.nn.flows.linear import ActNorm, InvertibleLinear
from tolmach.ml.nn.flows.scales import OnFirst, Squeezed


@dataclass(frozen=True)
class Condition(FlowContext):
    condition: Tensor | None  # a code, [batch, features], or a map of features, [batch, features, height, width]
    maps: list[Tensor] | None = None  # if there is a list, each coupling that attends adds its [batch, height, width]


# For a coupling's kept and hidden channels: a module from the kept half and `Condition` to what is added to the hidden.
Conditioning = Callable[[int, int], nn.Module]


class Everywhere(nn.Module):
    def __init__(self, features: int, kept: int, hidden: int) -> None:
        super().__init__()
        self.linear = nn.Linear(features, hidden, bias=False)

    def forward(self, kept: Tensor, given: Condition) -> Tensor:
        return cast(Tensor, self.linear(given.condition)[:, :, None, None])


class WhereAttended(nn.Module):
    """The keys are of the kept half, which both directions know."""

    def __init__(self, features: int, kept: int, hidden: int) -> None:
        super().__init__()
        self.query, self.keys = nn.Linear(features, hidden), nn.Conv2d(kept, hidden, 1, bias=False)

    def forward(self, kept: Tensor, given: Condition) -> Tensor:
        query = self.query(given.condition)[:, :, None, None]
        scores = (query * self.keys(kept)).sum(1)
        weights = scores.flatten(1).softmax(1).view_as(scores)
        if given.maps is not None:
            given.maps.append(weights)
        return cast(Tensor, weights[:, None] * query)


class PixelByPixel(nn.Module):
    def __init__(self, features: int, kept: int, hidden: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(features, hidden, 1, bias=False)

    def forward(self, kept: Tensor, given: Condition) -> Tensor:
        return cast(Tensor, self.convolution(given.condition))


class CouplingNetwork(nn.Module):
    def __init__(self, hidden: int, conditioning: Conditioning | None, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first, self.middle = nn.Conv2d(inputs, hidden, 3, padding=1), nn.Conv2d(hidden, hidden, 1)
        self.conditioning = conditioning and conditioning(inputs, hidden)
        self.last = zeroed(nn.Conv2d(hidden, outputs, 3, padding=1))

    def forward(self, kept: Tensor, given: Condition) -> Tensor:
        kept = kept.contiguous(memory_format=torch.channels_last)  # on which convolutions are fastest
        states = self.middle(nn.functional.elu(self.first(kept)))
        if self.conditioning:
            states = states + self.conditioning(kept, given)
        return cast(Tensor, self.last(nn.functional.elu(states)))


class InBlocks(Squeezed[Condition]):
    """Each block of 2x2 pixels becomes one. Its channels go by the place in the block, so half of them are a row."""

    def squeeze(self, x: Tensor) -> Tensor:
        return torch.unflatten(nn.functional.pixel_unshuffle(x, 2), 1, (-1, 4)).transpose(1, 2).flatten(1, 2)

    def unsqueeze(self, x: Tensor) -> Tensor:
        return nn.functional.pixel_shuffle(x.unflatten(1, (4, -1)).transpose(1, 2).flatten(1, 2), 2)

    def coarser(self, context: Condition) -> Condition:
        return context


def couplings_of(hidden: int, conditioning: Conditioning | None) -> CouplingFactory[Condition]:
    return CouplingFactory(partial(CouplingNetwork, hidden, conditioning), "tanh")


def steps(count: int, channels: int, couplings: CouplingFactory[Condition]) -> list[Flow[Condition]]:
    flows: list[Flow[Condition]] = []
    for _ in range(count):
        flows += [ActNorm(channels), InvertibleLinear(channels), *couplings.pair(FeatureSplit.halves(channels))]
        flows += [ActNorm(channels), *couplings.pair(FeatureSplit.alternating(channels))]
    return flows


def multi_scale(levels: Sequence[WolfLevel], channels: int, conditioning: Conditioning | None) -> Flow[Condition]:
    def from_level(number: int, channels: int) -> Flow[Condition]:
        level, last = levels[number], number == len(levels) - 1
        couplings = couplings_of(level.hidden_channels, conditioning)
        if number > 0 and not last:
            return from_group(number, level.groups, channels, channels // level.factor, couplings)
        # A single channel cannot be split, so its steps are taken in blocks.
        own = (
            steps(level.steps, channels, couplings)
            if channels > 1
            else [InBlocks(Chain(steps(level.steps, 4, couplings)))]
        )
        return Chain(own if last else [*own, InBlocks(from_level(number + 1, 4 * channels))])

    def from_group(
        number: int, groups: int, channels: int, leaving: int, couplings: CouplingFactory[Condition]
    ) -> Flow[Condition]:
        if not groups:
            return InBlocks(from_level(number + 1, 4 * channels))
        own, kept = steps(levels[number].steps, channels, couplings), channels - leaving
        own += [InvertibleLinear(channels), couplings.one(FeatureSplit.at(channels, kept)), ActNorm(channels)]
        return Chain([*own, OnFirst(kept, from_group(number, groups - 1, kept, leaving, couplings))])

    return from_level(0, channels)
