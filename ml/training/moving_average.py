"""A moving average of the weights."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from tolmach.ml.recipes.optimization import AverageSettings, ExponentialAverage, SimpleAverage, TwoPhaseAverage


class MovingAverage:
    """Without settings, and until its first epoch, it is the weights themselves."""

    def __init__(self, parameters: list[nn.Parameter], settings: AverageSettings | None) -> None:
        self._parameters = parameters
        self._settings = settings
        self._means: list[Tensor] = []
        self.count = 0  # of the weight vectors seen

    def start(self, count: int = 1) -> None:
        """From the weights as they are now."""
        self._means, self.count = [parameter.detach().clone() for parameter in self._parameters], count

    @torch.no_grad()
    def follow(self, update: int, epoch: int) -> None:
        """After an update. Both numbers count from 1."""
        if self._settings is None or epoch < self._settings.start_epoch:
            return
        if self.count == 0:
            self.start()
            return
        self.count += 1
        match self._settings:
            case SimpleAverage():
                rate = 1 / self.count
            case ExponentialAverage():
                rate = self._settings.rate
            case TwoPhaseAverage():
                rate = self._settings.rate if update < self._settings.switch_update else self._settings.late_rate
        torch._foreach_lerp_(self._means, list(self._parameters), rate)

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
