"""Metrics that need no decoding, because they are means of what training optimises.

Their statistics are a sum and the count that it is over. A validator takes those from the model, and not from text.
"""

import math
from collections.abc import Sequence

from tolmach.ml.metrics.metric import Metric, ScoredSegment

_LARGEST_EXPONENT = 700  # whose power is still a float


class MeanLoss(Metric):
    """The loss of the references for each of their tokens, without label smoothing."""

    higher_is_better = False
    is_percentage = False
    needs_decoding = False

    def statistics(self, segment: ScoredSegment) -> Sequence[float]:
        raise TypeError(f"{type(self).__name__} is measured on a model, and cannot score a text.")

    def score(self, totals: Sequence[float]) -> float:
        total, count = totals
        return total / count


class Perplexity(MeanLoss):
    """The exponential of the cross-entropy for each token."""

    needs_softmax = True

    def score(self, totals: Sequence[float]) -> float:
        return math.exp(min(super().score(totals), _LARGEST_EXPONENT))


class BitsPerDimension(MeanLoss):
    """The bits that a model needs for each channel of each pixel."""

    modality = "image"


class MeanReward(MeanLoss):
    """The reward of an attack's agent for each episode. It ranks the agent's checkpoints."""

    higher_is_better = True
    needs_references = False
    in_recipes = False
