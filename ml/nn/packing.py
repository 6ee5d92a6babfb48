"""Linear layers for searching on a CPU, with their weights laid out once in the order in which oneDNN reads them.

A step of a search multiplies a few rows by every weight of the decoder, so most of its time goes into reading those.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from tolmach.ml.nn.products import ROW_STEP

_FINE_ROW_STEP = 8
_USUAL_THREADS = torch.get_num_threads()


def can_pack() -> bool:
    """Return whether oneDNN has fast kernels for this CPU."""
    return torch.backends.mkldnn.is_available() and bool(torch.cpu.get_capabilities().get("avx2"))


@contextmanager
def on_one_core() -> Iterator[None]:
    """Keep this thread's operations to one core. Beside other threads that do the same, that is the fastest."""
    torch.get_num_threads()  # a thread's first call of this would undo the next line
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(_USUAL_THREADS)


class PackedLinear(nn.Module):
    """A linear layer whose weights can no longer change. It computes in `dtype`, and takes and gives float32."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        super().__init__()
        self.weight = weight  # which the network may also use as it is
        self._dtype = dtype
        self._packed_weight = torch.ops.mkldnn._reorder_linear_weight(weight.detach().to(dtype), ROW_STEP)
        self._packed_bias = None if bias is None else bias.detach().to(dtype)

    @property
    def bytes(self) -> int:
        """The memory that the packed copy takes."""
        return self.weight.numel() * self._dtype.itemsize

    def forward(self, states: Tensor) -> Tensor:
        """Apply the layer to states of [..., width]."""
        num_rows = states.numel() // states.size(-1)
        # oneDNN builds a kernel for every number of rows, and a search's batch shrinks through all of them.
        num_missing = -num_rows % (_FINE_ROW_STEP if num_rows < 2 * ROW_STEP else ROW_STEP)
        if num_rows < _FINE_ROW_STEP or not num_missing:
            return self._multiply(states)
        rows = nn.functional.pad(states.reshape(num_rows, -1), (0, 0, 0, num_missing))
        return self._multiply(rows)[:num_rows].view(*states.shape[:-1], -1)

    def _multiply(self, states: Tensor) -> Tensor:
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise.default(
            states.to(self._dtype), self._packed_weight, self._packed_bias, "none", [], ""
        )
        return outputs.float()


def pack_linear_layers(network: nn.Module, dtype: torch.dtype) -> None:
    """Replace each linear layer of a network, which must then neither train nor be stored, with a packed one."""
    for module in list(network.modules()):
        for name, layer in list(module.named_children()):
            if isinstance(layer, nn.Linear):
                setattr(module, name, PackedLinear(layer.weight, layer.bias, dtype))
