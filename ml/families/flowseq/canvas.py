"""The positions of a batch's targets, whose lengths are known before their tokens are, and the source beside them.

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
class Read:
    """Sources, as the encoder has read them."""

    states: Tensor  # [source tokens, width]
    sentences: SequenceBatch

    @property
    def lengths(self) -> Tensor:
        return (~self.sentences.padding).sum(1)

    @property
    def summary(self) -> Tensor:
        """[batch, width], the state at each one's end."""
        return self.states[self.lengths.cumsum(0) - 1]

    def select(self, rows: Tensor) -> "Read":
        ids = self.sentences.ids[rows]
        layout = _layout(ids != PAD)
        return Read(layout.pack(self.sentences.layout.unpack(self.states)[rows]), SequenceBatch(ids, layout))


@dataclass(frozen=True)
class Canvas(FlowContext):
    real: Tensor  # [batch, length], False on the padding
    source: Read

    @classmethod
    def of(cls, lengths: Tensor, source: Read) -> "Canvas":
        return cls(torch.arange(int(lengths.max()), device=lengths.device) < lengths[:, None], source)

    @cached_property
    def layout(self) -> BatchLayout:
        return _layout(self.real)

    @cached_property
    def mask(self) -> Tensor:
        return ~self.real[:, None, None, :]

    @cached_property
    def places(self) -> Tensor:
        """[positions], each one's number within its sentence."""
        return self.layout.pack(self.real.cumsum(1) - 1)

    @cached_property
    def halved(self) -> "Canvas":
        if (self.real.sum(1) % 2).any():
            raise ValueError("A target of odd length cannot be halved. Fill it up first.")
        return replace(self, real=self.real[:, ::2])

    def per_example(self, values: Tensor) -> Tensor:
        return self.layout.unpack(super().per_example(values)).sum(1)


def fill_with_eos(targets: Tensor, unit: int) -> Tensor:
    """[batch, length] of targets that end in EOS. In its place come as many as reach a multiple of `unit`.

    Those are text like any other, and padding comes after them.
    """
    words = (targets != PAD).sum(1, keepdim=True) - 1
    lengths = (words.clamp(min=1) + unit - 1) // unit * unit
    places = torch.arange(int(lengths.max()), device=targets.device)
    ids = targets[:, places.clamp(max=targets.size(1) - 1)]
    return ids.masked_fill(places >= words, EOS).masked_fill(places >= lengths, PAD)


def _layout(real: Tensor) -> BatchLayout:
    return BatchLayout(real.size(0), real.size(1), real.flatten().nonzero().squeeze(1))
