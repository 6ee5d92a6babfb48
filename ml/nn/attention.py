"""Multi-head attention (Vaswani et al., 2017). In every mask here, True hides a key."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from tolmach.ml.data.batches.sequences import BatchLayout
from tolmach.ml.nn.dropout import Dropout
from tolmach.ml.nn.mapping import probabilities
from tolmach.ml.nn.products import Linear

# Not cuDNN's, which builds a kernel for each new shape, and nearly every batch has one.
_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
_VECTOR = 16  # floats. On a CPU, the softmax of a shorter row takes ten times as long.


@dataclass
class KeyValues:
    keys: Tensor  # [batch, heads, length, head width]
    values: Tensor

    def append(self, new: "KeyValues") -> None:
        self.keys = torch.cat([self.keys, new.keys], dim=2)
        self.values = torch.cat([self.values, new.values], dim=2)

    def select(self, rows: Tensor) -> "KeyValues":
        return KeyValues(self.keys.index_select(0, rows), self.values.index_select(0, rows))


class Attention(nn.Module):
    def __init__(self, width: int, num_heads: int, dropout: float, alpha: float = 1) -> None:
        super().__init__()
        self.alpha = alpha
        self.num_heads = num_heads
        self.head_width = width // num_heads
        self.dropout = Dropout(dropout)
        self.output = Linear(width, width)

    def split_heads(self, projected: Tensor, layout: BatchLayout) -> tuple[Tensor, ...]:
        """[tokens, n * width] becomes n tensors of [batch, heads, length, head width]."""
        heads = layout.unpack(projected).view(layout.batch, layout.length, -1, self.num_heads, self.head_width)
        heads = heads.permute(2, 0, 3, 1, 4)
        if heads.device.type == "cpu" and heads.dtype == torch.bfloat16:  # see `mix_plainly`
            return heads.to(torch.float32, memory_format=torch.contiguous_format).unbind()
        return heads.contiguous().unbind()

    def attend(self, queries: Tensor, context: KeyValues, mask: Tensor | None, layout: BatchLayout) -> Tensor:
        # On a CPU, with dropout, two plain products are faster than the fused kernel, which knows only softmax.
        mix = self.mix_plainly if queries.device.type == "cpu" or self.alpha > 1 else self.mix_fused
        mixed = mix(queries, context, mask)  # [batch, heads, queries, head width]
        output: Tensor = self.output(layout.pack(mixed.transpose(1, 2).flatten(2)))  # [tokens, width]
        return output

    def weights(self, queries: Tensor, context: KeyValues, mask: Tensor | None) -> Tensor:
        scores = (queries @ context.keys.mT).mul_(self.head_width**-0.5)  # [batch, heads, queries, keys]
        if mask is not None:
            scores = scores.masked_fill_(mask, -torch.inf)
        if self.alpha > 1:
            return probabilities(scores, self.alpha).to(scores.dtype)
        if (keys := scores.size(-1)) < _VECTOR and scores.device.type == "cpu":
            return nn.functional.pad(scores, (0, _VECTOR - keys), value=-torch.inf).softmax(-1)[..., :keys]
        return scores.softmax(-1)

    def mix_plainly(self, queries: Tensor, context: KeyValues, mask: Tensor | None) -> Tensor:
        # These products are small, and in bfloat16 each new shape would cost a new kernel.
        with torch.autocast("cpu", enabled=False):
            mixed: Tensor = self.dropout(self.weights(queries, context, mask)) @ context.values
        return mixed

    def mix_fused(self, queries: Tensor, context: KeyValues, mask: Tensor | None) -> Tensor:
        visible, dropout = None if mask is None else ~mask, self.dropout.rate if self.training else 0.0
        with sdpa_kernel(_KERNELS):
            return nn.functional.scaled_dot_product_attention(queries, context.keys, context.values, visible, dropout)


class SelfAttention(Attention):
    def __init__(self, width: int, num_heads: int, dropout: float, alpha: float = 1) -> None:
        super().__init__(width, num_heads, dropout, alpha)
        self.query_key_value = Linear(width, 3 * width)

    def forward(
        self, states: Tensor, layout: BatchLayout, mask: Tensor | None, past: KeyValues | None = None
    ) -> Tensor:
        """With `past`, the states continue it, and are added to it."""
        queries, keys, values = self.split_heads(self.query_key_value(states), layout)
        context = KeyValues(keys, values)
        if past is not None:
            past.append(context)
        return self.attend(queries, past or context, mask, layout)


class CrossAttention(Attention):
    def __init__(self, width: int, num_heads: int, dropout: float, alpha: float = 1) -> None:
        super().__init__(width, num_heads, dropout, alpha)
        self.query = Linear(width, width)
        self.key_value = Linear(width, 2 * width)

    def read(self, source_states: Tensor, layout: BatchLayout) -> KeyValues:
        return KeyValues(*self.split_heads(self.key_value(source_states), layout))

    def queries(self, states: Tensor, layout: BatchLayout) -> Tensor:
        return self.split_heads(self.query(states), layout)[0]

    def forward(self, states: Tensor, layout: BatchLayout, source: KeyValues, mask: Tensor) -> Tensor:
        return self.attend(self.queries(states, layout), source, mask, layout)
