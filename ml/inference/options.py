"""What a caller may ask of a search, and what comes back. Both engines share these."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import Field, model_validator

from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import Integer, ModelReference, Number, Settings
from tolmach.ml.data.tokenizers.special_ids import LENGTH_SLACK, MAX_OUTPUT_TOKENS, MAX_SOURCE_TOKENS

MAX_WIDTH = 32
_MAX_PASSES = 128


class ParallelSearch(Settings):
    """How a model of the family `flowseq` chooses among its translations."""

    method: Literal["argmax", "importance_weighted", "noisy"] = "argmax"
    """By the likeliest length and latent vectors, by its estimate of each one's probability, or by a judge's."""
    num_lengths: Integer | None = Field(None, ge=1, le=MAX_WIDTH)
    """The likeliest lengths to try. Automatic: 1 under `argmax`, and otherwise 3."""
    num_draws: Integer = Field(1, ge=1, le=MAX_WIDTH)
    """Translations of each length. More than one need a `temperature`."""
    num_samples: Integer = Field(4, ge=1, le=32)
    """Under `importance_weighted`, draws from the posterior for each estimate."""
    judge: ModelReference | None = None
    """Under `noisy`, an autoregressive model of the same languages."""
    remove_repeats: bool = False
    """A token that comes twice in a row is written once."""

    @property
    def lengths(self) -> int:
        return self.num_lengths or (1 if self.method == "argmax" else 3)

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if (self.method == "noisy") != bool(self.judge):
            raise field_error("The method noisy needs a 'judge', and no other has one.")
        if self.lengths * self.num_draws > MAX_WIDTH:
            raise field_error(f"num_lengths times num_draws may be at most {MAX_WIDTH}.")
        return self


class SearchOptions(Settings):
    """How translations are searched for."""

    beam_size: Integer = Field(5, ge=1, le=MAX_WIDTH)
    """Hypotheses kept at each step; 1 is greedy."""
    n_best: Integer = Field(1, ge=1, le=MAX_WIDTH)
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
    parallel: ParallelSearch | None = None

    @property
    def samples(self) -> bool:
        return bool(self.temperature or self.top_k or self.top_p)

    @property
    def width(self) -> int:
        """Hypotheses that are under way for each sentence."""
        if self.parallel:
            return self.parallel.lengths * self.parallel.num_draws
        return self.n_best if self.samples else self.beam_size

    @property
    def passes(self) -> int:
        """How many times over a search works through each sentence."""
        weighs = self.parallel and self.parallel.method == "importance_weighted"
        return self.width * (self.parallel.num_samples if self.parallel and weighs else 1)

    @property
    def max_source_tokens(self) -> int:
        """So that no search of one sentence takes longer than the widest beam on the longest."""
        return MAX_WIDTH * MAX_SOURCE_TOKENS // self.passes

    @property
    def judge(self) -> str | None:
        return self.parallel.judge if self.parallel else None

    @model_validator(mode="after")
    def _finds_enough(self) -> Self:
        if self.parallel and self.parallel.num_draws > 1 and not self.temperature:
            raise field_error("Without a 'temperature', all draws of one length are the same. Give one, such as 0.4.")
        if self.passes > _MAX_PASSES:
            raise field_error(f"num_lengths times num_draws times num_samples may be at most {_MAX_PASSES}.")
        if self.parallel and self.n_best > self.width:
            raise field_error(
                f"n_best cannot exceed the {self.width} translations of 'parallel'. Raise its num_lengths."
            )
        if self.n_best > self.width:
            raise field_error(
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

    def confidence(self, candidates: Sequence["TokenHypothesis"]) -> float:
        """The geometric mean of their tokens' probabilities."""
        total = math.fsum(own.score * self.length_divisor(len(own.ids)) for own in candidates)
        return min(math.exp(total / (sum(len(own.ids) for own in candidates) or 1)), 1)


@dataclass(frozen=True)
class TokenHypothesis:
    ids: list[int]  # ends with EOS, unless the length bound cut it
    score: float


def max_output_length(source_length: int, ratio: float) -> int:
    """The most tokens, EOS included, that the translation of a source this long may have."""
    return min(math.ceil(ratio * source_length) + LENGTH_SLACK, MAX_OUTPUT_TOKENS)
