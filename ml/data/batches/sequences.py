"""Batches of token sequences of unequal length, without paying for their padding.

Layers work on packed states, `[tokens, width]`, with real tokens only. Attention alone needs to know which
sentence a token belongs to, so it unpacks them to `[batch, length, width]` and packs its result again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from tolmach.ml.data.tokenizers.special_ids import EOS, LANGUAGES, PAD


@dataclass(frozen=True)
class BatchLayout:
    """Where the real tokens are in a padded batch."""

    batch: int
    length: int
    index: Tensor | None = None  # [tokens] each real token's position in the flattened batch; None: no padding

    def pack(self, padded: Tensor) -> Tensor:
        """Drop the padding: [batch, length, ...] becomes [tokens, ...]."""
        flat = padded.flatten(0, 1)  # [batch * length, ...]
        return flat if self.index is None else flat.index_select(0, self.index)

    def unpack(self, packed: Tensor) -> Tensor:
        """Pad with zeros: [tokens, ...] becomes [batch, length, ...]."""
        if self.index is not None:
            zeros = packed.new_zeros(self.batch * self.length, *packed.shape[1:])
            packed = zeros.index_copy_(0, self.index, packed)
        return packed.view(self.batch, self.length, *packed.shape[1:])


@dataclass(frozen=True)
class SequenceBatch:
    """The token ids of some sentences, padded to one length."""

    ids: Tensor  # [batch, length], padded on the right
    layout: BatchLayout

    @classmethod
    def of(cls, sentences: Sequence[Sequence[int]], device: torch.device | str = "cpu") -> "SequenceBatch":
        """Pad the sentences to the longest, and put them on a device."""
        length = max(map(len, sentences))
        ids = torch.tensor([[*sentence, *[PAD] * (length - len(sentence))] for sentence in sentences])
        index = _real_positions(ids)  # on the CPU: on a GPU, a result of unknown size makes the host wait
        return cls(ids.to(device), BatchLayout(len(sentences), length, index.to(device)))

    def moved(self, move: Callable[[Tensor], Tensor]) -> "SequenceBatch":
        """Return the batch with `move` applied to each of its tensors, as to put them on a device."""
        index = self.layout.index
        return SequenceBatch(move(self.ids), replace(self.layout, index=None if index is None else move(index)))

    @property
    def padding(self) -> Tensor:
        """A mask of [batch, length], which is True where there is no token."""
        return self.ids == PAD

    @property
    def sentence_indices(self) -> Tensor:
        """The index of each real token's sentence, as [tokens]."""
        rows = torch.arange(len(self.ids), device=self.ids.device)[:, None]  # [batch, 1]
        return self.layout.pack(rows.expand_as(self.ids))

    @property
    def is_first(self) -> Tensor:
        """Whether each real token starts its sentence, as [tokens]. Its id cannot tell: a weak model may write BOS."""
        positions = torch.arange(self.ids.size(1), device=self.ids.device)  # [length]
        return self.layout.pack((positions == 0).expand_as(self.ids))

    @property
    def languages(self) -> Tensor:
        """For the sources of a multilingual model, the index of the language token that each has, as [batch]."""
        indices = self.ids[:, :2] - LANGUAGES.start  # [batch, 2]; a corpus's tag may go before the token
        is_language = (indices >= 0) & (indices < len(LANGUAGES))
        return indices.where(is_language, 0).sum(1)

    @property
    def field_numbers(self) -> Tensor:
        """For sources, the index of the field that each token is in, as [batch, length].

        Each field ends with an EOS. Padding has the index after the last field's.
        """
        is_end = (self.ids == EOS).long()
        return is_end.cumsum(1) - is_end

    def fields(self, count: int) -> list["FieldBatch"]:
        """Split sources that have `count` fields into one batch for each. A count of 1 leaves any source whole."""
        if count == 1:
            return [FieldBatch(self, None)]
        field_numbers = self.field_numbers
        fields = []
        for number in range(count):
            lengths = (field_numbers == number).sum(1, keepdim=True)  # [batch, 1]
            starts = (field_numbers < number).sum(1, keepdim=True)  # [batch, 1]
            offsets = torch.arange(int(lengths.max()), device=self.ids.device)  # [field length]
            positions = (starts + offsets).clamp(max=self.layout.length - 1)  # [batch, field length]
            ids = self.ids.gather(1, positions).masked_fill(offsets >= lengths, PAD)
            layout = BatchLayout(len(ids), len(offsets), _real_positions(ids))
            fields.append(FieldBatch(SequenceBatch(ids, layout), positions))
        return fields

    def join_field_attention(self, weights: Sequence[Tensor]) -> Tensor:
        """Return the attention to the whole source, [batch, heads, target, source], from that to each of its fields.

        Each of `weights` is [batch, heads, target, field length], with zeros on padding.
        """
        joined = weights[0].new_zeros(*weights[0].shape[:-1], self.layout.length)
        for field, field_weights in zip(self.fields(len(weights)), weights, strict=True):
            if field.positions is None:
                return field_weights
            joined.scatter_add_(3, field.positions[:, None, None, :].expand_as(field_weights), field_weights)
        return joined


@dataclass(frozen=True)
class FieldBatch:
    """One field of each source of a batch, as a batch of its own."""

    sentences: SequenceBatch
    positions: Tensor | None  # [batch, field length] of its tokens in the whole source; None if it is all of that

    def take(self, whole: Tensor) -> Tensor:
        """Return the field's part of the source's states: [batch, source, width] becomes [batch, length, width]."""
        return whole if self.positions is None else whole.take_along_dim(self.positions[:, :, None], dim=1)


def _real_positions(ids: Tensor) -> Tensor:
    return ids.flatten().ne(PAD).nonzero().squeeze(1)  # [tokens]
