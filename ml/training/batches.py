"""Batches of about equally many tokens, from pairs of similar length."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tolmach.ml.models.layout import Sentences
from tolmach.ml.text.encoded import EncodedCorpus, IdPair
from tolmach.ml.text.symbols import BOS

# Tokens of noise in the sorting, so that a pair has other neighbours in each epoch.
LENGTH_NOISE = 2


@dataclass(frozen=True)
class PairBatch:
    source: Sentences
    prefix: Sentences  # what the decoder reads: BOS, then the target without its EOS
    labels: Tensor  # [target tokens] what it should predict, packed

    @classmethod
    def of(cls, pairs: Sequence[IdPair], device: torch.device | str = "cpu") -> "PairBatch":
        return cls(
            Sentences.of([source for source, _ in pairs], device),
            Sentences.of([[BOS, *target[:-1]] for _, target in pairs], device),
            torch.tensor([token for _, target in pairs for token in target], device=device),
        )


@dataclass(frozen=True)
class Position:
    """The place of the next batch."""

    epoch: int = 0
    batch: int = 0
    epochs_done: float = 0.0


@dataclass(frozen=True)
class PairBatches:
    corpus: EncodedCorpus
    batch_tokens: int
    seed: int
    device: torch.device

    def from_position(self, start: Position) -> Iterator[tuple[PairBatch, Position]]:
        """Batches without end, each with the position after it. The order depends on seed and epoch alone."""
        epoch, first = start.epoch, start.batch
        while True:
            groups = self.groups(epoch)
            for number in range(first, len(groups)):
                yield (
                    self.batch(groups[number]),
                    Position(epoch, number + 1, epoch + (number + 1) / len(groups)),
                )
            epoch, first = epoch + 1, 0

    def groups(self, epoch: int) -> list[NDArray[np.int64]]:
        """The pairs of each batch of an epoch."""
        random = np.random.default_rng([self.seed, epoch])
        lengths = self.corpus.lengths()  # [pairs, 2]
        order = np.argsort(lengths.max(axis=1) + random.uniform(0, LENGTH_NOISE, len(lengths)))
        ends = lengths.sum(axis=1)[order].cumsum()
        # Equal shares of the epoch leave no small last batch, whose gradient would be all noise.
        count = max(1, round(ends[-1] / (2 * self.batch_tokens)))
        cuts = np.searchsorted(ends, np.arange(1, count) * (ends[-1] / count), side="right")
        groups = [group for group in np.split(order, cuts) if len(group)]
        return [groups[n] for n in random.permutation(len(groups))]

    def batch(self, group: NDArray[np.int64]) -> PairBatch:
        return PairBatch.of([self.corpus[n] for n in group], self.device)
