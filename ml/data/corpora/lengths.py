"""How long a corpus's sentences are."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

from pydantic import BaseModel

from tolmach.ml.data.corpora.corpus import Corpus, Example

MAX_SAMPLED = 10_000
_RUN = 10  # neighbours are read together, to save seeks
_MAX_BINS = 40


class Histogram(BaseModel):
    bin_width: int  # bin N holds the lengths from N times this; the last holds all longer ones too
    source: list[int]
    target: list[int] | None


class Lengths(BaseModel):
    sampled: int
    words: Histogram
    characters: Histogram


def lengths(corpus: Corpus) -> Lengths:
    """Of all its examples, or of an even spread of them."""
    if len(corpus) <= MAX_SAMPLED:
        sample = list(corpus)
    else:
        runs = MAX_SAMPLED // _RUN
        sample = [example for n in range(runs) for example in corpus.read(n * len(corpus) // runs, _RUN)]
    parallel = bool(corpus.languages.target)
    words = _histogram(sample, parallel, lambda text: len(text.split()))
    return Lengths(sampled=len(sample), words=words, characters=_histogram(sample, parallel, len))


def _histogram(sample: Sequence[Example], parallel: bool, length: Callable[[str], int]) -> Histogram:
    sources = [length(example.source) for example in sample]
    targets = [length(example.target) for example in sample if parallel]
    ordered = sorted(sources + targets)
    longest = ordered[len(ordered) * 999 // 1000]  # one stray paragraph must not squeeze the rest into a bin
    width = math.ceil((longest + 1) / _MAX_BINS)
    last = longest // width

    def counted(values: list[int]) -> list[int]:
        counts = Counter(min(value // width, last) for value in values)
        return [counts[n] for n in range(last + 1)]

    return Histogram(bin_width=width, source=counted(sources), target=counted(targets) if parallel else None)
