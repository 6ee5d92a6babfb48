"""Transformer layers in which every target position sees all the others."""

from typing import cast

from torch import Tensor, nn

from tolmach.ml.families.flowseq.canvas import Canvas
from tolmach.ml.nn.attention import CrossAttention
from tolmach.ml.nn.blocks import LayerShape
from tolmach.ml.nn.layers import DecoderLayer
from tolmach.ml.nn.source_attention import Source
from tolmach.ml.nn.stacks import Stack


class ParallelStack(Stack):
    def __init__(self, shape: LayerShape, num_layers: int, recompute: bool) -> None:
        super().__init__(shape, [DecoderLayer(shape, 1) for _ in range(num_layers)], recompute)

    def places(self, canvas: Canvas) -> Tensor:
        """The positional encodings, [positions, width]."""
        return self.positions.table[canvas.places]

    def forward(self, states: Tensor, canvas: Canvas) -> Tensor:
        for layer in cast(list[DecoderLayer], self.layers):
            states = self.run_layer(layer, states, canvas.layout, canvas.mask, _sources(layer, canvas))
        return cast(Tensor, self.norm(states))

    def source_weights(self, states: Tensor, canvas: Canvas) -> list[Tensor]:
        """For each layer, [batch, heads, target, source]."""
        weights = []
        for layer in cast(list[DecoderLayer], self.layers):
            inputs = states, canvas.layout, canvas.mask, _sources(layer, canvas)
            weights += layer.source_weights(*inputs)
            states = layer(*inputs)
        return weights


class PositionQueries(nn.Module):
    """Each position's encoding asks all the states for what it needs."""

    def __init__(self, shape: LayerShape) -> None:
        super().__init__()
        self.attention = CrossAttention(shape.width, shape.num_heads, shape.inner_dropout)

    def forward(self, places: Tensor, states: Tensor, canvas: Canvas) -> Tensor:
        answers = self.attention(places, canvas.layout, self.attention.read(states, canvas.layout), canvas.mask)
        return cast(Tensor, places + answers)


def _sources(layer: DecoderLayer, canvas: Canvas) -> list[Source]:
    return layer.cross_attention.read([(canvas.source.states, canvas.source.sentences)])
