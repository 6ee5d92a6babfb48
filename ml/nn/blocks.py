"""What the layers of a Transformer are made of. States are packed: [tokens, width]."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from torch import Tensor, nn

from tolmach.ml.nn.dropout import Dropout
from tolmach.ml.nn.products import Linear

Block = TypeVar("Block", bound=nn.Module)


@dataclass(frozen=True)
class LayerShape:
    width: int
    num_heads: int
    feed_forward_width: int
    dropout: float
    inner_dropout: float
    pre_norm: bool
    attention_alpha: float = 1
    combine: str | None = None
    gate_alpha: float = 1


class FeedForward(nn.Module):
    def __init__(self, shape: LayerShape) -> None:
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

    def __init__(self, block: Block, shape: LayerShape) -> None:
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
