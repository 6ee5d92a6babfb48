"""Which pairs of several corpora make up an epoch."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tolmach.ml.core.errors import InputError

MAX_REPEATS = 100  # of all the data, in one epoch


@dataclass(frozen=True)
class Mix:
    """An epoch is one pass over the first corpus, with as many pairs of each other as the weights ask for."""

    sizes: list[int]  # of the corpora, which are stored one after another
    weights: list[float]
    seed: int

    def __post_init__(self) -> None:
        if sum(self.counts()) > MAX_REPEATS * sum(self.sizes):
            raise InputError(
                f"These weights make an epoch of {sum(self.counts()):,} pairs out of {sum(self.sizes):,}. "
                "Bring them closer together, or list the corpus with the largest weight first."
            )

    def counts(self) -> list[int]:
        return [max(round(self.sizes[0] * weight / self.weights[0]), 1) for weight in self.weights]

    def members(self, epoch: int) -> NDArray[np.int64]:
        """Each corpus goes round in an order of its own, so no pair comes again before all have come."""
        chosen = [np.arange(self.sizes[0])]
        for n, (size, count) in enumerate(zip(self.sizes[1:], self.counts()[1:], strict=True), 1):
            order = np.random.default_rng([self.seed, n, size]).permutation(size)
            chosen.append(sum(self.sizes[:n]) + order[(epoch * count + np.arange(count)) % size])
        return np.concatenate(chosen)
