"""What turns embeddings into a stack's first states: scale, position and dropout."""

import math

import torch
from torch import Tensor, nn

from tolmach.ml.data.batches.sequences import BatchLayout
from tolmach.ml.data.tokenizers.special_ids import MAX_OUTPUT_TOKENS
from tolmach.ml.nn.dropout import Dropout


class Positions(nn.Module):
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
        placed = embeddings * self.scale + self.table[start : start + layout.length]  # [batch, length, width]
        states: Tensor = self.dropout(layout.pack(placed))  # [tokens, width]
        return states
