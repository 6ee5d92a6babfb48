"""The weights that are scored and served in place of the trained ones: a moving average, an interpolation, or both."""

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

    def __init__(self, model: nn.Module, share: float) -> None:
        trained = {name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}
        self._parameters: list[Tensor] = list(trained.values())
        # An adapter adds B times A, where B begins as zero. That product is interpolated only if A stays as trained.
        self._initial = [p if ".lora_A." in name else p.detach().clone() for name, p in trained.items()]
        self._share = share  # of the initial ones

    @torch.no_grad()
    def weights(self) -> list[Tensor]:
        return list(torch._foreach_lerp(self._parameters, self._initial, self._share))


class MovingAverage:
    """Without settings, and until its first epoch, it is the weights themselves, or their interpolation."""

    def __init__(
        self,
        parameters: list[nn.Parameter],
        settings: AverageSettings | None,
        interpolation: Interpolation | None = None,
    ) -> None:
        self._parameters = parameters
        self._settings = settings
        self._interpolation = interpolation
        self._means: list[Tensor] = []
        self.count = 0  # of the weight vectors seen

    @property
    def replaces_weights(self) -> bool:
        return bool(self._means)

    def restore(self, count: int) -> None:
        """Go on from the model's present weights, as the mean of so many."""
        self._means, self.count = [parameter.detach().clone() for parameter in self._parameters], count

    @torch.no_grad()
    def follow(self, update: int, epoch: int) -> None:
        """After an update. Both numbers count from 1."""
        if self._settings is None or epoch < self._settings.start_epoch:
            if self._interpolation:
                self._means = self._interpolation.weights()
            return
        weights = self._interpolation.weights() if self._interpolation else [p.detach() for p in self._parameters]
        if self.count == 0:
            self._means, self.count = [weight.clone() for weight in weights], 1
            return
        self.count += 1
        match self._settings:
            case SimpleAverage():
                rate = 1 / self.count
            case ExponentialAverage():
                rate = self._settings.rate
            case TwoPhaseAverage():
                rate = self._settings.rate if update < self._settings.switch_update else self._settings.late_rate
        torch._foreach_lerp_(self._means, weights, rate)

    @contextmanager
    def in_model(self) -> Iterator[None]:
        """Within the block, the model has the averaged weights."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        for n, mean in enumerate(self._means):
            self._means[n], self._parameters[n].data = self._parameters[n].data, mean
