"""What a caller may ask of a search, and what comes back. Both engines share these."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import Field, model_validator

from tolmach.ml.recipes.base import Integer, Number, Settings
from tolmach.ml.recipes.mistakes import mistake
from tolmach.ml.text.symbols import MAX_OUTPUT_TOKENS

LENGTH_SLACK = 10


class SearchOptions(Settings):
    """How translations are searched for."""

    beam_size: Integer = Field(5, ge=1, le=32)
    """Hypotheses kept at each step; 1 is greedy."""
    n_best: Integer = Field(1, ge=1, le=32)
    """Translations to return for each text; in a beam search, at most `beam_size`."""
    length_penalty: Literal["average", "gnmt", "none"] = "average"
    """The score is the log-probability divided by the length, by ((5 + length) / 6) ^ alpha, or by 1."""
    length_penalty_alpha: Number = Field(0.6, gt=0, le=5)
    """The exponent of `gnmt`."""
    temperature: Number | None = Field(None, ge=0.01, le=100)
    """Draws translations at random, in place of the beam search. Below 1 they are more careful."""
    top_k: Integer | None = Field(None, ge=1, le=1_000_000)
    """Likewise, from so many of the likeliest tokens."""
    top_p: Number | None = Field(None, gt=0, le=1)
    """Likewise, from the likeliest tokens that have this much probability together."""
    seed: Integer | None = Field(None, ge=0, lt=2**32)
    """Makes the draws the same each time."""

    @property
    def samples(self) -> bool:
        return bool(self.temperature or self.top_k or self.top_p)

    @property
    def width(self) -> int:
        """Hypotheses that are under way for each sentence."""
        return self.n_best if self.samples else self.beam_size

    @model_validator(mode="after")
    def _beam_holds_n_best(self) -> Self:
        if self.n_best > self.width:
            raise mistake(
                f"n_best cannot exceed beam_size, but n_best is {self.n_best} and beam_size is "
                f"{self.beam_size}. Ask for a wider beam."
            )
        return self

    def length_divisor(self, length: int) -> float:
        """`length` counts EOS but not BOS."""
        match self.length_penalty:
            case "average":
                return length
            case "gnmt":  # Wu et al., 2016
                return math.pow((5 + length) / 6, self.length_penalty_alpha)
            case "none":
                return 1

    def confidence(self, candidates: Sequence["Candidate"]) -> float:
        """The geometric mean of their tokens' probabilities."""
        total = math.fsum(own.score * self.length_divisor(len(own.ids)) for own in candidates)
        return min(math.exp(total / (sum(len(own.ids) for own in candidates) or 1)), 1)


@dataclass(frozen=True)
class Candidate:
    ids: list[int]  # ends with EOS, unless the length bound cut it
    score: float


def length_bound(source_length: int, ratio: float) -> int:
    """The most tokens, EOS included, that the translation of a source this long may have."""
    return min(math.ceil(ratio * source_length) + LENGTH_SLACK, MAX_OUTPUT_TOKENS)
