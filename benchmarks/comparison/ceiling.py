"""The tokens a second that training would reach if it had nothing to do but its matrix products."""

import time
from collections.abc import Callable

import torch
from torch import Tensor

from comparison.tasks import Task
from tolmach.ml.nn.products import product
from tolmach.ml.training.checkpoints.checkpoint import Checkpoint
from tolmach.ml.training.checkpoints.weights import load_model
from tolmach.ml.training.devices import keep_freed_memory

_SHAPES = [(1024, 256, 1024), (1024, 1024, 256), (512, 8000, 256), (1024, 1024, 1024)]  # rows, inner, columns


def product_rates() -> tuple[float, float]:
    """Float32 operations a second in the fastest shape: by `torch.mm`, and by the faster of that and Tolmach's."""
    keep_freed_memory()
    stock, ours = (max(_rate(multiply, *shape) for shape in _SHAPES) for multiply in (torch.mm, product))
    return stock, max(stock, ours)


def _rate(multiply: Callable[[Tensor, Tensor], Tensor], rows: int, inner: int, columns: int) -> float:
    left, right = torch.randn(rows, inner), torch.randn(inner, columns)
    multiply(left, right)
    count, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < 0.5:
        multiply(left, right)
        count += 1
    return 2 * rows * inner * columns * count / elapsed


def operations_per_token(checkpoint: Checkpoint, task: Task) -> float:
    """Six for each weight that a token meets, forward and back. Padding and attention earn nothing."""
    encode = checkpoint.tokenizer().encode
    source, target = (sum(len(encode(line)) for line in task.lines("train", own)) for own in (task.source, task.target))
    total = 0.0
    for name, weight in load_model(checkpoint).named_parameters():
        on_source = name.startswith("encoder.") or ".key_value." in name
        if weight.dim() == 2:
            total += 6 * weight.numel() * (source / target if on_source else 1)
    return total
