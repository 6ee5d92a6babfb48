"""How a Transformer's decoder layer attends to its encoders, of which there is one for each field of the source.

The three classes that do it have the same methods. `read` projects the encoders' output once, `attend` uses that, and
`weights` returns what `attend` weighs each source by: [batch, heads, target, source]. States are packed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn

from tolmach.ml.data.batches.sequences import BatchLayout, SequenceBatch
from tolmach.ml.nn.attention import CrossAttention, KeyValues
from tolmach.ml.nn.blocks import LayerShape, Residual
from tolmach.ml.nn.mapping import probabilities

EncoderOutputs = Sequence[tuple[Tensor, SequenceBatch]]  # each encoder's packed states, with the field that it has read


@dataclass(frozen=True)
class SourceMemory:
    """One encoder's output as the keys and values of one decoder layer."""

    context: KeyValues
    padding: Tensor  # [batch, 1, 1, source], True where there is no token

    @classmethod
    def of(cls, attention: CrossAttention, states: Tensor, field: SequenceBatch) -> "SourceMemory":
        """Project an encoder's packed states for this attention block."""
        return cls(attention.keys_and_values(states, field.layout), field.padding[:, None, None, :])

    def select(self, sentences: Tensor) -> "SourceMemory":
        """Return the memory of these sentences of the batch."""
        return SourceMemory(self.context.select(sentences), self.padding[sentences])

    def weights(self, attention: CrossAttention, states: Tensor, layout: BatchLayout) -> Tensor:
        """Return the block's attention weights on this source, for the decoder's packed states."""
        return attention.weights(attention.queries(states, layout), self.context, self.padding)


class SingleSourceAttention(Residual[CrossAttention]):
    """The usual cross-attention block, for one encoder."""

    def __init__(self, shape: LayerShape) -> None:
        super().__init__(_cross_attention(shape), shape)

    def read(self, encoded: EncoderOutputs) -> list[SourceMemory]:
        """Return the layer's keys and values of the encoder's output."""
        return [SourceMemory.of(self.block, *encoded[0])]

    def attend(self, states: Tensor, layout: BatchLayout, sources: Sequence[SourceMemory]) -> Tensor:
        """Return the decoder's states after they have attended to the source."""
        return cast(Tensor, self(states, layout, sources[0].context, sources[0].padding))

    def weights(self, states: Tensor, layout: BatchLayout, sources: Sequence[SourceMemory]) -> list[Tensor]:
        """Return the weights by which `attend` mixes the source."""
        return [sources[0].weights(self.block, self.block_input(states), layout)]


class SerialSourceAttention(nn.Module):
    """A cross-attention block for each encoder, one after another (Libovický et al., 2018).

    The decoder of a language model has this with no block at all.
    """

    def __init__(self, shape: LayerShape, num_sources: int) -> None:
        super().__init__()
        blocks = nn.ModuleList(SingleSourceAttention(shape) for _ in range(num_sources))
        self.steps = cast(list[SingleSourceAttention], blocks)

    def read(self, encoded: EncoderOutputs) -> list[SourceMemory]:
        """Return the layer's keys and values of each encoder's output."""
        return [SourceMemory.of(step.block, *output) for step, output in zip(self.steps, encoded, strict=True)]

    def attend(self, states: Tensor, layout: BatchLayout, sources: Sequence[SourceMemory]) -> Tensor:
        """Return the decoder's states after they have attended to each source in turn."""
        for step, source in zip(self.steps, sources, strict=True):
            states = step.attend(states, layout, [source])
        return states

    def weights(self, states: Tensor, layout: BatchLayout, sources: Sequence[SourceMemory]) -> list[Tensor]:
        """Return the weights by which `attend` mixes each source."""
        by_source = []
        for step, source in zip(self.steps, sources, strict=True):
            by_source += step.weights(states, layout, [source])
            states = step.attend(states, layout, [source])
        return by_source


class _ContextMixture(nn.Module):
    """Attends to every encoder from the same states, and adds up the contexts, weighted by a gate if it has one."""

    def __init__(self, shape: LayerShape, num_sources: int, gate_alpha: float | None) -> None:
        super().__init__()
        attentions = nn.ModuleList(_cross_attention(shape) for _ in range(num_sources))
        self.attentions = cast(list[CrossAttention], attentions)
        self.gate = nn.Linear(num_sources * shape.width, num_sources) if gate_alpha else None
        self.gate_alpha = gate_alpha or 1

    def forward(self, states: Tensor, layout: BatchLayout, sources: Sequence[SourceMemory]) -> Tensor:
        by_source = [
            attention(states, layout, source.context, source.padding)
            for attention, source in zip(self.attentions, sources, strict=True)
        ]
        contexts = torch.stack(by_source, dim=1)  # [tokens, sources, width]
        if self.gate is not None:
            shares = probabilities(self.gate(contexts.flatten(1)), self.gate_alpha)  # [tokens, sources]
            contexts = contexts * shares[:, :, None]
        return contexts.sum(1).to(states.dtype)


class ParallelSourceAttention(Residual[_ContextMixture]):
    """One block that attends to all encoders at once, and sums or gates their contexts (Peters and Martins, 2020)."""

    def __init__(self, shape: LayerShape, num_sources: int, gate_alpha: float | None) -> None:
        """Without a `gate_alpha` there is no gate."""
        super().__init__(_ContextMixture(shape, num_sources, gate_alpha), shape)

    def read(self, encoded: EncoderOutputs) -> list[SourceMemory]:
        """Return the layer's keys and values of each encoder's output."""
        pairs = zip(self.block.attentions, encoded, strict=True)
        return [SourceMemory.of(attention, *output) for attention, output in pairs]

    def attend(self, states: Tensor, layout: BatchLayout, sources: Sequence[SourceMemory]) -> Tensor:
        """Return the decoder's states after they have attended to all sources."""
        return cast(Tensor, self(states, layout, sources))

    def weights(self, states: Tensor, layout: BatchLayout, sources: Sequence[SourceMemory]) -> list[Tensor]:
        """Return the weights by which `attend` mixes each source, before any gate."""
        pairs = zip(self.block.attentions, sources, strict=True)
        return [source.weights(attention, self.block_input(states), layout) for attention, source in pairs]


def source_attention(
    shape: LayerShape, num_sources: int
) -> SingleSourceAttention | SerialSourceAttention | ParallelSourceAttention:
    """Return a decoder layer's cross-attention for so many encoders, combined as `shape.combine` says."""
    if num_sources == 1:
        return SingleSourceAttention(shape)
    if num_sources == 0 or shape.combine == "serial":
        return SerialSourceAttention(shape, num_sources)
    return ParallelSourceAttention(shape, num_sources, shape.gate_alpha if shape.combine == "gate" else None)


def _cross_attention(shape: LayerShape) -> CrossAttention:
    return CrossAttention(shape.width, shape.num_heads, shape.inner_dropout, shape.attention_alpha)
