"""The figures of an attack, as its job reports them. The API describes these, so nothing heavy is imported here.

BLEU and chrF go from 0 to 100, and shares from 0 to 1. All figures are of the raw model, except those that say
`served`. A field has a default only if a result may lack it, and is then left out of the JSON.
"""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Scores = dict[str, float]  # by metric
PerturbationSpace = Literal["text", "embedding"]


class _Result(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class AttackedSentence(_Result):
    """One test sentence before and after an attack. Each line of examples.jsonl is one of these."""

    line: int
    """The sentence's line in the test corpus."""
    attack: str
    """The method, or the kind of noise, that has changed it."""
    space: PerturbationSpace
    """Whether the attack has changed the text, or only the embeddings."""
    source: str
    perturbed: str | None
    """The source as the attack has left it. It is null if only the embeddings have changed."""
    reference: str
    clean_output: str
    attacked_output: str
    served_clean_output: str | None = None
    """What a client gets for the source. Only noise has this."""
    served_attacked_output: str | None = None
    """What a client gets for the perturbed source. Only noise has this."""
    edits: int
    """How many of the source's tokens have changed."""
    source_chrf: float | None
    """The chrF of the perturbed source against the source."""
    relative_decrease: float
    """The share of its similarity to the reference that the output has lost. A gain counts as 0."""
    success: bool | None
    """Whether the output has suffered more than the source."""


class ServedScores(_Result):
    """The corpus scores that clients would see, through the pipeline that serves the model."""

    clean: Scores
    attacked: Scores
    corpus_decrease: Scores
    """The share of each score that was lost. It is negative for a gain."""


class AttackFigures(_Result):
    """How much one attack has changed the test sources, and how much their translations have suffered."""

    attacked: Scores
    """The corpus scores of the attacked outputs."""
    corpus_decrease: Scores
    """The share of each corpus score that was lost. It is negative for a gain."""
    source_chrf: float | None
    """The mean chrF of the perturbed sources against the sources. It is null in embedding space."""
    relative_decrease: float
    """The mean share of its similarity to the reference that an output has lost. A gain counts as 0."""
    success_rate: float | None
    """The share of sentences whose output has suffered more than their source. It is null in embedding space."""
    edit_rate: float
    """The share of the sources' tokens that have changed."""
    queries_per_sentence: float
    """How often the model was run for a sentence, with its final translation."""
    served: ServedScores | None = None
    """The scores as clients would see them. Only noise has these."""


class AttackCurvePoint(AttackFigures):
    """The figures of one of a suite's methods at one strength."""

    method: str
    rate: float | None = None
    """The strength of `noise`."""
    max_edits: int | None = None
    """The strength of `random` or `gradient`."""


class AttackBaseline(AttackFigures):
    """The figures of random changes that are as strong as an agent's."""

    method: str
    damage_ratio: dict[str, float | None]
    """The agent's corpus decrease divided by the baseline's. It is null where the baseline has done no harm."""
    p_value: Scores
    """How often chance alone would set the agent's scores so far from the baseline's, by the paired bootstrap."""


class Spread(_Result):
    """How a figure is distributed over the sentences."""

    mean: float
    deviation: float
    p5: float
    """The 5th percentile."""
    p95: float
    """The 95th percentile."""


class AttackSpreads(_Result):
    """How the figures of single sentences are distributed."""

    source_chrf: Spread | None
    relative_decrease: Spread | None


class AttackReport(AttackFigures):
    """All that an attack has found on its test corpus."""

    space: PerturbationSpace
    """Whether the attack has changed the text, or only the embeddings."""
    sentences: int
    clean: Scores
    """The corpus scores without any attack."""
    p_value: Scores
    """How often chance alone would set the attacked scores so far from the clean ones, by the paired bootstrap."""
    success_rate_without_references: float | None
    """The share of sentences whose output has changed more than their source. It is null in embedding space."""
    spread: AttackSpreads
    worst: list[AttackedSentence]
    """The sentences where the least change has done the most harm."""
    by_kind: dict[str, AttackFigures] | None = None
    """The figures of each kind of noise alone, for `noise` and `suite`."""
    curve: list[AttackCurvePoint] | None = None
    """The figures of each method at each strength, for `suite`."""
    goal: Literal["attack", "improve"] | None = None
    """What an agent has been trained to do."""
    mean_shift: float | None = None
    """The mean length of an agent's shifts of embeddings, in mean distances between near neighbours."""
    baseline: AttackBaseline | None = None
    """What random changes of the same strength as an agent's have done."""


class AgentTrainingSummary(_Result):
    """How an agent's training went."""

    stop_reason: str
    """Why it ended: `max_updates`, `max_minutes` or `converged`."""
    updates: int
    minutes: float
    sentences: int
    """How many training sentences it had to practise on."""
