"""Transformer layers, and the encoder and decoder that are stacks of them. States are packed: [tokens, width]."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from tolmach.ml.data.batches.sequences import BatchLayout, SequenceBatch
from tolmach.ml.nn.attention import KeyValues, SelfAttention
from tolmach.ml.nn.blocks import FeedForward, LayerShape, Residual, SinusoidalPositions
from tolmach.ml.nn.source_attention import EncoderOutputs, SourceMemory, source_attention

DecoderMemory = list[list[SourceMemory]]  # [decoder layers, encoders]


class TransformerLayer(nn.Module):
    """The two blocks that every layer has: self-attention and feed-forward."""

    def __init__(self, shape: LayerShape) -> None:
        super().__init__()
        attention = SelfAttention(shape.width, shape.num_heads, shape.inner_dropout, shape.attention_alpha)
        self.self_attention = Residual(attention, shape)
        self.feed_forward = Residual(FeedForward(shape), shape)


class EncoderLayer(TransformerLayer):
    """Self-attention, and then feed-forward."""

    def forward(self, states: Tensor, layout: BatchLayout, mask: Tensor) -> Tensor:
        """Return the layer's output for packed states: [tokens, width]."""
        output: Tensor = self.feed_forward(self.self_attention(states, layout, mask))
        return output


class DecoderLayer(TransformerLayer):
    """Self-attention, attention to the encoders, and then feed-forward."""

    def __init__(self, shape: LayerShape, num_sources: int) -> None:
        super().__init__(shape)
        self.cross_attention = source_attention(shape, num_sources)

    def forward(self, states: Tensor, layout: BatchLayout, mask: Tensor, sources: Sequence[SourceMemory]) -> Tensor:
        """Return the layer's output. `mask` is True for the target positions that self-attention must not see."""
        states = self.self_attention(states, layout, mask)
        output: Tensor = self.feed_forward(self.cross_attention.attend(states, layout, sources))
        return output

    def cross_attention_weights(
        self, states: Tensor, layout: BatchLayout, mask: Tensor, sources: Sequence[SourceMemory]
    ) -> list[Tensor]:
        """Return the attention weights that `forward` puts on each source: [batch, heads, target, source]."""
        return self.cross_attention.weights(self.self_attention(states, layout, mask), layout, sources)


class LayerStack(nn.Module):
    """Layers, with positional encodings before them and a normalisation after them."""

    def __init__(self, shape: LayerShape, layers: list[nn.Module], activation_checkpointing: bool) -> None:
        super().__init__()
        self.activation_checkpointing = activation_checkpointing
        self.positions = SinusoidalPositions(shape.width, shape.dropout)
        self.layers = nn.ModuleList(layers)
        # A post-norm layer has already normalised its output.
        self.norm = nn.LayerNorm(shape.width) if shape.pre_norm else nn.Identity()

    def run_layer(self, layer: nn.Module, *inputs: object) -> Tensor:
        """Return a layer's output. Under activation checkpointing, the backward pass computes the layer again."""
        if self.activation_checkpointing and self.training:
            return cast(Tensor, checkpoint(layer, *inputs, use_reentrant=False))
        return cast(Tensor, layer(*inputs))


class TransformerEncoder(LayerStack):
    """The stack that reads one field of the source."""

    def __init__(self, shape: LayerShape, num_layers: int, activation_checkpointing: bool) -> None:
        super().__init__(shape, [EncoderLayer(shape) for _ in range(num_layers)], activation_checkpointing)

    def forward(self, embeddings: Tensor, source: SequenceBatch) -> Tensor:
        """Return the packed states, [source tokens, width], for embeddings of [batch, source, width]."""
        mask = source.padding[:, None, None, :]
        states = self.positions(embeddings, source.layout)
        for layer in self.layers:
            states = self.run_layer(layer, states, source.layout, mask)
        return cast(Tensor, self.norm(states))


class TransformerDecoder(LayerStack):
    """The stack that writes the target, in which each position sees only those before it."""

    def __init__(self, shape: LayerShape, num_layers: int, num_sources: int, activation_checkpointing: bool) -> None:
        super().__init__(shape, [DecoderLayer(shape, num_sources) for _ in range(num_layers)], activation_checkpointing)

    def read(self, encoded: EncoderOutputs) -> DecoderMemory:
        """Return every layer's keys and values of the encoders' output."""
        return [layer.cross_attention.read(encoded) for layer in cast(list[DecoderLayer], self.layers)]

    def forward(self, embeddings: Tensor, layout: BatchLayout, memory: DecoderMemory) -> Tensor:
        """Return the packed states of all positions at once, for embeddings of [batch, target, width]."""
        mask = _causal_mask(layout, embeddings.device)
        states = self.positions(embeddings, layout)  # [target tokens, width]
        for layer, sources in zip(self.layers, memory, strict=True):
            states = self.run_layer(layer, states, layout, mask, sources)
        return cast(Tensor, self.norm(states))

    def cross_attention_weights(
        self, embeddings: Tensor, layout: BatchLayout, memory: DecoderMemory
    ) -> list[list[Tensor]]:
        """Return the cross-attention weights by layer and then by encoder, each [batch, heads, target, source]."""
        mask = _causal_mask(layout, embeddings.device)
        states = self.positions(embeddings, layout)
        by_layer = []
        for layer, sources in zip(cast(list[DecoderLayer], self.layers), memory, strict=True):
            by_layer.append(layer.cross_attention_weights(states, layout, mask, sources))
            states = layer(states, layout, mask, sources)
        return by_layer

    def step(self, embeddings: Tensor, memory: DecoderMemory, caches: list[KeyValues]) -> Tensor:
        """Return the state of one more position of every beam, and add that position to each layer's cache.

        The embeddings and the result are [sentences, beams, width].
        """
        num_sentences, num_beams, width = embeddings.shape
        by_beam = BatchLayout(num_sentences * num_beams, 1)
        # Towards the source, a sentence's beams pose as its positions, so they share one copy of the memory.
        by_sentence = BatchLayout(num_sentences, num_beams)
        states = self.positions(embeddings.view(-1, 1, width), by_beam, start=caches[0].keys.size(2))
        for layer, sources, cache in zip(cast(list[DecoderLayer], self.layers), memory, caches, strict=True):
            states = layer.self_attention(states, by_beam, None, cache)
            states = layer.cross_attention.attend(states, by_sentence, sources)
            states = layer.feed_forward(states)
        return by_sentence.unpack(self.norm(states))


def _causal_mask(layout: BatchLayout, device: torch.device) -> Tensor:
    """Return a mask of [target, target] that is True for later positions. Padding is on the right, so it is hidden."""
    return torch.ones(layout.length, layout.length, dtype=torch.bool, device=device).triu(1)
