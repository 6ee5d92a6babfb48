"""What Transformer layers are made of, beside attention. States are packed, without padding: [tokens, width]."""

import math
from dataclasses import dataclass
from typing import Generic, TypeVar

import torch
from torch import Tensor, nn

from tolmach.ml.data.batches.sequences import BatchLayout
from tolmach.ml.data.tokenizers.special_ids import MAX_OUTPUT_TOKENS
from tolmach.ml.nn.dropout import Dropout
from tolmach.ml.nn.products import Linear

BlockT = TypeVar("BlockT", bound=nn.Module)


@dataclass(frozen=True)
class LayerShape:
    """The sizes and options that all layers of one stack share."""

    width: int
    num_heads: int
    feed_forward_width: int
    dropout: float  # on embeddings and residual branches
    inner_dropout: float  # on attention weights and within the feed-forward block
    pre_norm: bool
    attention_alpha: float = 1  # of entmax, which at 1 is softmax
    combine: str | None = None  # how a decoder layer takes in several encoders
    gate_alpha: float = 1


class SinusoidalPositions(nn.Module):
    """Turns embeddings into a stack's first states: it scales them, adds their positions and applies dropout."""

    table: Tensor  # [positions, width], sines and cosines interleaved

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.scale = math.sqrt(width)
        self.dropout = Dropout(dropout)
        frequencies = 10_000 ** (-torch.arange(0, width, 2, dtype=torch.float64) / width)
        angles = torch.arange(MAX_OUTPUT_TOKENS)[:, None] * frequencies
        table = torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1)[:, :width]
        self.register_buffer("table", table.float(), persistent=False)

    def forward(self, embeddings: Tensor, layout: BatchLayout, start: int = 0) -> Tensor:
        """Return packed states for embeddings of [batch, length, width], whose first is at the position `start`."""
        with_positions = embeddings * self.scale + self.table[start : start + layout.length]
        states: Tensor = self.dropout(layout.pack(with_positions))  # [tokens, width]
        return states


class FeedForward(nn.Module):
    """The position-wise block of a Transformer layer: two linear layers with a ReLU between them."""

    def __init__(self, shape: LayerShape) -> None:
        super().__init__()
        self.expand = Linear(shape.width, shape.feed_forward_width)
        self.dropout = Dropout(shape.inner_dropout, inplace=True)
        self.contract = Linear(shape.feed_forward_width, shape.width)

    def forward(self, states: Tensor) -> Tensor:
        """Transform each position's state by itself: [tokens, width]."""
        # Dropout and ReLU commute. In this order both can work in place, on the widest tensor of the layer.
        hidden = self.dropout(self.expand(states)).relu_()  # [tokens, feed-forward width]
        output: Tensor = self.contract(hidden)
        return output


class Residual(nn.Module, Generic[BlockT]):
    """A block with its skip connection, dropout and layer normalisation."""

    def __init__(self, block: BlockT, shape: LayerShape) -> None:
        super().__init__()
        self.block = block
        self.norm = nn.LayerNorm(shape.width)
        self.dropout = Dropout(shape.dropout, inplace=True)
        self.pre_norm = shape.pre_norm

    def block_input(self, states: Tensor) -> Tensor:
        """Return the states as the block sees them, which under pre-norm is normalised."""
        return self.norm(states) if self.pre_norm else states

    def forward(self, states: Tensor, *block_arguments: object) -> Tensor:
        """Return the states plus the block's output. The block also gets `block_arguments`."""
        summed: Tensor = states + self.dropout(self.block(self.block_input(states), *block_arguments))
        return summed if self.pre_norm else self.norm(summed)
