"""Sentences of unequal length, without paying for their padding.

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
    batch: int
    length: int
    index: Tensor | None = None  # [tokens] each real token's place in the flattened batch; None: no padding

    def pack(self, padded: Tensor) -> Tensor:
        flat = padded.flatten(0, 1)  # [batch * length, ...]
        return flat if self.index is None else flat.index_select(0, self.index)  # [tokens, ...]

    def unpack(self, packed: Tensor) -> Tensor:
        if self.index is not None:
            zeros = packed.new_zeros(self.batch * self.length, *packed.shape[1:])
            packed = zeros.index_copy_(0, self.index, packed)
        return packed.view(self.batch, self.length, *packed.shape[1:])  # [batch, length, ...]


@dataclass(frozen=True)
class SequenceBatch:
    ids: Tensor  # [batch, length], padded on the right
    layout: BatchLayout

    @classmethod
    def of(cls, sentences: Sequence[Sequence[int]], device: torch.device | str = "cpu") -> "SequenceBatch":
        length = max(map(len, sentences))
        ids = torch.tensor([[*ids, *[PAD] * (length - len(ids))] for ids in sentences])
        # Found on the CPU: on a GPU, a result of unknown size makes the host wait.
        index = ids.flatten().ne(PAD).nonzero().squeeze(1)
        return cls(ids.to(device), BatchLayout(len(sentences), length, index.to(device)))

    def moved(self, move: Callable[[Tensor], Tensor]) -> "SequenceBatch":
        index = self.layout.index
        return SequenceBatch(move(self.ids), replace(self.layout, index=index if index is None else move(index)))

    @property
    def padding(self) -> Tensor:
        return self.ids == PAD  # [batch, length], True where there is no token

    @property
    def sentence_indices(self) -> Tensor:
        """[tokens], the number of each real token's sentence."""
        return self.layout.pack(torch.arange(len(self.ids), device=self.ids.device)[:, None].expand_as(self.ids))

    @property
    def is_first(self) -> Tensor:
        """[tokens], whether each real token starts its sentence. Its id cannot tell: a weak model may write BOS."""
        return self.layout.pack((torch.arange(self.ids.size(1), device=self.ids.device) == 0).expand_as(self.ids))

    @property
    def languages(self) -> Tensor:
        """[batch], of the sources of a multilingual model: the number of the language that each begins with."""
        start = self.ids[:, :2] - LANGUAGES.start  # a corpus's tag goes before it
        return start.where((start >= 0) & (start < len(LANGUAGES)), 0).sum(1)

    @property
    def field_numbers(self) -> Tensor:
        """[batch, length], of sources, in which each field ends with an EOS. Padding has the number after the last."""
        ends = (self.ids == EOS).long()
        return ends.cumsum(1) - ends

    def fields(self, count: int) -> list["FieldBatch"]:
        """Of sources that have so many, or with a count of 1 all of each source."""
        if count == 1:
            return [FieldBatch(self, None)]
        numbers, found = self.field_numbers, []
        for number in range(count):
            lengths, starts = (numbers == number).sum(1, keepdim=True), (numbers < number).sum(1, keepdim=True)
            steps = torch.arange(int(lengths.max()), device=self.ids.device)
            places = (starts + steps).clamp(max=self.layout.length - 1)
            ids = self.ids.gather(1, places).masked_fill(steps >= lengths, PAD)
            layout = BatchLayout(len(ids), len(steps), ids.flatten().ne(PAD).nonzero().squeeze(1))
            found.append(FieldBatch(SequenceBatch(ids, layout), places))
        return found

    def join_field_attention(self, weights: Sequence[Tensor]) -> Tensor:
        """Each field's [batch, heads, target, length], with zeros on padding, in its place within the source."""
        whole = weights[0].new_zeros(*weights[0].shape[:-1], self.layout.length)
        for field, own in zip(self.fields(len(weights)), weights, strict=True):
            if field.places is None:
                return own
            whole.scatter_add_(3, field.places[:, None, None, :].expand_as(own), own)
        return whole


@dataclass(frozen=True)
class FieldBatch:
    """One part of each source, moved to the left."""

    sentences: SequenceBatch
    places: Tensor | None  # [batch, length] of its tokens in the whole source; None if it is all of that

    def take(self, whole: Tensor) -> Tensor:
        """[batch, source, width] becomes [batch, length, width]."""
        return whole if self.places is None else whole.take_along_dim(self.places[:, :, None], dim=1)
