"""FlowSeq's prior p(z | x): a multi-scale flow from a target's latent vectors to noise, given the source."""

from dataclasses import replace
from functools import partial
from typing import cast

from torch import Tensor, nn

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.families.flowseq.canvas import Canvas, EncodedSource
from tolmach.ml.families.flowseq.layers import ParallelStack, PositionalAttention
from tolmach.ml.families.flowseq.settings import FlowSettings
from tolmach.ml.nn.blocks import LayerShape
from tolmach.ml.nn.flows.coupling import CouplingFactory, FeatureSplit, zeroed
from tolmach.ml.nn.flows.flow import Chain, FactorOut, Flow, FlowOutput, Squeeze
from tolmach.ml.nn.flows.linear import ActNorm, InvertibleLinear
from tolmach.ml.nn.products import Linear

_HEAD_WIDTHS = (32, 16, 8)  # an invertible linear layer takes the first that divides its features


class CouplingNetwork(nn.Module):
    """The one Transformer layer that gives a coupling its shift and scale, from the kept features and the source."""

    def __init__(
        self,
        shape: LayerShape,
        activation_checkpointing: bool,
        has_positional_attention: bool,
        num_inputs: int,
        num_outputs: int,
    ) -> None:
        super().__init__()
        self.widen = Linear(num_inputs, shape.width)
        self.queries = PositionalAttention(shape) if has_positional_attention else None
        self.stack = ParallelStack(shape, 1, activation_checkpointing)
        self.output = zeroed(Linear(shape.width, num_outputs))

    def forward(self, kept: Tensor, canvas: Canvas) -> Tensor:
        """Return the shifts and scales for the features that the coupling changes, from those that it keeps."""
        states = self.widen(kept)
        encodings = self.stack.position_encodings(canvas)
        states = self.queries(encodings, states, canvas) if self.queries else states + encodings
        return cast(Tensor, self.output(self.stack(states, canvas)))


class SqueezePairs(Squeeze[Canvas]):
    """Joins each two neighbouring positions. Every length is even, so packed neighbours are of one sentence."""

    def squeeze(self, x: Tensor) -> Tensor:
        return x.reshape(-1, 2 * x.size(1))

    def unsqueeze(self, x: Tensor) -> Tensor:
        return x.reshape(-1, x.size(1) // 2)

    def squeezed_context(self, context: Canvas) -> Canvas:
        return context.halved


class Prior(Flow[Canvas]):
    """A flow in levels. After each but the last, some features leave as noise, and the positions are halved."""

    def __init__(self, settings: FlowSettings, shape: LayerShape, activation_checkpointing: bool) -> None:
        super().__init__()
        self.settings = settings
        coupling_shape = replace(  # without dropout, which would make the two directions differ
            shape,
            width=resolved_value(settings.coupling_width),
            feed_forward_width=resolved_value(settings.coupling_feed_forward_width),
            dropout=0,
            inner_dropout=0,
        )
        create_network = partial(CouplingNetwork, coupling_shape, activation_checkpointing)
        self.couplings = CouplingFactory[Canvas](
            partial(create_network, False), "none" if settings.coupling == "additive" else "sigmoid"
        )
        # The first coupling of each level has positional attention.
        self.first_couplings = replace(self.couplings, create_network=partial(create_network, True))
        self.narrow = Linear(shape.width, coupling_shape.width)  # the source's states, once for all couplings
        self.levels = self._levels_from(0, resolved_value(settings.latent_width))

    def forward(self, x: Tensor, context: Canvas) -> FlowOutput:
        return self.levels.forward(x, self._with_narrow_source(context))

    def inverse(self, y: Tensor, context: Canvas) -> FlowOutput:
        return self.levels.inverse(y, self._with_narrow_source(context))

    def _with_narrow_source(self, canvas: Canvas) -> Canvas:
        """Return the canvas with the source's states projected to the width of the couplings."""
        return replace(canvas, source=EncodedSource(self.narrow(canvas.source.states), canvas.source.sentences))

    def _levels_from(self, level: int, num_features: int) -> Flow[Canvas]:
        """Build the level of this index, with all later levels nested within it."""
        is_last = level == len(self.settings.steps) - 1
        halves = FeatureSplit.halves(num_features)
        num_heads = next((num_features // width for width in _HEAD_WIDTHS if num_features % width == 0), 1)
        flows: list[Flow[Canvas]] = [
            ActNorm(num_features),
            self.first_couplings.one(halves),
            self.couplings.one(halves.swapped()),
        ]
        for interleaved in [False, True] * self.settings.steps[level]:
            flows += [ActNorm(num_features), InvertibleLinear(num_features, num_heads, interleaved)]
            flows += self._coupling_unit(num_features, is_last)
        if not is_last:
            num_kept = num_features - num_features // resolved_value(self.settings.factors)[level]
            flows.append(self.couplings.one(FeatureSplit.at(num_features, num_kept)))
            flows.append(FactorOut(num_kept, SqueezePairs(self._levels_from(level + 1, 2 * num_kept))))
        return Chain(flows)

    def _coupling_unit(self, num_features: int, is_last_level: bool) -> list[Flow[Canvas]]:
        """Build couplings that split by halves, by alternating features, and but for the last level by positions."""
        flows = self.couplings.pair(FeatureSplit.halves(num_features))
        flows += [ActNorm(num_features), *self.couplings.pair(FeatureSplit.alternating(num_features))]
        if not is_last_level:
            # Squeezed, the even positions are the first half of the features, and the odd ones the second.
            by_position = Chain(self.couplings.pair(FeatureSplit.halves(2 * num_features)))
            flows += [ActNorm(num_features), SqueezePairs(by_position)]
        return flows
