"""What every member of the table of metrics gives.

A metric reduces each segment to a few numbers, its sufficient statistics, and computes a score from their sums. So
any part of a corpus can be scored without reading its text again, which is what the bootstrap needs.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Literal, NamedTuple

# sacreBLEU's, but for those that fetch a model from the network.
BleuTokenizer = Literal["13a", "intl", "zh", "ja-mecab", "ko-mecab", "char", "none"]


class ScoredSegment(NamedTuple):
    """One output, with all that a metric may compare it to. The text is cased and not tokenized."""

    output: str
    references: Sequence[str]  # one or more
    source: str = ""


class Metric(ABC):
    """A way to score outputs. A subclass gives `statistics` and `score`, and the traits in which it differs."""

    title: ClassVar[str | None] = None  # how people write it, if not as its name in the table
    higher_is_better: ClassVar[bool] = True
    is_percentage: ClassVar[bool] = True  # a perfect output scores 100, or 0 if lower is better
    modality: ClassVar[str] = "text"  # of the outputs
    needs_decoding: ClassVar[bool] = True  # False if it comes from the probabilities that the model gives the data
    needs_references: ClassVar[bool] = True
    needs_sources: ClassVar[bool] = False
    needs_softmax: ClassVar[bool] = False  # True if a token without any probability leaves it undefined
    in_recipes: ClassVar[bool] = True  # whether a user may name it
    costs_token_edits: ClassVar[bool] = False  # True if minimum risk training counts edits of token ids in its place

    def __init__(self, tokenizer: BleuTokenizer = "13a") -> None:
        self.tokenizer = tokenizer  # says how to find the words of the outputs' language

    @abstractmethod
    def statistics(self, segment: ScoredSegment) -> Sequence[float]:
        """Return the segment's sufficient statistics, which are equally many for every segment."""

    @abstractmethod
    def score(self, totals: Sequence[float]) -> float:
        """Return the score of the segments whose statistics add up to `totals`."""

    def signature(self) -> str | None:
        """Return the settings that two scores must share to be comparable, as `key:value|key:value`, if any."""
        return None

    def sentence_score(self, segment: ScoredSegment) -> float:
        """Return the score of one segment by itself."""
        return self.score(self.statistics(segment))

    def sentence_cost(self, segment: ScoredSegment) -> float:
        """Return how far one segment's score falls short of a perfect one."""
        score = self.sentence_score(segment)
        return 100 - score if self.higher_is_better else score

    def similarity(self, text: str, references: Sequence[str]) -> float:
        """Return how like its references a text is, from 0 to 1. The metric must be a percentage."""
        if text in references:
            return 1.0
        share = self.sentence_score(ScoredSegment(text, references)) / 100
        return share if self.higher_is_better else max(0.0, 1 - share)

    def signed(self, score: float) -> float:
        """Return a score, or a difference of two, with the sign that makes higher better."""
        return score if self.higher_is_better else -score

    def relative_loss(self, before: float, after: float) -> float:
        """Return how much worse `after` is than `before`, as a share of at most 1. It is negative for a gain.

        Where higher is better, that is the share of the score that was lost. Otherwise it is the share of the
        errors that are new.
        """
        smaller, larger = (after, before) if self.higher_is_better else (before, after)
        return 1 - smaller / larger if larger else 0.0
