"""How a Transformer's decoder layer attends to its encoders. States are packed: [tokens, width]."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn

from tolmach.ml.data.batches.sequences import BatchLayout, SequenceBatch
from tolmach.ml.nn.attention import CrossAttention, KeyValues
from tolmach.ml.nn.blocks import LayerShape, Residual
from tolmach.ml.nn.mapping import probabilities

Encoded = Sequence[tuple[Tensor, SequenceBatch]]  # each encoder's packed states, with its field


@dataclass(frozen=True)
class Source:
    """One encoder's output, as one layer reads it."""

    context: KeyValues
    padding: Tensor  # [batch, 1, 1, source], True where there is no token

    @classmethod
    def of(cls, attention: CrossAttention, states: Tensor, field: SequenceBatch) -> "Source":
        return cls(attention.read(states, field.layout), field.padding[:, None, None, :])

    def select(self, sentences: Tensor) -> "Source":
        return Source(self.context.select(sentences), self.padding[sentences])

    def weights(self, attention: CrossAttention, states: Tensor, layout: BatchLayout) -> Tensor:
        return attention.weights(attention.queries(states, layout), self.context, self.padding)


class OneSource(Residual[CrossAttention]):
    def __init__(self, shape: LayerShape) -> None:
        super().__init__(_attention(shape), shape)

    def read(self, encoded: Encoded) -> list[Source]:
        return [Source.of(self.block, *encoded[0])]

    def attend(self, states: Tensor, layout: BatchLayout, sources: Sequence[Source]) -> Tensor:
        return cast(Tensor, self(states, layout, sources[0].context, sources[0].padding))

    def weights(self, states: Tensor, layout: BatchLayout, sources: Sequence[Source]) -> list[Tensor]:
        """Those that `attend` mixes each source by: [batch, heads, target, source]."""
        return [sources[0].weights(self.block, self.block_input(states), layout)]


class SerialSources(nn.Module):
    """One after another (Libovický et al., 2018). A language model has none."""

    def __init__(self, shape: LayerShape, count: int) -> None:
        super().__init__()
        self.steps = cast(list[OneSource], nn.ModuleList(OneSource(shape) for _ in range(count)))

    def read(self, encoded: Encoded) -> list[Source]:
        return [Source.of(step.block, *own) for step, own in zip(self.steps, encoded, strict=True)]

    def attend(self, states: Tensor, layout: BatchLayout, sources: Sequence[Source]) -> Tensor:
        for step, source in zip(self.steps, sources, strict=True):
            states = step.attend(states, layout, [source])
        return states

    def weights(self, states: Tensor, layout: BatchLayout, sources: Sequence[Source]) -> list[Tensor]:
        found = []
        for step, source in zip(self.steps, sources, strict=True):
            found += step.weights(states, layout, [source])
            states = step.attend(states, layout, [source])
        return found


class _Mixture(nn.Module):
    def __init__(self, shape: LayerShape, count: int, gate_alpha: float | None) -> None:
        super().__init__()
        self.attentions = cast(list[CrossAttention], nn.ModuleList(_attention(shape) for _ in range(count)))
        self.gate = nn.Linear(count * shape.width, count) if gate_alpha else None
        self.gate_alpha = gate_alpha or 1

    def forward(self, states: Tensor, layout: BatchLayout, sources: Sequence[Source]) -> Tensor:
        pairs = zip(self.attentions, sources, strict=True)
        contexts = torch.stack([attend(states, layout, own.context, own.padding) for attend, own in pairs], dim=1)
        if self.gate is not None:  # [tokens, sources, width]
            contexts = contexts * probabilities(self.gate(contexts.flatten(1)), self.gate_alpha)[:, :, None]
        return contexts.sum(1).to(states.dtype)


class ParallelSources(Residual[_Mixture]):
    """All from the same states: summed, or mixed by a gate (Peters and Martins, 2020)."""

    def __init__(self, shape: LayerShape, count: int, gate_alpha: float | None) -> None:
        super().__init__(_Mixture(shape, count, gate_alpha), shape)

    def read(self, encoded: Encoded) -> list[Source]:
        return [Source.of(attention, *own) for attention, own in zip(self.block.attentions, encoded, strict=True)]

    def attend(self, states: Tensor, layout: BatchLayout, sources: Sequence[Source]) -> Tensor:
        return cast(Tensor, self(states, layout, sources))

    def weights(self, states: Tensor, layout: BatchLayout, sources: Sequence[Source]) -> list[Tensor]:
        pairs = zip(self.block.attentions, sources, strict=True)
        return [source.weights(attention, self.block_input(states), layout) for attention, source in pairs]


def source_attention(shape: LayerShape, count: int) -> OneSource | SerialSources | ParallelSources:
    if count == 1:
        return OneSource(shape)
    if count == 0 or shape.combine == "serial":
        return SerialSources(shape, count)
    return ParallelSources(shape, count, shape.gate_alpha if shape.combine == "gate" else None)


def _attention(shape: LayerShape) -> CrossAttention:
    return CrossAttention(shape.width, shape.num_heads, shape.inner_dropout, shape.attention_alpha)
