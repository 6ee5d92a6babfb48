"""The result of an `evaluate` job, and the rows of its table of sentences."""

from pydantic import Field

from tolmach.ml.core.text_table import format_table
from tolmach.ml.metrics.results import ComparedScore, LengthGroup, MetricScore
from tolmach.ml.tasks.memories import UsedMemory
from tolmach.ml.tasks.result import RAW_SCORES_NOTE, JobResult, ResultPart, list_counts
from tolmach.ml.translation.results import Origin


class EvaluatedSentence(ResultPart):
    """One line of the artifact `sentences.jsonl`. Its lists from `outputs` on have an item for each system."""

    line: int
    source: str
    references: list[str]
    outputs: list[str]
    chrf: list[float]
    warnings: list[list[str]] = Field([])
    origins: list[Origin] = Field([])
    """Where each output came from, if the job has a memory."""


class ChangedSentence(ResultPart):
    """A sentence that a system translates much better or much worse than the baseline does."""

    line: int
    source: str
    reference: str
    baseline_output: str
    output: str
    chrf_difference: float


class TermUse(ResultPart):
    """How well a system has followed the glossary."""

    total: int
    """How often the sources have a term of the glossary."""
    used: int
    """How often the outputs have its translation."""
    share: float | None


class TrainingOverlap(ResultPart):
    """The test sentences that a model has trained on, as they are or as near duplicates."""

    exact: int
    near: int


class RerankSummary(ResultPart):
    """The language model that has reranked a system's translations, and its weight."""

    model: str
    weight: float
    tried: list[dict[str, float]]
    """If the weight was tuned, each `weight` that was tried, with its score under the metric's name."""


class EvaluatedSystem(ResultPart):
    """One model, or one file of output, on the test corpus. A file has no key that describes a model."""

    name: str
    model: str | None = None
    engine: str | None = None
    raw: bool | None = None
    sentences_per_second: float | None = None
    rerank: RerankSummary | None = None
    refused: int = 0
    """The segments that the pipeline refused, which are scored as blank."""
    warning_counts: dict[str, int] = Field({})
    """How often each of the pipeline's warnings was given."""
    terms: TermUse | None = None
    from_memory: int | None = None
    """The segments that the memory has answered, if the job has one."""
    overlap: TrainingOverlap | None = None
    scores: dict[str, ComparedScore | MetricScore]
    """The score by each metric. Those of every system but the first are compared with the first's."""
    by_length: list[LengthGroup]
    warnings: list[str]
    largest_gains: list[ChangedSentence] = Field([])
    largest_losses: list[ChangedSentence] = Field([])

    def notes(self) -> list[str]:
        """Return what a reader of its scores should also know, in sentences."""
        notes = list(self.warnings)
        if self.terms and self.terms.total:
            notes.append(f"It used {self.terms.used:,} of the {self.terms.total:,} terms in the sources.")
        elif self.terms:
            notes.append("No source has a term of the glossary.")
        if self.from_memory is not None:
            notes.append(f"Segments that came from the memory: {self.from_memory:,}.")
        if self.warning_counts:
            notes.append(f"Warnings: {list_counts(self.warning_counts)}.")
        return notes


class UsedGlossary(ResultPart):
    """The glossary with which the models have translated."""

    id: str
    name: str


class EvaluateResult(JobResult):
    """The scores of several systems on one test corpus."""

    sentences: int
    left_out: dict[str, int] | None = None
    """The sentences that a gate has left out of the corpus, by cause."""
    source_language: str
    target_language: str
    raw: bool = True
    """Whether the scores are of the raw models, without the pipeline that serves them."""
    glossary: UsedGlossary | None = None
    memory: UsedMemory | None = None
    higher_is_better: dict[str, bool] = Field({})
    """For each metric, whether a higher score is the better one."""
    systems: list[EvaluatedSystem]
    """The first is the baseline."""

    def summary(self) -> str:
        header = ["SYSTEM", *map(str.upper, self.systems[0].scores)]
        rows = [[system.name, *map(_format_score, system.scores.values())] for system in self.systems]
        lines = [format_table(header, rows)]
        if any(system.model for system in self.systems):
            aids = [f"the glossary {self.glossary.name}"] if self.glossary else []
            aids += [f"the memory {self.memory.name}"] if self.memory else []
            with_aids = f", with {' and '.join(aids)}" if aids else ""
            lines.append(RAW_SCORES_NOTE if self.raw else f"The scores are of what the endpoint serves{with_aids}.")
        if self.left_out:
            lines.append(f"They are of {self.sentences:,} unseen sentences. Left out: {list_counts(self.left_out)}.")
        lines += (f"{system.name}: {note}" for system in self.systems for note in system.notes())
        return "\n".join(lines)


def _format_score(score: MetricScore) -> str:
    low, high = score.interval
    text = f"{score.score:.1f} +/- {(high - low) / 2:.1f}"
    return f"{text} (p {score.p_value:.3f})" if isinstance(score, ComparedScore) else text
