"""Scoring a system's outputs on a corpus, by any metric of the table."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from operator import add
from typing import Self

from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.metrics.metric import BleuTokenizer, Metric, ScoredSegment
from tolmach.ml.metrics.results import LengthGroup
from tolmach.ml.metrics.table import get_metric

_LENGTH_LIMITS = (0, 10, 20, 40, None)  # in words of the source


@dataclass(frozen=True)
class CorpusStatistics:
    """One metric's sufficient statistics for each of a system's outputs."""

    metric: Metric
    rows: Sequence[Sequence[float]]  # [segments, statistics]
    num_references: int | None  # of each segment; None if that varies

    @property
    def score(self) -> float:
        """The score of all the segments together."""
        # From Python 3.12 on, `sum` rounds otherwise than sacreBLEU does.
        totals = [reduce(add, column) for column in zip(*self.rows, strict=True)]
        return self.metric.score(totals)

    @property
    def signature(self) -> str | None:
        """The metric's signature with the number of references, as sacreBLEU prints it; None if it has none."""
        signature = self.metric.signature()
        return self.signature_with(signature) if signature else None

    def signature_with(self, *settings: str) -> str:
        """Return a signature of the number of references, followed by these settings."""
        return "|".join([f"nrefs:{self.num_references or 'var'}", *settings])

    def segment_scores(self) -> list[float]:
        """Return the score of each segment, as if it were the whole corpus."""
        return [self.metric.score(row) for row in self.rows]

    def select(self, positions: Iterable[int]) -> Self:
        """Return the statistics of the segments at these positions."""
        return replace(self, rows=[self.rows[position] for position in positions])


def measure_corpus(
    metric_name: str,
    outputs: Sequence[str],
    examples: Sequence[Example],
    tokenizer: BleuTokenizer = "13a",
    check_cancelled: Callable[[], None] = lambda: None,
) -> CorpusStatistics:
    """Return a metric's statistics for the outputs, of which there is one for each example.

    `check_cancelled` is called before each output, because TER can need a second for one.
    """
    metric = get_metric(metric_name, tokenizer)
    rows = []
    for output, example in zip(outputs, examples, strict=True):
        check_cancelled()
        rows.append(metric.statistics(ScoredSegment(output, example.references, example.source)))
    reference_counts = {len(example.references) for example in examples}
    return CorpusStatistics(metric, rows, reference_counts.pop() if len(reference_counts) == 1 else None)


def scores_by_length(statistics: Mapping[str, CorpusStatistics], examples: Sequence[Example]) -> list[LengthGroup]:
    """Return the scores for each range of source lengths that has examples. `statistics` are by metric."""
    lengths = [len(example.source.split()) for example in examples]
    groups = []
    for previous_limit, max_words in pairwise(_LENGTH_LIMITS):
        min_words = (previous_limit or 0) + 1
        positions = [n for n, length in enumerate(lengths) if min_words <= length <= (max_words or length)]
        if positions:
            scores = {name: measured.select(positions).score for name, measured in statistics.items()}
            groups.append(LengthGroup(min_words=min_words, max_words=max_words, sentences=len(positions), **scores))
    return groups
