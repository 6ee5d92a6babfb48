"""Sentences of unequal length, without paying for their padding.

Layers work on packed states, `[tokens, width]`, with real tokens only. Attention alone needs to know which
sentence a token belongs to, so it unpacks them to `[batch, length, width]` and packs its result again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from tolmach.ml.text.symbols import PAD


@dataclass(frozen=True)
class Layout:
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
class Sentences:
    ids: Tensor  # [batch, length], padded on the right
    layout: Layout

    @classmethod
    def of(cls, sentences: Sequence[Sequence[int]], device: torch.device | str = "cpu") -> "Sentences":
        length = max(map(len, sentences))
        ids = torch.tensor([[*ids, *[PAD] * (length - len(ids))] for ids in sentences])
        # Found on the CPU: on a GPU, a result of unknown size makes the host wait.
        index = ids.flatten().ne(PAD).nonzero().squeeze(1)
        return cls(ids.to(device), Layout(len(sentences), length, index.to(device)))

    def moved(self, move: Callable[[Tensor], Tensor]) -> "Sentences":
        index = self.layout.index
        return Sentences(move(self.ids), replace(self.layout, index=index if index is None else move(index)))

    @property
    def padding(self) -> Tensor:
        return self.ids == PAD  # [batch, length], True where there is no token
