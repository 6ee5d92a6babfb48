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
    """Return whether the CPU has bfloat16 instructions. Emulated, that type is slower than float32."""
    features = torch.cpu.get_capabilities()
    return torch.backends.mkldnn.is_available() and bool(features.get("avx512_bf16") or features.get("amx_bf16"))


def cpu_is_amd_with_avx512() -> bool:
    """Return whether the CPU is AMD's and has AVX-512, which libraries tuned for Intel leave unused unless told."""
    features = torch.cpu.get_capabilities()
    return bool(features.get("avx512_f")) and "AMD" in features["cpu_name"]


@cache
def prefers_onednn() -> bool:
    """Return whether float32 products should use oneDNN, which is up to twice as fast where MKL neglects AVX-512."""
    return torch.backends.mkldnn.is_available() and cpu_is_amd_with_avx512()


def product_dtype(weight: Tensor) -> torch.dtype:
    """Return the type in which a product with this weight is computed: autocast's if that is on, or else its own."""
    device_type = weight.device.type
    is_autocast_on = torch.amp.is_autocast_available(device_type) and torch.is_autocast_enabled(device_type)
    return torch.get_autocast_dtype(device_type) if is_autocast_on else weight.dtype


def uses_onednn(rows: Tensor, dtype: torch.dtype) -> bool:
    """Return whether oneDNN computes a matrix product of `rows` in this type. If so, `pad_rows` makes it faster."""
    suits_onednn = dtype == torch.bfloat16 or (dtype == torch.float32 and prefers_onednn())
    return suits_onednn and rows.device.type == "cpu" and len(rows) >= _FEWEST_ROWS


def pad_rows(rows: Tensor, dtype: torch.dtype) -> Tensor:
    """Return the rows in this type, followed by rows of zeros up to a multiple of `ROW_STEP`."""
    num_missing = -len(rows) % ROW_STEP
    if not num_missing:
        return rows.to(dtype)
    padded = rows.new_empty(len(rows) + num_missing, *rows.shape[1:], dtype=dtype)
    padded[: len(rows)] = rows
    padded[len(rows) :] = 0
    return padded


def product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `left @ right + bias` by the fastest library. The result may have no gradient."""
    if left.dtype == torch.float32 and uses_onednn(left, left.dtype):
        return cast(Tensor, torch.ops.mkldnn._linear_pointwise(left, right.T, bias, "none", [], ""))
    return left @ right if bias is None else torch.addmm(bias, left, right)


def summed_outer_products(left: Tensor, right: Tensor) -> Tensor:
    """Return `left.T @ right`, which is the gradient of a linear layer's weight."""
    if left.dtype == torch.float32 and uses_onednn(left, left.dtype) and left.size(1) > right.size(1):
        return product(right.T, left).T  # oneDNN copies its first factor if that is transposed
    return product(left.T, right)


class Linear(nn.Linear):
    """A linear layer for packed states, [tokens, width], that trains faster on a CPU by rounding their number up."""

    def forward(self, input: Tensor) -> Tensor:
        """Apply the layer. In training, oneDNN computes the product where it is the faster library."""
        if torch.is_grad_enabled():  # not in decoding, whose batches shrink through every size
            dtype = product_dtype(self.weight)
            if uses_onednn(input, dtype):
                return cast(Tensor, _RoundedLinear.apply(input, self.weight, self.bias, dtype))  # type: ignore[no-untyped-call]
        return super().forward(input)


class _RoundedLinear(torch.autograd.Function):
    """A linear layer whose products, forward and back, have a multiple of `ROW_STEP` rows."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, weight: Tensor, bias: Tensor, dtype: torch.dtype) -> Tensor:
        padded, weight = pad_rows(states, dtype), weight.to(dtype)
        # Keep the smaller copy. If the types are equal, that is the original, which another step may keep anyway.
        ctx.save_for_backward(states if states.dtype == dtype else padded, weight)
        # Not a slice, because what follows may work in place, and autograd forbids that on a function's view.
        return product(padded, weight.T, bias.to(dtype)).resize_(len(states), len(weight))

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        states, weight = ctx.saved_tensors
        gradient = pad_rows(upstream[0], weight.dtype)  # [rounded tokens, outputs]
        for_states, for_weight, for_bias, _ = ctx.needs_input_grad
        return (
            product(gradient, weight)[: len(upstream[0])] if for_states else None,
            summed_outer_products(gradient, pad_rows(states, weight.dtype)) if for_weight else None,
            gradient.sum(0) if for_bias else None,
            None,
        )
