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
_MAX_ROWS_PER_SENTENCE = 128


class ParallelSearch(Settings):
    """How a model of the family `flowseq` chooses among its translations."""

    method: Literal["argmax", "importance_weighted", "noisy"] = "argmax"
    """How the translation is chosen: `argmax` takes the likeliest length and latent vectors, `importance_weighted`
    estimates each translation's probability, and `noisy` has the model `judge` rescore them."""
    num_lengths: Integer | None = Field(None, ge=1, le=MAX_WIDTH)
    """How many of the likeliest lengths to try. Automatic: 1 under `argmax`, and otherwise 3."""
    num_draws: Integer = Field(1, ge=1, le=MAX_WIDTH)
    """How many translations to draw for each length. More than one need a `temperature`."""
    num_samples: Integer = Field(4, ge=1, le=32)
    """How many draws from the posterior each estimate of `importance_weighted` takes."""
    judge: ModelReference | None = None
    """The model that rescores the translations under `noisy`: an autoregressive one of the same languages."""
    remove_repeats: bool = False
    """Whether a token that comes twice in a row is written only once."""

    @property
    def lengths(self) -> int:
        """How many lengths are tried, with the automatic choice made."""
        return self.num_lengths or (1 if self.method == "argmax" else 3)

    @model_validator(mode="after")
    def _validate_combination(self) -> Self:
        if (self.method == "noisy") != bool(self.judge):
            raise field_error("The method noisy needs a 'judge', and no other method takes one.")
        if self.lengths * self.num_draws > MAX_WIDTH:
            raise field_error(
                f"num_lengths times num_draws may be at most {MAX_WIDTH}, but is {self.lengths * self.num_draws}. "
                "Lower one of them."
            )
        return self


class SearchOptions(Settings):
    """How translations are searched for."""

    beam_size: Integer = Field(5, ge=1, le=MAX_WIDTH)
    """How many hypotheses are kept at each step. 1 is greedy search."""
    n_best: Integer = Field(1, ge=1, le=MAX_WIDTH)
    """How many translations to return for each text. In a beam search, that is at most `beam_size`."""
    length_penalty: Literal["average", "gnmt", "none"] = "average"
    """What a translation's log-probability is divided by for its score: its length under `average`,
    ((5 + length) / 6) ^ alpha under `gnmt`, and 1 under `none`."""
    length_penalty_alpha: Number = Field(0.6, gt=0, le=5)
    """The exponent alpha of the length penalty `gnmt`."""
    temperature: Number | None = Field(None, ge=0.01, le=100)
    """Draws translations at random, in place of the beam search. Below 1 they are more careful."""
    top_k: Integer | None = Field(None, ge=1, le=1_000_000)
    """Draws translations at random, with each token from among so many of the likeliest."""
    top_p: Number | None = Field(None, gt=0, le=1)
    """Draws translations at random, with each token from among the likeliest that have this much probability."""
    seed: Integer | None = Field(None, ge=0, lt=2**32)
    """Makes the random draws the same each time."""
    parallel: ParallelSearch | None = None

    @property
    def is_sampling(self) -> bool:
        """Whether translations are drawn at random, in place of a beam search."""
        return bool(self.temperature or self.top_k or self.top_p)

    @property
    def width(self) -> int:
        """How many hypotheses are under way for each sentence."""
        if self.parallel:
            return self.parallel.lengths * self.parallel.num_draws
        return self.n_best if self.is_sampling else self.beam_size

    @property
    def rows_per_sentence(self) -> int:
        """How many rows of a batch each sentence takes: `width`, times the draws of any importance weighting."""
        if self.parallel and self.parallel.method == "importance_weighted":
            return self.width * self.parallel.num_samples
        return self.width

    @property
    def max_source_tokens(self) -> int:
        """The longest source allowed, so that no search takes longer than the widest beam on the longest source."""
        return MAX_WIDTH * MAX_SOURCE_TOKENS // self.rows_per_sentence

    @property
    def judge(self) -> str | None:
        """The name of the model that rescores a parallel search, if there is one."""
        return self.parallel.judge if self.parallel else None

    @model_validator(mode="after")
    def _validate_width(self) -> Self:
        if self.parallel and self.parallel.num_draws > 1 and not self.temperature:
            raise field_error("Without a 'temperature', all draws of one length are the same. Give one, such as 0.4.")
        if self.rows_per_sentence > _MAX_ROWS_PER_SENTENCE:
            raise field_error(
                f"num_lengths times num_draws times num_samples may be at most {_MAX_ROWS_PER_SENTENCE}, "
                f"but is {self.rows_per_sentence}. "
                "Lower one of them."
            )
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
        """Return what the log-probability of an output is divided by for its score. `length` counts EOS but not BOS."""
        match self.length_penalty:
            case "average":
                return length
            case "gnmt":  # Wu et al., 2016
                return math.pow((5 + length) / 6, self.length_penalty_alpha)
            case "none":
                return 1

    def confidence(self, hypotheses: Sequence["TokenHypothesis"]) -> float:
        """Return the geometric mean of the probabilities of all the hypotheses' tokens."""
        log_prob = math.fsum(hypothesis.score * self.length_divisor(len(hypothesis.ids)) for hypothesis in hypotheses)
        num_tokens = sum(len(hypothesis.ids) for hypothesis in hypotheses)
        return min(math.exp(log_prob / (num_tokens or 1)), 1)


@dataclass(frozen=True)
class TokenHypothesis:
    """One output of a search, as token ids."""

    ids: list[int]  # ends with EOS, unless it was cut off at its maximum length
    score: float  # the log-probability after the length penalty


def max_output_length(source_length: int, ratio: float) -> int:
    """Return the most tokens, EOS included, that the translation of a source this long may have."""
    return min(math.ceil(ratio * source_length) + LENGTH_SLACK, MAX_OUTPUT_TOKENS)
