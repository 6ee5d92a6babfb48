"""The interface of every attack on text: examples go in, and a changed source for each comes out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Protocol

from tolmach.ml.data.corpora.corpus import Example


@dataclass(frozen=True)
class Perturbed:
    """What an attack has made of one source."""

    text: str | None  # None if only the embeddings have changed
    edits: int  # how many of the source's tokens have changed
    queries: int = 0  # how often the model was run to find the change


class Perturber(Protocol):
    """An attack on text. Reports and hardening both use attacks through this."""

    def __call__(self, examples: Sequence[Example], seed: int) -> list[Perturbed]:
        """Return a changed source for each example. The same seed gives the same changes."""


def random_for_example(seed: int, example: Example) -> Random:
    """Return a generator for one example alone, so that what becomes of it does not depend on its batch."""
    return Random(f"{seed}/{example.line}")


def round_at_random(value: float, random: Random) -> int:
    """Round up or down so that the mean is `value`. An edit rate then holds even in short sentences."""
    return math.floor(value + random.random())
