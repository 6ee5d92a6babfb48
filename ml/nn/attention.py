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
_FUSED_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
_SIMD_FLOATS = 16  # on a CPU, the softmax of a shorter row takes ten times as long


@dataclass
class KeyValues:
    """The keys and values that queries attend to, each [batch, heads, length, head width]."""

    keys: Tensor
    values: Tensor

    def append(self, new: "KeyValues") -> None:
        """Add the keys and values of further positions, in place."""
        self.keys = torch.cat([self.keys, new.keys], dim=2)
        self.values = torch.cat([self.values, new.values], dim=2)

    def select(self, rows: Tensor) -> "KeyValues":
        """Return those of these rows of the batch, which may repeat."""
        return KeyValues(self.keys.index_select(0, rows), self.values.index_select(0, rows))


class Attention(nn.Module):
    """What self-attention and cross-attention share: all but the projections that make queries, keys and values."""

    def __init__(self, width: int, num_heads: int, dropout: float, alpha: float = 1) -> None:
        """With an `alpha` above 1, the weights come from entmax in place of softmax."""
        super().__init__()
        self.alpha = alpha
        self.num_heads = num_heads
        self.head_width = width // num_heads
        self.dropout = Dropout(dropout)
        self.output = Linear(width, width)

    def split_heads(self, projected: Tensor, layout: BatchLayout) -> tuple[Tensor, ...]:
        """Split n packed projections, [tokens, n * width], into n tensors of [batch, heads, length, head width]."""
        heads = layout.unpack(projected).view(layout.batch, layout.length, -1, self.num_heads, self.head_width)
        heads = heads.permute(2, 0, 3, 1, 4)  # [n, batch, heads, length, head width]
        if heads.device.type == "cpu" and heads.dtype == torch.bfloat16:  # see `mix_unfused`
            return heads.to(torch.float32, memory_format=torch.contiguous_format).unbind()
        return heads.contiguous().unbind()

    def attend(self, queries: Tensor, context: KeyValues, mask: Tensor | None, layout: BatchLayout) -> Tensor:
        """Return the block's packed output, [tokens, width], for queries of [batch, heads, queries, head width]."""
        # On a CPU, with dropout, two plain products are faster than the fused kernel, which knows only softmax.
        mix = self.mix_unfused if queries.device.type == "cpu" or self.alpha > 1 else self.mix_fused
        mixed = mix(queries, context, mask)  # [batch, heads, queries, head width]
        output: Tensor = self.output(layout.pack(mixed.transpose(1, 2).flatten(2)))
        return output

    def weights(self, queries: Tensor, context: KeyValues, mask: Tensor | None) -> Tensor:
        """Return the attention weights before dropout: [batch, heads, queries, keys]."""
        scores = (queries @ context.keys.mT).mul_(self.head_width**-0.5)
        if mask is not None:
            scores = scores.masked_fill_(mask, -torch.inf)
        if self.alpha > 1:
            return probabilities(scores, self.alpha).to(scores.dtype)
        num_keys = scores.size(-1)
        if num_keys < _SIMD_FLOATS and scores.device.type == "cpu":
            padded = nn.functional.pad(scores, (0, _SIMD_FLOATS - num_keys), value=-torch.inf)
            return padded.softmax(-1)[..., :num_keys]
        return scores.softmax(-1)

    def mix_unfused(self, queries: Tensor, context: KeyValues, mask: Tensor | None) -> Tensor:
        """Return the weighted sums of the values, by two plain matrix products."""
        # These products are small, and in bfloat16 each new shape would cost a new kernel.
        with torch.autocast("cpu", enabled=False):
            mixed: Tensor = self.dropout(self.weights(queries, context, mask)) @ context.values
        return mixed

    def mix_fused(self, queries: Tensor, context: KeyValues, mask: Tensor | None) -> Tensor:
        """Return the weighted sums of the values, by one of PyTorch's fused kernels."""
        visible = None if mask is None else ~mask
        dropout = self.dropout.rate if self.training else 0.0
        with sdpa_kernel(_FUSED_KERNELS):
            return nn.functional.scaled_dot_product_attention(queries, context.keys, context.values, visible, dropout)


class SelfAttention(Attention):
    """Attention of a sentence's positions to one another."""

    def __init__(self, width: int, num_heads: int, dropout: float, alpha: float = 1) -> None:
        super().__init__(width, num_heads, dropout, alpha)
        self.query_key_value = Linear(width, 3 * width)

    def forward(
        self, states: Tensor, layout: BatchLayout, mask: Tensor | None, cache: KeyValues | None = None
    ) -> Tensor:
        """Return the output for packed states. With a `cache` of earlier positions, they see it and are added to it."""
        queries, keys, values = self.split_heads(self.query_key_value(states), layout)
        context = KeyValues(keys, values)
        if cache is not None:
            cache.append(context)
            context = cache
        return self.attend(queries, context, mask, layout)


class CrossAttention(Attention):
    """Attention of one sequence, as a rule the target, to another, as a rule the source."""

    def __init__(self, width: int, num_heads: int, dropout: float, alpha: float = 1) -> None:
        super().__init__(width, num_heads, dropout, alpha)
        self.query = Linear(width, width)
        self.key_value = Linear(width, 2 * width)

    def keys_and_values(self, source_states: Tensor, layout: BatchLayout) -> KeyValues:
        """Project the packed states that are attended to. A search does this once, and not at every step."""
        return KeyValues(*self.split_heads(self.key_value(source_states), layout))

    def queries(self, states: Tensor, layout: BatchLayout) -> Tensor:
        """Project the packed states that attend: [batch, heads, length, head width]."""
        return self.split_heads(self.query(states), layout)[0]

    def forward(self, states: Tensor, layout: BatchLayout, source: KeyValues, mask: Tensor) -> Tensor:
        """Let packed states attend to the source's keys and values: [tokens, width]."""
        return self.attend(self.queries(states, layout), source, mask, layout)
