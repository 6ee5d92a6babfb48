"""How likely a served model finds a given text."""

import math
from typing import Self

from pydantic import BaseModel


class TextScore(BaseModel):
    """The first two are null for a text that a sparse model, or a language's mask, gives no probability."""

    score: float | None  # as a translation's, under the default length penalty
    log_probability: float | None
    tokens: int
    confidence: float

    @classmethod
    def of(cls, log_probability: float, tokens: int) -> Self:
        if log_probability == -math.inf:
            return cls(score=None, log_probability=None, tokens=tokens, confidence=0)
        mean = log_probability / tokens
        return cls(score=mean, log_probability=log_probability, tokens=tokens, confidence=math.exp(mean))
