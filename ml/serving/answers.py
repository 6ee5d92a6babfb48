"""What a served model answers."""

import math
from typing import Self

from pydantic import BaseModel

from tolmach.ml.search.options import SearchOptions
from tolmach.ml.serving.prose.faults import CUT_SHORT
from tolmach.ml.serving.translator import Hypothesis


class Alternative(BaseModel):
    text: str
    score: float


class Alignment(BaseModel):
    """Two words, each by its start and end in its text, counted in code points."""

    source: tuple[int, int]
    target: tuple[int, int]


class Translation(Alternative):
    confidence: float
    alternatives: list[Alternative]  # the rest of the n best
    warnings: list[str]
    alignments: list[Alignment] | None = None

    @classmethod
    def of(cls, hypotheses: list[Hypothesis], options: SearchOptions) -> Self:
        """Of a raw text."""
        best, scores = hypotheses[0], dict[str, float]()
        for hypothesis in hypotheses:  # other tokens may spell the same text
            scores.setdefault(hypothesis.text, hypothesis.score)
        return cls(
            text=best.text,
            score=best.score,
            confidence=options.confidence([best.candidate] if best.candidate else []),
            alternatives=[Alternative(text=text, score=score) for text, score in list(scores.items())[1:]],
            warnings=[] if best.complete else [CUT_SHORT],
        )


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
