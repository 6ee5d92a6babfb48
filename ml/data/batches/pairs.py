"""Batches of about equally many tokens, or of equally many sentences, from pairs of similar length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.errors import InputError
from tolmach.ml.data.batches.encoded import EncodedCorpus
from tolmach.ml.data.batches.sequences import SequenceBatch
from tolmach.ml.data.batches.settings import BatchSettings
from tolmach.ml.data.tokenizers.special_ids import BOS, PAD
from tolmach.ml.data.tokenizers.tokenizer import IdPair

MAX_REPEATS = 100  # of all the data, in one epoch


@dataclass(frozen=True)
class CorpusMixture:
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


# Tokens of noise in the sorting, so that a pair has other neighbours in each epoch.
LENGTH_NOISE = 2

BatchIndices = NDArray[np.int64]  # the numbers of one batch's examples


@dataclass(frozen=True)
class PairBatch:
    source: SequenceBatch
    prefix: SequenceBatch  # what the decoder reads: BOS, then the target without its EOS
    labels: Tensor  # [target tokens] what it should predict, packed

    @classmethod
    def of(cls, pairs: Sequence[IdPair]) -> "PairBatch":
        return cls(
            SequenceBatch.of([source for source, _ in pairs]),
            SequenceBatch.of([[BOS, *target[:-1]] for _, target in pairs]),
            torch.tensor([token for _, target in pairs for token in target]),
        )

    def pairs(self) -> list[IdPair]:
        """What it was made of."""
        sources = [[token for token in ids if token != PAD] for ids in self.source.ids.tolist()]
        targets = self.labels.split((~self.prefix.padding).sum(1).tolist())
        return [(source, target.tolist()) for source, target in zip(sources, targets, strict=True)]

    def moved(self, move: Callable[[Tensor], Tensor]) -> "PairBatch":
        return PairBatch(self.source.moved(move), self.prefix.moved(move), move(self.labels))


@dataclass(frozen=True)
class PairBatches:
    corpus: EncodedCorpus
    size: BatchSettings
    seed: int
    shuffle: bool = True
    mix: CorpusMixture | None = None  # without it, an epoch has every pair once
    augment: Callable[[IdPair, Random], IdPair] | None = None

    def groups(self, epoch: int) -> list[BatchIndices]:
        """The pairs of each batch of an epoch. They depend on seed and epoch alone."""
        members = self.mix.members(epoch) if self.mix else None
        if not self.shuffle:
            return self._cut(np.arange(len(self.corpus)) if members is None else members)
        random = np.random.default_rng([self.seed, epoch])
        lengths = self.corpus.lengths if members is None else self.corpus.lengths[members]
        keys = random.random(len(lengths), np.float32) * LENGTH_NOISE
        keys += np.maximum(*lengths.T)
        order = np.argsort(keys, kind="stable")  # the quicker kind breaks ties by the type of CPU
        groups = self._cut(order if members is None else members[order])
        return [groups[n] for n in random.permutation(len(groups))]

    def batch(self, group: BatchIndices, epoch: int = 0) -> PairBatch:
        pairs = [self.corpus[n] for n in group]
        if self.augment:  # by what a resumed run knows too
            random = Random(hash((self.seed, epoch, *group.tolist())))
            pairs = [self.augment(pair, random) for pair in pairs]
        return PairBatch.of(pairs)

    def demands(self, group: BatchIndices) -> tuple[int, ...]:
        """What a batch's memory grows with: its padded tokens, and its cells of attention."""
        source, target = self.corpus.lengths[group].max(axis=0).tolist()
        return len(group) * (source + target), len(group) * (source**2 + source * target + target**2)

    def _cut(self, order: BatchIndices) -> list[BatchIndices]:
        if sentences := self.size.batch_sentences:
            return np.split(order, range(sentences, len(order), sentences))
        ends = np.add(*self.corpus.lengths.T)[order].cumsum(dtype=np.int64)
        # Equal shares of the epoch leave no small last batch, whose gradient would be all noise.
        count = max(1, round(ends[-1] / (2 * resolved_value(self.size.batch_tokens))))
        cuts = np.searchsorted(ends, (np.arange(1, count) * (ends[-1] / count)).astype(np.int64), side="right")
        return [group for group in np.split(order, cuts) if len(group)]
