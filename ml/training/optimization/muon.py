"""Muon (Jordan et al., 2024) for the layers' matrices, and AdamW for all other weights.

`torch.optim.Muon` takes the same steps, but one matrix at a time and always in bfloat16, which most CPUs emulate
many times slower. It also leaves the other weights to a second optimiser.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection
from typing import Any

import torch
from torch import Tensor, nn, optim
from torch.optim.adamw import adamw

_POLYNOMIAL = 3.4445, -4.7750, 2.0315  # whose iterations bring nearly all of (0, 1] near 1
_ITERATIONS = 5
_STEP_SIZE = 0.2  # AdamW's usual root mean square at a rate of 1, so that both take one rate (Liu et al., 2025)
_BETAS, _EPSILON = (0.9, 0.98), 1e-8


def orthogonalized(matrices: Tensor) -> Tensor:
    """Return the matrices with their singular values brought near 1, by Newton-Schulz iterations.

    They are [count, short, long], and each must have a norm of 1.
    """
    a, b, c = _POLYNOMIAL
    for _ in range(_ITERATIONS):
        gram = matrices @ matrices.mT  # [count, short, short]
        factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        factor.diagonal(dim1=1, dim2=2).add_(a)
        matrices = factor @ matrices
    return matrices


class Muon(optim.Optimizer):
    """Steps each of the `matrices` by its orthogonalised momentum, and the remaining parameters by AdamW.

    `dtype` is that of the iterations. `synchronize` overwrites their result so that it is the same in all processes.
    """

    def __init__(
        self,
        parameters: list[nn.Parameter],
        matrices: Collection[Tensor],
        momentum: float,
        weight_decay: float,
        dtype: torch.dtype,
        synchronize: Callable[[Tensor], None],
    ) -> None:
        super().__init__(parameters, {"lr": 0.0, "momentum": momentum, "weight_decay": weight_decay})
        self._matrices = set(matrices)
        self._dtype = dtype
        self._synchronize = synchronize

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Update every parameter that has a gradient. Matrices of one shape are orthogonalised together."""
        (settings,) = self.param_groups
        matrices_by_shape: dict[tuple[int, ...], list[Tensor]] = defaultdict(list)
        remaining: list[Tensor] = []
        for weight in settings["params"]:
            if weight.grad is None:
                continue
            if weight in self._matrices:
                matrices_by_shape[tuple(_as_wide_matrix(weight).shape)].append(weight)
            else:
                remaining.append(weight)
        for shape, weights in matrices_by_shape.items():
            self._step_matrices(weights, shape, settings["lr"], settings["momentum"], settings["weight_decay"])
        if remaining:
            self._step_adamw(remaining, settings["lr"], settings["weight_decay"])

    def _step_matrices(
        self, weights: list[Tensor], shape: tuple[int, ...], rate: float, momentum: float, decay: float
    ) -> None:
        """Step weights that have the same shape as wide matrices, so that they can be orthogonalised as one batch."""
        directions = _gradients(weights)  # which are overwritten
        means = self._states(weights, "momentum", torch.zeros_like)
        torch._foreach_lerp_(means, directions, 1 - momentum)
        torch._foreach_lerp_(directions, means, momentum)  # Nesterov's look ahead
        norms = torch._foreach_norm(directions)
        torch._foreach_clamp_min_(norms, 1e-20)
        torch._foreach_div_(directions, norms)
        stack = weights[0].new_empty(len(weights), *shape, dtype=self._dtype)  # [count, short, long]
        for slot, direction in zip(stack, directions, strict=True):
            slot.copy_(_as_wide_matrix(direction))
        steps = orthogonalized(stack)
        self._synchronize(steps)
        for step, direction in zip(steps, directions, strict=True):
            _as_wide_matrix(direction).copy_(step)
        torch._foreach_mul_(weights, 1 - rate * decay)
        torch._foreach_add_(weights, directions, alpha=-rate * _STEP_SIZE * math.sqrt(shape[1]))

    def _step_adamw(self, weights: list[Tensor], rate: float, decay: float) -> None:
        adamw(
            weights,
            _gradients(weights),
            self._states(weights, "exp_avg", torch.zeros_like),
            self._states(weights, "exp_avg_sq", torch.zeros_like),
            [],
            self._states(weights, "step", lambda weight: weight.new_zeros((), dtype=torch.float32)),
            fused=True,
            amsgrad=False,
            beta1=_BETAS[0],
            beta2=_BETAS[1],
            lr=rate,
            weight_decay=decay,
            eps=_EPSILON,
            maximize=False,
        )

    def _states(self, weights: list[Tensor], name: str, initial: Callable[[Tensor], Tensor]) -> list[Tensor]:
        """Return each weight's state of this name. `initial` makes it for a weight that has none yet."""
        for weight in weights:
            state = self.state[weight]
            # A step count comes from a checkpoint onto the CPU.
            state[name] = state[name].to(weight.device) if name in state else initial(weight)
        return [self.state[weight][name] for weight in weights]


def _gradients(weights: list[Tensor]) -> list[Tensor]:
    return [weight.grad for weight in weights if weight.grad is not None]


def _as_wide_matrix(weight: Tensor) -> Tensor:
    """View a weight as a matrix with no more rows than columns. A convolution's starts with a row for each output."""
    matrix = weight.view(len(weight), -1)
    return matrix.T if matrix.size(0) > matrix.size(1) else matrix
