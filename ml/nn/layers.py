"""The layers of a Transformer. States are packed: [tokens, width]."""

from collections.abc import Sequence

from torch import Tensor, nn

from tolmach.ml.data.batches.sequences import BatchLayout
from tolmach.ml.nn.attention import SelfAttention
from tolmach.ml.nn.blocks import FeedForward, LayerShape, Residual
from tolmach.ml.nn.source_attention import Source, source_attention


class Layer(nn.Module):
    def __init__(self, shape: LayerShape) -> None:
        super().__init__()
        attention = SelfAttention(shape.width, shape.num_heads, shape.inner_dropout, shape.attention_alpha)
        self.self_attention = Residual(attention, shape)
        self.feed_forward = Residual(FeedForward(shape), shape)


class EncoderLayer(Layer):
    def forward(self, states: Tensor, layout: BatchLayout, mask: Tensor) -> Tensor:
        output: Tensor = self.feed_forward(self.self_attention(states, layout, mask))
        return output


class DecoderLayer(Layer):
    def __init__(self, shape: LayerShape, num_sources: int) -> None:
        super().__init__(shape)
        self.cross_attention = source_attention(shape, num_sources)

    def forward(self, states: Tensor, layout: BatchLayout, future: Tensor, sources: Sequence[Source]) -> Tensor:
        states = self.self_attention(states, layout, future)
        output: Tensor = self.feed_forward(self.cross_attention.attend(states, layout, sources))
        return output

    def source_weights(
        self, states: Tensor, layout: BatchLayout, future: Tensor, sources: Sequence[Source]
    ) -> list[Tensor]:
        """Those that `forward` mixes each source by: [batch, heads, target, source]."""
        return self.cross_attention.weights(self.self_attention(states, layout, future), layout, sources)
