"""Histograms of how long a corpus's sentences are."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

from pydantic import BaseModel

from tolmach.ml.data.corpora.corpus import Corpus, Example

MAX_SAMPLED = 10_000
_RUN_LENGTH = 10  # neighbouring examples are read together, to save seeks
_MAX_BINS = 40


class Histogram(BaseModel):
    """How many sources and targets have each length. Monolingual text has no targets."""

    bin_width: int  # bin N holds the lengths from N times this; the last holds all longer ones too
    source: list[int]
    target: list[int] | None


class Lengths(BaseModel):
    """The lengths of a corpus's sentences in words and in characters, as counted on `sampled` examples."""

    sampled: int
    words: Histogram
    characters: Histogram


def lengths(corpus: Corpus) -> Lengths:
    """Return histograms of the lengths of all a corpus's examples, or of an even sample if they are many."""
    if len(corpus) <= MAX_SAMPLED:
        sample = list(corpus)
    else:
        num_runs = MAX_SAMPLED // _RUN_LENGTH
        sample = []
        for run in range(num_runs):
            sample += corpus.read(run * len(corpus) // num_runs, _RUN_LENGTH)
    is_parallel = bool(corpus.languages.target)
    return Lengths(
        sampled=len(sample),
        words=_histogram(sample, is_parallel, lambda text: len(text.split())),
        characters=_histogram(sample, is_parallel, len),
    )


def _histogram(sample: Sequence[Example], is_parallel: bool, measure: Callable[[str], int]) -> Histogram:
    source_lengths = [measure(example.source) for example in sample]
    target_lengths = [measure(example.target) for example in sample if is_parallel]
    ordered = sorted(source_lengths + target_lengths)
    longest = ordered[len(ordered) * 999 // 1000]  # one stray paragraph must not squeeze the rest into a bin
    bin_width = math.ceil((longest + 1) / _MAX_BINS)
    last_bin = longest // bin_width

    def count_by_bin(side_lengths: list[int]) -> list[int]:
        counts = Counter(min(length // bin_width, last_bin) for length in side_lengths)
        return [counts[index] for index in range(last_bin + 1)]

    target_counts = count_by_bin(target_lengths) if is_parallel else None
    return Histogram(bin_width=bin_width, source=count_by_bin(source_lengths), target=target_counts)
