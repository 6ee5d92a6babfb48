"""The learning rate, for a budget that may be counted in updates, epochs or minutes."""

import math
from dataclasses import dataclass

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.training.optimization.settings import Cosine, Exponential, Linear, Plateau, RootDecay
from tolmach.ml.training.progress import ModelProgress
from tolmach.ml.training.settings import RunSettings


@dataclass(frozen=True)
class Schedule:
    """The learning rate as a function of a run's progress. It has no state of its own to save."""

    settings: RunSettings
    width: int  # the model's, for `noam`

    def rate(self, progress: ModelProgress) -> float:
        """Return the learning rate of the next update."""
        return resolved_value(self.settings.learning_rate) * self._factor(progress)

    def is_below_minimum(self, progress: ModelProgress) -> bool:
        """Return whether the warm-up is over and the rate has fallen below `min_learning_rate`."""
        is_warmed_up = progress.earlier_updates + progress.step >= resolved_value(self.settings.warmup_updates)
        return is_warmed_up and self.rate(progress) < (self.settings.min_learning_rate or 0)

    def _factor(self, progress: ModelProgress) -> float:
        """Return what `learning_rate` is multiplied by in the next update."""
        update = progress.earlier_updates + progress.step + 1
        warmup = resolved_value(self.settings.warmup_updates)
        rise = min(update / warmup, 1.0)
        match self.settings.schedule:
            case Linear(decay_share=decay_share):
                # A run too short for its warm-up still reaches the peak, where the decay begins.
                rise = max(rise, progress.fraction / (1 - decay_share))
                return min(rise, 1.0, (1 - progress.fraction) / decay_share)
            case RootDecay(kind=kind):
                scale = {"noam": rise / math.sqrt(self.width), "rsqrt": 1, "inverse_sqrt": rise * math.sqrt(warmup)}
                return scale[kind] / math.sqrt(max(update, warmup))
            case Exponential(factor=factor):
                return rise * factor ** max(update - warmup, 0)
            case Plateau(factor=factor):
                return rise * factor**progress.plateaus
            case Cosine(cycles=cycles):
                if update <= warmup or not progress.fraction:
                    return rise
                return _cosine_factor(progress, update, warmup, cycles)


def _cosine_factor(progress: ModelProgress, update: int, warmup: int, cycles: int) -> float:
    """Return the cosine's factor for an update after the warm-up."""
    start = max(warmup, progress.earlier_updates)  # a base's cosine is over, so a tuning's begins anew
    end = progress.earlier_updates + round(progress.step / progress.fraction)  # at the pace so far
    if update >= end:
        return 0.0
    length = end - start
    place_in_cycle = (update - start) * cycles % length
    return (1 + math.cos(math.pi * place_in_cycle / length)) / 2
