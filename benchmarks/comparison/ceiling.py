"""The tokens a second that training would reach if it had nothing to do but its matrix products."""

import time
from collections.abc import Callable

import torch
from torch import Tensor

from comparison.datasets import Dataset
from tolmach.ml.families.checkpoint import ModelCheckpoint, load_network
from tolmach.ml.nn.products import product
from tolmach.ml.training.devices import keep_freed_memory

_SHAPES = [(1024, 256, 1024), (1024, 1024, 256), (512, 8000, 256), (1024, 1024, 1024)]  # rows, inner, columns


def product_rates() -> tuple[float, float]:
    """Return the float32 operations a second of `torch.mm`, and of the faster of that and Tolmach's product."""
    keep_freed_memory()
    stock, tuned = (max(_rate(multiply, *shape) for shape in _SHAPES) for multiply in (torch.mm, product))
    return stock, max(stock, tuned)


def _rate(multiply: Callable[[Tensor, Tensor], Tensor], rows: int, inner: int, columns: int) -> float:
    """Return the operations a second that `multiply` reaches on matrices of this shape."""
    left, right = torch.randn(rows, inner), torch.randn(inner, columns)
    multiply(left, right)
    count, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < 0.5:
        multiply(left, right)
        count += 1
    return 2 * rows * inner * columns * count / elapsed


def operations_per_token(checkpoint: ModelCheckpoint, dataset: Dataset) -> float:
    """Return the operations that training needs for each target token.

    That is six for each weight that a token meets, forward and back. Padding and attention are not counted.
    """
    encode = checkpoint.tokenizer().encode
    source, target = (
        sum(len(encode(line)) for line in dataset.lines("train", language))
        for language in (dataset.source, dataset.target)
    )
    total = 0.0
    for name, weight in load_network(checkpoint).named_parameters():
        on_source = name.startswith("encoder.") or ".key_value." in name
        if weight.dim() == 2:
            total += 6 * weight.numel() * (source / target if on_source else 1)
    return total
