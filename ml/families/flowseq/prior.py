"""The flow from a target's latent vectors to noise, given the source."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, cast

from torch import Tensor, nn

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.families.flowseq.canvas import Canvas, Read
from tolmach.ml.families.flowseq.layers import ParallelStack, PositionQueries
from tolmach.ml.nn.blocks import LayerShape
from tolmach.ml.nn.flows.coupling import CouplingFactory, FeatureSplit, zeroed
from tolmach.ml.nn.flows.flow import Chain, Flow, Moved
from tolmach.ml.nn.flows.linear import ActNorm, InvertibleLinear
from tolmach.ml.nn.flows.scales import OnFirst, Squeezed
from tolmach.ml.nn.products import Linear

if TYPE_CHECKING:
    from tolmach.ml.families.flowseq.settings import FlowSettings

_HEAD_SIZES = (32, 16, 8)  # of the invertible linear layers: the first that fits


class CouplingNetwork(nn.Module):
    def __init__(self, shape: LayerShape, recompute: bool, queries: bool, inputs: int, outputs: int) -> None:
        super().__init__()
        self.widen = Linear(inputs, shape.width)
        self.queries = PositionQueries(shape) if queries else None
        self.stack = ParallelStack(shape, 1, recompute)
        self.output = zeroed(Linear(shape.width, outputs))

    def forward(self, kept: Tensor, canvas: Canvas) -> Tensor:
        states, places = self.widen(kept), self.stack.places(canvas)
        states = self.queries(places, states, canvas) if self.queries else states + places
        return cast(Tensor, self.output(self.stack(states, canvas)))


class InPairs(Squeezed[Canvas]):
    """Every length is even, so neighbours in the packed rows are neighbours in a sentence."""

    def squeeze(self, x: Tensor) -> Tensor:
        return x.reshape(-1, 2 * x.size(1))

    def unsqueeze(self, x: Tensor) -> Tensor:
        return x.reshape(-1, x.size(1) // 2)

    def coarser(self, context: Canvas) -> Canvas:
        return context.halved


class Prior(Flow[Canvas]):
    def __init__(self, settings: "FlowSettings", shape: LayerShape, recompute: bool) -> None:
        super().__init__()
        self.settings = settings
        inner = replace(  # dropout would make the two directions differ
            shape,
            width=resolved_value(settings.coupling_width),
            feed_forward_width=resolved_value(settings.coupling_feed_forward_width),
            dropout=0,
            inner_dropout=0,
        )
        network, additive = partial(CouplingNetwork, inner, recompute), settings.coupling == "additive"
        self.couplings = CouplingFactory[Canvas](partial(network, False), "none" if additive else "sigmoid")
        self.openings = replace(self.couplings, network=partial(network, True))
        self.narrow = Linear(shape.width, inner.width)  # the source, once for all couplings
        self.levels = self._level(0, resolved_value(settings.latent_width))

    def forward(self, x: Tensor, context: Canvas) -> Moved:
        return self.levels.forward(x, self._narrowed(context))

    def inverse(self, y: Tensor, context: Canvas) -> Moved:
        return self.levels.inverse(y, self._narrowed(context))

    def _narrowed(self, canvas: Canvas) -> Canvas:
        return replace(canvas, source=Read(self.narrow(canvas.source.states), canvas.source.sentences))

    def _level(self, number: int, width: int) -> Flow[Canvas]:
        """With all those after it."""
        last, halves = number == len(self.settings.steps) - 1, FeatureSplit.halves(width)
        heads = next((width // size for size in _HEAD_SIZES if width % size == 0), 1)
        flows: list[Flow[Canvas]] = [ActNorm(width), self.openings.one(halves), self.couplings.one(halves.swapped())]
        for interleaved in [False, True] * self.settings.steps[number]:
            flows += [ActNorm(width), InvertibleLinear(width, heads, interleaved), *self._unit(width, last)]
        if not last:
            kept = width - width // resolved_value(self.settings.factors)[number]
            flows += [
                self.couplings.one(FeatureSplit.at(width, kept)),
                OnFirst(kept, InPairs(self._level(number + 1, 2 * kept))),
            ]
        return Chain(flows)

    def _unit(self, width: int, last: bool) -> list[Flow[Canvas]]:
        pair = self.couplings.pair
        flows = [*pair(FeatureSplit.halves(width)), ActNorm(width), *pair(FeatureSplit.alternating(width))]
        # Side by side, the even positions are the first half of the features and the odd ones the second.
        return flows if last else [*flows, ActNorm(width), InPairs(Chain(pair(FeatureSplit.halves(2 * width))))]
