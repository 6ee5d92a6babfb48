"""A learning rate that fits the budget, whether that is counted in updates, epochs or minutes."""

from tolmach.ml.recipes.base import resolved
from tolmach.ml.recipes.training import TrainingSettings


def learning_rate(settings: TrainingSettings, update: int, fraction: float) -> float:
    """The rate of `update` (from 1), which starts with `fraction` of the budget used: rise, hold, fall."""
    # A run too short for its warm-up still reaches the peak, where the decay begins.
    rise = max(update / resolved(settings.warmup_updates), fraction / (1 - settings.decay_share))
    fall = (1 - fraction) / settings.decay_share
    return resolved(settings.learning_rate) * min(rise, 1.0, fall)
