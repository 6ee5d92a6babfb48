"""What a caller may ask of a search, and what comes back. Both engines share these."""

import math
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
    """Translations to return for each text; at most `beam_size`."""
    length_penalty: Literal["average", "gnmt", "none"] = "average"
    """The score is the log-probability divided by the length, by ((5 + length) / 6) ^ alpha, or by 1."""
    length_penalty_alpha: Number = Field(0.6, gt=0, le=5)
    """The exponent of `gnmt`."""

    @model_validator(mode="after")
    def _beam_holds_n_best(self) -> Self:
        if self.n_best > self.beam_size:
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


@dataclass(frozen=True)
class Candidate:
    ids: list[int]  # ends with EOS, unless the length bound cut it
    score: float


def length_bound(source_length: int, ratio: float) -> int:
    """The most tokens, EOS included, that the translation of a source this long may have."""
    return min(math.ceil(ratio * source_length) + LENGTH_SLACK, MAX_OUTPUT_TOKENS)
