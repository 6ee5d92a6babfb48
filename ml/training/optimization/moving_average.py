"""The weights that are validated and served in place of the trained ones: an average, an interpolation, or both."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from tolmach.ml.training.optimization.settings import (
    AverageSettings,
    ExponentialAverage,
    SimpleAverage,
    TwoPhaseAverage,
)


class Interpolation:
    """A point between the trained weights and those that they began as (Wortsman et al., 2022)."""

    def __init__(self, model: nn.Module, initial_share: float) -> None:
        trained = {name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}
        self._parameters: list[Tensor] = list(trained.values())
        # An adapter adds B times A, where B begins as zero. That product is interpolated only if A stays as trained.
        self._initial_weights = [
            parameter if ".lora_A." in name else parameter.detach().clone() for name, parameter in trained.items()
        ]
        self._initial_share = initial_share

    @torch.no_grad()
    def weights(self) -> list[Tensor]:
        """Compute the interpolation of the weights as they are now, as new tensors."""
        return list(torch._foreach_lerp(self._parameters, self._initial_weights, self._initial_share))


class MovingAverage:
    """A moving average of the weights, or of their interpolation.

    Without settings, and before its first epoch, nothing is averaged: it is the latest weights or their interpolation.
    """

    def __init__(
        self,
        parameters: list[nn.Parameter],
        settings: AverageSettings | None,
        interpolation: Interpolation | None = None,
    ) -> None:
        self._parameters = parameters
        self._settings = settings
        self._interpolation = interpolation
        self._weights: list[Tensor] = []  # empty while the trained weights stand for themselves
        self._outdated_by: Interpolation | None = None  # which must give `_weights` anew before they are read
        self.count = 0  # of the updates in the average

    @property
    def replaces_weights(self) -> bool:
        """Whether `swapped_in` gives the model other weights than the trained ones."""
        return bool(self._weights) or self._outdated_by is not None

    def restore_from_model(self, count: int) -> None:
        """Take the model's present weights for the average of `count` updates."""
        self._weights = [parameter.detach().clone() for parameter in self._parameters]
        self._outdated_by = None
        self.count = count

    @torch.no_grad()
    def update(self, update: int, epoch: int) -> None:
        """Take in the weights after an update. Both numbers count from 1."""
        if self._settings is None or epoch < self._settings.start_epoch:
            # Only validations and checkpoints read an interpolation, so it is computed when they do.
            self._outdated_by = self._interpolation
            return
        self._outdated_by = None
        latest = self._interpolation.weights() if self._interpolation else [p.detach() for p in self._parameters]
        self.count += 1
        if self.count == 1:
            self._weights = [weight.clone() for weight in latest]
        else:
            torch._foreach_lerp_(self._weights, latest, self._rate(self._settings, update))

    @contextmanager
    def swapped_in(self) -> Iterator[None]:
        """Give the model the averaged weights for the length of the block."""
        if self._outdated_by:
            self._weights.clear()  # first, so that the old and the new are never in memory together
            self._weights = self._outdated_by.weights()
            self._outdated_by = None
        self._swap_with_model()
        try:
            yield
        finally:
            self._swap_with_model()

    def _rate(self, settings: AverageSettings, update: int) -> float:
        """Return how far the average moves towards the latest weights."""
        match settings:
            case SimpleAverage():
                return 1 / self.count
            case ExponentialAverage():
                return settings.rate
            case TwoPhaseAverage():
                return settings.rate if update < settings.switch_update else settings.late_rate

    def _swap_with_model(self) -> None:
        for n, weight in enumerate(self._weights):
            self._weights[n], self._parameters[n].data = self._parameters[n].data, weight
