"""The canvas: the positions of a batch's targets, whose lengths are known before their tokens are.

States are packed, [positions, width], so padding is no part of any flow, density or statistic.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from tolmach.ml.data.batches.sequences import BatchLayout, SequenceBatch
from tolmach.ml.data.tokenizers.special_ids import EOS, PAD
from tolmach.ml.nn.flows.flow import FlowContext


@dataclass(frozen=True)
class EncodedSource:
    """A batch of sources with the encoder's output for them."""

    states: Tensor  # [source tokens, width]
    sentences: SequenceBatch

    @property
    def lengths(self) -> Tensor:
        """The number of tokens in each source: [batch]."""
        return (~self.sentences.padding).sum(1)

    @property
    def last_states(self) -> Tensor:
        """The state at the end of each source, which stands for all of it: [batch, width]."""
        return self.states[self.lengths.cumsum(0) - 1]

    def select(self, rows: Tensor) -> "EncodedSource":
        """Return these rows of the batch, which may repeat."""
        ids = self.sentences.ids[rows]
        layout = _layout_of(ids != PAD)
        padded_states = self.sentences.layout.unpack(self.states)[rows]
        return EncodedSource(layout.pack(padded_states), SequenceBatch(ids, layout))


@dataclass(frozen=True)
class Canvas(FlowContext):
    """The positions that a batch's targets take, with their sources. It is the context of the prior's flows."""

    real: Tensor  # [batch, length], False on the padding
    source: EncodedSource

    @classmethod
    def of(cls, lengths: Tensor, source: EncodedSource) -> "Canvas":
        """Return the canvas for targets of these lengths, [batch]."""
        return cls(torch.arange(int(lengths.max()), device=lengths.device) < lengths[:, None], source)

    @property
    def lengths(self) -> Tensor:
        """The number of positions of each target: [batch]."""
        return self.real.sum(1)

    @cached_property
    def layout(self) -> BatchLayout:
        """The layout that packs the real positions and leaves out the padding."""
        return _layout_of(self.real)

    @cached_property
    def mask(self) -> Tensor:
        """The mask for self-attention, [batch, 1, 1, length], which is True on the padding."""
        return ~self.real[:, None, None, :]

    @cached_property
    def positions(self) -> Tensor:
        """The index of each packed position within its sentence: [positions]."""
        return self.layout.pack(self.real.cumsum(1) - 1)

    @cached_property
    def halved(self) -> "Canvas":
        """The canvas in which each two neighbouring positions have become one."""
        if (self.lengths % 2).any():
            raise ValueError("A target of odd length cannot be halved. Fill it up first.")
        return replace(self, real=self.real[:, ::2])

    def per_example(self, values: Tensor) -> Tensor:
        return self.layout.unpack(super().per_example(values)).sum(1)


def fill_with_eos(targets: Tensor, length_unit: int) -> Tensor:
    """Return padded targets, [batch, length], with their EOS replaced by as many as reach a multiple of the unit.

    That may be none. Those EOS tokens are predicted like any other token, and the padding comes after them.
    """
    num_words = (targets != PAD).sum(1, keepdim=True) - 1
    lengths = (num_words.clamp(min=1) + length_unit - 1) // length_unit * length_unit
    positions = torch.arange(int(lengths.max()), device=targets.device)
    ids = targets[:, positions.clamp(max=targets.size(1) - 1)]
    return ids.masked_fill(positions >= num_words, EOS).masked_fill(positions >= lengths, PAD)


def _layout_of(real: Tensor) -> BatchLayout:
    return BatchLayout(real.size(0), real.size(1), real.flatten().nonzero().squeeze(1))
