"""The layers of a Transformer. States are packed: [tokens, width]."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

from torch import Tensor, nn

from tolmach.ml.models.attention import CrossAttention, KeyValues, SelfAttention
from tolmach.ml.models.dropout import Dropout
from tolmach.ml.models.layout import Layout
from tolmach.ml.models.products import Linear
from tolmach.ml.recipes.automatic import resolved

if TYPE_CHECKING:
    from tolmach.ml.recipes.model import ModelSettings

Block = TypeVar("Block", bound=nn.Module)


@dataclass(frozen=True)
class Shape:
    width: int
    num_heads: int
    feed_forward_width: int
    dropout: float
    inner_dropout: float
    pre_norm: bool

    @classmethod
    def of(cls, settings: "ModelSettings") -> "Shape":
        return cls(
            resolved(settings.width),
            resolved(settings.num_heads),
            resolved(settings.feed_forward_width),
            dropout := resolved(settings.dropout),
            dropout if settings.inner_dropout is None else settings.inner_dropout,
            pre_norm=settings.norm == "pre",
        )


class FeedForward(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.expand = Linear(shape.width, shape.feed_forward_width)
        self.dropout = Dropout(shape.inner_dropout, inplace=True)
        self.contract = Linear(shape.feed_forward_width, shape.width)

    def forward(self, states: Tensor) -> Tensor:
        # Dropout and ReLU commute. In this order both can work in place, on the widest tensor of the layer.
        output: Tensor = self.contract(self.dropout(self.expand(states)).relu_())
        return output


class Residual(nn.Module, Generic[Block]):
    """A block with its skip connection, dropout and layer normalisation."""

    def __init__(self, block: Block, shape: Shape) -> None:
        super().__init__()
        self.block = block
        self.norm = nn.LayerNorm(shape.width)
        self.dropout = Dropout(shape.dropout, inplace=True)
        self.pre_norm = shape.pre_norm

    def block_input(self, states: Tensor) -> Tensor:
        return self.norm(states) if self.pre_norm else states

    def forward(self, states: Tensor, *context: object) -> Tensor:
        summed: Tensor = states + self.dropout(self.block(self.block_input(states), *context))
        return summed if self.pre_norm else self.norm(summed)


class Layer(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.self_attention = Residual(SelfAttention(shape.width, shape.num_heads, shape.inner_dropout), shape)
        self.feed_forward = Residual(FeedForward(shape), shape)


class EncoderLayer(Layer):
    def forward(self, states: Tensor, layout: Layout, mask: Tensor) -> Tensor:
        output: Tensor = self.feed_forward(self.self_attention(states, layout, mask))
        return output


class DecoderLayer(Layer):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.cross_attention = Residual(CrossAttention(shape.width, shape.num_heads, shape.inner_dropout), shape)

    def forward(self, states: Tensor, layout: Layout, future: Tensor, source: KeyValues, padding: Tensor) -> Tensor:
        states = self.self_attention(states, layout, future)
        output: Tensor = self.feed_forward(self.cross_attention(states, layout, source, padding))
        return output

    def source_weights(
        self, states: Tensor, layout: Layout, future: Tensor, source: KeyValues, padding: Tensor
    ) -> Tensor:
        """Those that `forward` mixes the source by: [batch, heads, target, source]."""
        attention = self.cross_attention.block
        inner = self.cross_attention.block_input(self.self_attention(states, layout, future))
        return attention.weights(attention.queries(inner, layout), source, padding)
