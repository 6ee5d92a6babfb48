"""Matrix products on a CPU, by the library that is fastest on it."""

from functools import cache
from typing import Any, cast

import torch
from torch import Tensor, nn

# oneDNN builds and keeps a kernel for every shape, which takes as long as the product. With the rows rounded up
# to a multiple of this, all batches share a few.
ROW_STEP = 64
_FEWEST_ROWS = 128  # with fewer, rounding up wastes more than oneDNN gains


@cache
def cpu_has_bfloat16() -> bool:
    """In its instructions. Emulated, it is slower than float32."""
    features = torch.cpu.get_capabilities()
    return torch.backends.mkldnn.is_available() and bool(features.get("avx512_bf16") or features.get("amx_bf16"))


def cpu_is_amd_with_avx512() -> bool:
    """Libraries that are tuned on Intel's CPUs leave those instructions unused there, unless they are told."""
    features = torch.cpu.get_capabilities()
    return bool(features.get("avx512_f")) and "AMD" in features["cpu_name"]


@cache
def prefers_onednn() -> bool:
    """For float32. Where MKL leaves AVX-512 unused, oneDNN is up to twice as fast."""
    return torch.backends.mkldnn.is_available() and cpu_is_amd_with_avx512()


def product_dtype(weight: Tensor) -> torch.dtype:
    kind = weight.device.type
    autocast = torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind)
    return torch.get_autocast_dtype(kind) if autocast else weight.dtype


def uses_onednn(rows: Tensor, dtype: torch.dtype) -> bool:
    wanted = dtype == torch.bfloat16 or (dtype == torch.float32 and prefers_onednn())
    return wanted and rows.device.type == "cpu" and len(rows) >= _FEWEST_ROWS


def rounded_up(rows: Tensor, dtype: torch.dtype) -> Tensor:
    """With rows of zeros after them, up to the next step."""
    if len(rows) % ROW_STEP == 0:
        return rows.to(dtype)
    padded = rows.new_empty(len(rows) + -len(rows) % ROW_STEP, *rows.shape[1:], dtype=dtype)
    padded[: len(rows)] = rows
    padded[len(rows) :] = 0
    return padded


def product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """`left @ right + bias`, without a gradient."""
    if left.dtype == torch.float32 and uses_onednn(left, left.dtype):
        return cast(Tensor, torch.ops.mkldnn._linear_pointwise(left, right.T, bias, "none", [], ""))
    return left @ right if bias is None else torch.addmm(bias, left, right)


def summed_outer_products(left: Tensor, right: Tensor) -> Tensor:
    """`left.T @ right`."""
    if left.dtype == torch.float32 and uses_onednn(left, left.dtype) and left.size(1) > right.size(1):
        return product(right.T, left).T  # oneDNN copies its first factor if that is transposed
    return product(left.T, right)


class Linear(nn.Linear):
    """For packed states, [tokens, width]."""

    def forward(self, input: Tensor) -> Tensor:
        # Not in decoding, whose batches shrink through every size.
        if torch.is_grad_enabled() and uses_onednn(input, dtype := product_dtype(self.weight)):
            return cast(Tensor, _RoundedLinear.apply(input, self.weight, self.bias, dtype))  # type: ignore[no-untyped-call]
        return super().forward(input)


class _RoundedLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, states: Tensor, weight: Tensor, bias: Tensor, dtype: torch.dtype) -> Tensor:
        padded, weight = rounded_up(states, dtype), weight.to(dtype)
        # The smaller of the two. If they are alike, the original, which another step may be keeping anyway.
        ctx.save_for_backward(states if states.dtype == dtype else padded, weight)
        # Not a slice, because what follows may work in place, and autograd forbids that on a function's view.
        return product(padded, weight.T, bias.to(dtype)).resize_(len(states), len(weight))

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        states, weight = ctx.saved_tensors
        gradient = rounded_up(upstream[0], weight.dtype)  # [rounded tokens, outputs]
        of_states, of_weight, of_bias, _ = ctx.needs_input_grad
        return (
            product(gradient, weight)[: len(upstream[0])] if of_states else None,
            summed_outer_products(gradient, rounded_up(states, weight.dtype)) if of_weight else None,
            gradient.sum(0) if of_bias else None,
            None,
        )
