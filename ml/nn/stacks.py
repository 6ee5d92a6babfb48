"""The Transformer's encoder and decoder."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from tolmach.ml.data.batches.sequences import BatchLayout, SequenceBatch
from tolmach.ml.nn.attention import KeyValues
from tolmach.ml.nn.blocks import LayerShape
from tolmach.ml.nn.embedding import Positions
from tolmach.ml.nn.layers import DecoderLayer, EncoderLayer
from tolmach.ml.nn.source_attention import Encoded, Source

Memory = list[list[Source]]  # for each layer of the decoder, what it reads of each encoder


class Stack(nn.Module):
    def __init__(self, shape: LayerShape, layers: list[nn.Module], recompute: bool) -> None:
        super().__init__()
        self.recompute = recompute
        self.positions = Positions(shape.width, shape.dropout)
        self.layers = nn.ModuleList(layers)
        # A post-norm layer has already normalised its output.
        self.norm = nn.LayerNorm(shape.width) if shape.pre_norm else nn.Identity()

    def run_layer(self, layer: nn.Module, *inputs: object) -> Tensor:
        """With `recompute`, only the layer's input is kept, and the backward pass makes the rest again."""
        if self.recompute and self.training:
            return cast(Tensor, checkpoint(layer, *inputs, use_reentrant=False))
        return cast(Tensor, layer(*inputs))


class Encoder(Stack):
    def __init__(self, shape: LayerShape, num_layers: int, recompute: bool) -> None:
        super().__init__(shape, [EncoderLayer(shape) for _ in range(num_layers)], recompute)

    def forward(self, embeddings: Tensor, source: SequenceBatch) -> Tensor:
        mask = source.padding[:, None, None, :]
        states = self.positions(embeddings, source.layout)  # [source tokens, width]
        for layer in self.layers:
            states = self.run_layer(layer, states, source.layout, mask)
        return cast(Tensor, self.norm(states))


class Decoder(Stack):
    def __init__(self, shape: LayerShape, num_layers: int, num_sources: int, recompute: bool) -> None:
        super().__init__(shape, [DecoderLayer(shape, num_sources) for _ in range(num_layers)], recompute)

    def read(self, encoded: Encoded) -> Memory:
        return [layer.cross_attention.read(encoded) for layer in cast(list[DecoderLayer], self.layers)]

    def forward(self, embeddings: Tensor, layout: BatchLayout, memory: Memory) -> Tensor:
        """All positions at once."""
        future = _future(layout, embeddings.device)
        states = self.positions(embeddings, layout)  # [target tokens, width]
        for layer, sources in zip(self.layers, memory, strict=True):
            states = self.run_layer(layer, states, layout, future, sources)
        return cast(Tensor, self.norm(states))

    def source_weights(self, embeddings: Tensor, layout: BatchLayout, memory: Memory) -> list[list[Tensor]]:
        """For each layer and encoder, [batch, heads, target, source]."""
        future, states, weights = _future(layout, embeddings.device), self.positions(embeddings, layout), []
        for layer, sources in zip(cast(list[DecoderLayer], self.layers), memory, strict=True):
            weights.append(layer.source_weights(states, layout, future, sources))
            states = layer(states, layout, future, sources)
        return weights

    def step(self, embeddings: Tensor, memory: Memory, pasts: list[KeyValues]) -> Tensor:
        """One more position for every beam, from `embeddings` of [sentences, beams, width]."""
        sentences, beams, width = embeddings.shape
        by_beam = BatchLayout(sentences * beams, 1)
        # Towards the source, a sentence's beams pose as its positions, so they share one copy of the memory.
        by_sentence = BatchLayout(sentences, beams)
        states = self.positions(embeddings.view(-1, 1, width), by_beam, start=pasts[0].keys.size(2))
        for layer, sources, past in zip(cast(list[DecoderLayer], self.layers), memory, pasts, strict=True):
            states = layer.self_attention(states, by_beam, None, past)
            states = layer.cross_attention.attend(states, by_sentence, sources)
            states = layer.feed_forward(states)
        return by_sentence.unpack(self.norm(states))  # [sentences, beams, width]


def _future(layout: BatchLayout, device: torch.device) -> Tensor:
    """Padding is on the right, so hiding the future hides it too."""
    return torch.ones(layout.length, layout.length, dtype=torch.bool, device=device).triu(1)
