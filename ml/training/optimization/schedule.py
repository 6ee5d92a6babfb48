"""The learning rate, for a budget that may be counted in updates, epochs or minutes."""

import math
from dataclasses import dataclass

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.training.optimization.settings import Cosine, Exponential, Linear, Plateau, RootDecay
from tolmach.ml.training.progress import ModelProgress
from tolmach.ml.training.settings import RunSettings


@dataclass(frozen=True)
class Schedule:
    settings: RunSettings
    width: int  # the model's, for `noam`

    def rate(self, progress: ModelProgress) -> float:
        """Of the next update."""
        return resolved_value(self.settings.learning_rate) * self._factor(progress)

    def below_floor(self, progress: ModelProgress) -> bool:
        warmed_up = progress.earlier_updates + progress.step >= resolved_value(self.settings.warmup_updates)
        return warmed_up and self.rate(progress) < (self.settings.min_learning_rate or 0)

    def _factor(self, progress: ModelProgress) -> float:
        update, fraction = progress.earlier_updates + progress.step + 1, progress.fraction
        warmup = resolved_value(self.settings.warmup_updates)
        rise = min(update / warmup, 1.0)
        match self.settings.schedule:
            case Linear(decay_share=share):
                # A run too short for its warm-up still reaches the peak, where the decay begins.
                return min(max(rise, fraction / (1 - share)), 1.0, (1 - fraction) / share)
            case RootDecay(kind=kind):
                scale = {"noam": rise / math.sqrt(self.width), "rsqrt": 1, "inverse_sqrt": rise * math.sqrt(warmup)}
                return scale[kind] / math.sqrt(max(update, warmup))
            case Exponential(factor=factor):
                return rise * factor ** max(update - warmup, 0)
            case Plateau(factor=factor):
                return rise * factor**progress.plateaus
            case Cosine(cycles=cycles):
                if update <= warmup or not fraction:
                    return rise
                # The updates that the budget holds, at the pace so far. A base's cosine is over, so ours is new.
                total = progress.earlier_updates + round(progress.step / fraction)
                start = max(warmup, progress.earlier_updates)
                if update >= total:
                    return 0.0
                return (1 + math.cos(math.pi * ((update - start) * cycles % (total - start)) / (total - start))) / 2
