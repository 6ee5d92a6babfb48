"""Confidence intervals, and the paired bootstrap test (Koehn, 2004), for any metric.

The resamples, their precision and the test are those of `sacrebleu --paired-bs`, so both give the same numbers.
"""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tolmach.ml.metrics.results import ComparedScore, MetricScore
from tolmach.ml.metrics.scoring import CorpusStatistics

SIGNIFICANCE = 0.05
_NUM_RESAMPLES = 1000
_SEED = 12345


def compare_systems(
    baseline: CorpusStatistics, systems: Sequence[CorpusStatistics]
) -> tuple[MetricScore, list[ComparedScore]]:
    """Return the baseline's score, and each system's with a test against it. All are of one metric and corpus."""
    num_segments = len(baseline.rows)
    resamples = np.random.default_rng(_SEED).choice(num_segments, size=(_NUM_RESAMPLES, num_segments))
    baseline_scores = _resampled_scores(baseline, resamples)
    baseline_score = _with_interval(baseline, baseline_scores)

    compared = []
    for system in systems:
        system_scores = _resampled_scores(system, resamples)
        score = _with_interval(system, system_scores)
        difference = score.score - baseline_score.score
        p_value = _p_value(difference, system_scores - baseline_scores)
        significant = p_value < SIGNIFICANCE
        compared.append(ComparedScore(**dict(score), difference=difference, p_value=p_value, significant=significant))
    return baseline_score, compared


def _resampled_scores(statistics: CorpusStatistics, resamples: NDArray[np.int64]) -> NDArray[Any]:
    """Return the score of each resample. `resamples` holds positions in the corpus, [resamples, segments]."""
    rows = np.array(statistics.rows, dtype=np.float32)  # [segments, statistics]
    return np.array([statistics.metric.score(rows[positions].sum(0)) for positions in resamples])


def _with_interval(statistics: CorpusStatistics, resampled_scores: NDArray[Any]) -> MetricScore:
    """Return the corpus's score, with an interval around the resamples' mean that is as wide as their middle 95%."""
    ordered = np.sort(resampled_scores)
    tail = len(ordered) // 40
    mean, radius = ordered.mean(), 0.5 * (ordered[-tail - 1] - ordered[tail])
    settings = statistics.metric.signature() or f"version:{version('sacrebleu')}"
    return MetricScore(
        score=statistics.score,
        interval=(float(mean - radius), float(mean + radius)),
        signature=statistics.signature_with(f"bs:{_NUM_RESAMPLES}", f"seed:{_SEED}", settings),
    )


def _p_value(difference: float, resampled_differences: NDArray[Any]) -> float:
    """Return the share of the resamples whose difference, once centred on 0, exceeds the real one."""
    if not difference:  # the formula would give its smallest p-value to two systems that do not differ at all
        return 1.0
    sizes = np.abs(resampled_differences)
    num_larger = int(np.sum(sizes - sizes.mean() > abs(difference)))
    return (num_larger + 1) / (len(sizes) + 1)
