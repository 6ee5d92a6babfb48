"""What every attack on text gives: a changed sentence for each example."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Protocol

from tolmach.ml.data.corpora.corpus import Example


@dataclass(frozen=True)
class Perturbed:
    text: str | None  # None if only the embeddings have changed
    edits: int  # of the source's tokens
    queries: int = 0  # times that the model was run to find it


class Perturber(Protocol):
    def __call__(self, examples: Sequence[Example], seed: int) -> list[Perturbed]: ...


def chance(seed: int, example: Example) -> Random:
    """Of one example, so that what becomes of it does not depend on its batch."""
    return Random(f"{seed}/{example.line}")


def share_of(count: int, rate: float, random: Random) -> int:
    """Rounded up or down at random, so that the share is right on average even in short sentences."""
    return math.floor(count * rate + random.random())
