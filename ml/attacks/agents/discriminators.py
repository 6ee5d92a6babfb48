"""Tells edited sources from real ones. Source and reference barely meet in it, so it does not vouch for meaning."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from tolmach.ml.attacks.agents.encoders import KnownEmbedding, Reader

CLEAN, PERTURBED = range(2)


class _Side(nn.Module):
    def __init__(self, embedding: KnownEmbedding, width: int) -> None:
        super().__init__()
        self.embedding, self.reader = embedding, Reader(embedding.table.embedding_dim, width)

    def forward(self, sentences: Sequence[Sequence[int]]) -> Tensor:
        context: Tensor = self.reader(self.embedding(sentences), list(map(len, sentences)))
        return context  # [batch, 2 * width]


class Discriminator(nn.Module):
    def __init__(self, source: KnownEmbedding, target: KnownEmbedding, width: int, dropout: float) -> None:
        super().__init__()
        self.read_source, self.read_reference = _Side(source, width), _Side(target, width)
        self.judge = nn.Sequential(nn.LayerNorm(4 * width), nn.Dropout(dropout), nn.Linear(4 * width, 2))

    def forward(self, sources: Sequence[Sequence[int]], references: Tensor) -> Tensor:
        """The references come as `read_reference` gives them, because they stay the same throughout an episode."""
        logits: Tensor = self.judge(torch.cat([self.read_source(sources), references], dim=1))
        return logits  # [batch, 2]
