"""Batches of sentence pairs: which pairs make up an epoch, how they are grouped by length, and their tensors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.errors import InputError
from tolmach.ml.data.batches.augmentation import Augment
from tolmach.ml.data.batches.encoded import EncodedCorpus
from tolmach.ml.data.batches.hints import EncodedHints
from tolmach.ml.data.batches.sequences import SequenceBatch
from tolmach.ml.data.batches.settings import BatchSettings
from tolmach.ml.data.tokenizers.special_ids import BOS, PAD
from tolmach.ml.data.tokenizers.tokenizer import IdPair

MAX_REPEATS = 100  # of all the data, in one epoch
LENGTH_NOISE = 2  # tokens of noise in the sorting, so that a pair has other neighbours in each epoch

BatchIndices = NDArray[np.int64]  # of one batch's examples, in their corpus


@dataclass(frozen=True)
class PairBatch:
    """The tensors of some pairs, for training by teacher forcing."""

    source: SequenceBatch
    prefix: SequenceBatch  # what the decoder reads: BOS, then the target without its EOS
    labels: Tensor  # [target tokens] what it should predict, packed

    @classmethod
    def of(cls, pairs: Sequence[IdPair]) -> "PairBatch":
        """Return the batch of these pairs, on the CPU."""
        return cls(
            SequenceBatch.of([source for source, _ in pairs]),
            SequenceBatch.of([[BOS, *target[:-1]] for _, target in pairs]),
            torch.tensor([token for _, target in pairs for token in target]),
        )

    def pairs(self) -> list[IdPair]:
        """Return the pairs of ids that the batch was made of."""
        target_lengths = (~self.prefix.padding).sum(1).tolist()
        pairs = []
        for padded_source, target in zip(self.source.ids.tolist(), self.labels.split(target_lengths), strict=True):
            source = [token for token in padded_source if token != PAD]
            pairs.append((source, target.tolist()))
        return pairs

    def moved(self, move: Callable[[Tensor], Tensor]) -> "PairBatch":
        """Return the batch with `move` applied to each of its tensors, as to put them on a device."""
        return PairBatch(self.source.moved(move), self.prefix.moved(move), move(self.labels))


@dataclass(frozen=True)
class CorpusMixture:
    """How several corpora make up an epoch: one pass over the first, and as much of each other as the weights ask."""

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
        """Return how many pairs each corpus gives to one epoch."""
        return [max(round(self.sizes[0] * weight / self.weights[0]), 1) for weight in self.weights]

    def members(self, epoch: int) -> NDArray[np.int64]:
        """Return the indices of an epoch's pairs.

        Each corpus goes round in a fixed random order, so none of its pairs comes again before all have come.
        """
        counts = self.counts()
        indices = [np.arange(self.sizes[0])]
        for corpus in range(1, len(self.sizes)):
            size, count = self.sizes[corpus], counts[corpus]
            order = np.random.default_rng([self.seed, corpus, size]).permutation(size)
            positions = (epoch * count + np.arange(count)) % size
            indices.append(sum(self.sizes[:corpus]) + order[positions])
        return np.concatenate(indices)


def hinted_lengths(
    corpus: EncodedCorpus, hints: EncodedHints | None, epoch: int, indices: BatchIndices | slice = slice(None)
) -> NDArray[np.int16]:
    """Return the lengths of these pairs with the hints that they show in an epoch, as [pairs, (source, target)]."""
    lengths: NDArray[np.int16] = corpus.lengths[indices]
    if hints is None:
        return lengths
    return np.stack([lengths[:, 0] + hints.lengths(epoch, indices), lengths[:, 1]], axis=1)


@dataclass(frozen=True)
class PairBatches:
    """Cuts a corpus into batches of similar length, each with about equally many tokens or sentences."""

    corpus: EncodedCorpus
    size: BatchSettings
    seed: int
    shuffle: bool = True
    mix: CorpusMixture | None = None  # without it, an epoch has every pair once
    augment: Augment | None = None
    hints: EncodedHints | None = None  # of the same pairs; they count among the tokens of a batch

    def groups(self, epoch: int) -> list[BatchIndices]:
        """Return the indices of each batch of an epoch. They depend on the seed and the epoch alone."""
        members = self.mix.members(epoch) if self.mix else None
        all_lengths = hinted_lengths(self.corpus, self.hints, epoch)
        if not self.shuffle:
            return self._cut(np.arange(len(self.corpus)) if members is None else members, all_lengths)
        random = np.random.default_rng([self.seed, epoch])
        lengths = all_lengths if members is None else all_lengths[members]  # [pairs, 2]
        noisy_lengths = random.random(len(lengths), np.float32) * LENGTH_NOISE
        noisy_lengths += np.maximum(*lengths.T)
        order = np.argsort(noisy_lengths, kind="stable")  # the quicker kind breaks ties by the type of CPU
        groups = self._cut(order if members is None else members[order], all_lengths)
        return [groups[index] for index in random.permutation(len(groups))]

    def pair(self, index: int, epoch: int = 0) -> IdPair:
        """Return the pair at this index, with the hints that it shows in this epoch."""
        source, target = self.corpus[index]
        return (self.hints.append(source, index, epoch) if self.hints else source), target

    def batch(self, group: BatchIndices, epoch: int = 0) -> PairBatch:
        """Return the batch of the pairs at these indices, augmented as they are in this epoch."""
        pairs = [self.pair(index, epoch) for index in group]
        if self.augment:
            random = Random(hash((self.seed, epoch, *group.tolist())))  # only of what a resumed run knows too
            pairs = [self.augment(pair, random) for pair in pairs]
        return PairBatch.of(pairs)

    def demands(self, group: BatchIndices) -> tuple[int, ...]:
        """Return the two sizes that a batch's memory grows with: its padded tokens, and its cells of attention."""
        source_length, target_length = hinted_lengths(self.corpus, self.hints, 0, group).max(axis=0).tolist()
        attention_cells = source_length**2 + source_length * target_length + target_length**2
        return len(group) * (source_length + target_length), len(group) * attention_cells

    def _cut(self, order: BatchIndices, lengths: NDArray[np.int16]) -> list[BatchIndices]:
        """Cut the pairs, in this order, into batches of the size that the settings give."""
        if sentences := self.size.batch_sentences:
            return np.split(order, range(sentences, len(order), sentences))
        cumulative_tokens = np.add(*lengths.T)[order].cumsum(dtype=np.int64)  # of both sides
        total_tokens = cumulative_tokens[-1]
        # Equal shares of the epoch leave no small last batch, whose gradient would be all noise.
        num_batches = max(1, round(total_tokens / (2 * resolved_value(self.size.batch_tokens))))
        boundaries = (np.arange(1, num_batches) * (total_tokens / num_batches)).astype(np.int64)
        cuts = np.searchsorted(cumulative_tokens, boundaries, side="right")
        return [group for group in np.split(order, cuts) if len(group)]
