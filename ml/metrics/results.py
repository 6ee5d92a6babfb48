"""Scores as a job's result reports them. The API describes these, so nothing heavy is imported here."""

from pydantic import BaseModel, ConfigDict, Field


class MetricScore(BaseModel):
    """A system's score on a test corpus, by one metric."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    score: float
    interval: tuple[float, float]
    """The 95% confidence interval, by the bootstrap."""
    signature: str
    """The settings that two scores must share to be comparable."""


class ComparedScore(MetricScore):
    """A system's score, with a test of its difference from the baseline's."""

    difference: float
    """The score minus the baseline's. Where lower is better, a gain is negative."""
    p_value: float
    """How often chance alone would make so large a difference, by the paired bootstrap."""
    significant: bool
    """Whether the p-value is below 0.05."""


class LengthGroup(BaseModel):
    """The test sentences whose sources are of similar length, with their score under each metric's name."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, float] = Field(init=False)

    min_words: int
    max_words: int | None
    sentences: int
