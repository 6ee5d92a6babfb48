"""A run's data as token ids in memory-mapped files, so that its size costs disk and not memory."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.batches.split import DatasetSample, DataSplit
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.tokenizers.special_ids import LENGTH_SLACK
from tolmach.ml.data.tokenizers.tokenizer import IdPair, Tokenizer

TRAIN = "train"  # the folder of the training pairs, within that of an `EncodedSplit`

_COUNTED_AT_ONCE = 100_000  # pairs
_NEARLY_ALL = 0.999  # a quantile that passes over the odd stray pair


class EncodedCorpus:
    """A sequence of pairs of ids on the disk, as one flat array in which each source is followed by its target."""

    def __init__(self, folder: Path) -> None:
        self._ids = map_file(folder / "ids.bin", np.int32)
        self._starts = map_file(folder / "starts.bin", np.int64)  # [pairs]
        self.lengths = map_file(folder / "lengths.bin", np.int16).reshape(-1, 2)  # [pairs, (source, target)]

    @classmethod
    def write(cls, folder: Path, pairs: Iterable[IdPair]) -> Self:
        """Write the pairs into a new folder, and open that."""
        folder.mkdir(parents=True)
        with (
            (folder / "ids.bin").open("wb") as ids,
            (folder / "starts.bin").open("wb") as starts,
            (folder / "lengths.bin").open("wb") as lengths,
        ):
            start = 0
            for source, target in pairs:
                ids.write(array("i", source + target))
                starts.write(array("q", [start]))
                lengths.write(array("h", [len(source), len(target)]))
                start += len(source) + len(target)
        return cls(folder)

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: int) -> IdPair:
        start = int(self._starts[index])
        source_length, target_length = self.lengths[index].tolist()
        ids = self._ids[start : start + source_length + target_length].tolist()
        return ids[:source_length], ids[source_length:]

    def target_counts(self, pairs: range, vocabulary_size: int) -> NDArray[np.int64]:
        """Return how often each token is in the targets of the pairs at these indices, as [vocabulary]."""
        counts = np.zeros(vocabulary_size, np.int64)
        for first in pairs[::_COUNTED_AT_ONCE]:
            lengths = self.lengths[first : min(first + _COUNTED_AT_ONCE, pairs.stop)]  # [pairs, 2]
            is_target = np.repeat(np.tile([False, True], len(lengths)), lengths.ravel())  # [tokens]
            ids = self._ids[self._starts[first] :][: len(is_target)]
            counts += np.bincount(ids[is_target], minlength=vocabulary_size)
        return counts


def map_file(path: Path, dtype: DTypeLike) -> NDArray[Any]:
    """Return a file's content as a flat array that is read as it is needed."""
    # An empty file cannot be mapped. A plain view is much quicker to index than a memmap.
    return np.asarray(np.memmap(path, dtype, "r")) if path.stat().st_size else np.empty(0, dtype)


@dataclass(frozen=True)
class ValidationSet:
    """The validation examples of one direction as text, and where their ids are stored."""

    name: str  # of its corpus
    direction: LanguagePair
    examples: list[Example]
    folder: str  # of its ids, within the folder of the `EncodedSplit`
    is_base_domain: bool = False  # True for the validation pairs of a tuning's base, which steer nothing


@dataclass(frozen=True)
class EncodedSplit:
    """All that a run trains and validates on, as ids. The training datasets are stored one after another."""

    train: EncodedCorpus
    dataset_sizes: list[int]  # of the split's own datasets, and then of any that are replayed
    valid: list[tuple[ValidationSet, EncodedCorpus]]
    too_long: frozenset[int] = frozenset()  # positions among the `training_examples`; only the writer knows them

    @classmethod
    def write(
        cls,
        folder: Path,
        split: DataSplit,
        tokenizer: Tokenizer,
        max_length: int,
        replayed: Sequence[DatasetSample] = (),
        base_valid: Sequence[DatasetSample] = (),
    ) -> Self:
        """Encode a split into a new folder, together with what a tuning takes from its base's data.

        Training pairs over `max_length` are left out, and so are validation pairs that the model could not read.
        Raises `InputError` if that leaves nothing of one of the split's datasets. A replayed one may get a size of 0.
        """
        max_readable = tokenizer.max_source_tokens
        max_length = min(max_length, max_readable)
        sizes, too_long = _write_training_pairs(folder / TRAIN, split, replayed, tokenizer, max_length)
        run_valid = [sample.within(max_readable, tokenizer) for sample in split.valid]
        if not all(sample.examples for sample in run_valid):
            raise InputError(
                f"Every validation pair is longer than {max_readable:,} tokens. Split the text into sentences."
            )
        readable_base_valid = [sample.within(max_readable, tokenizer) for sample in base_valid]
        samples = [sample for sample in [*run_valid, *readable_base_valid] if sample.examples]
        valid = []
        for index, sample in enumerate(samples):
            validation_set = ValidationSet(
                sample.dataset.name,
                sample.dataset.corpus.languages,
                sample.examples,
                folder=f"valid-{index}",
                is_base_domain=index >= len(run_valid),
            )
            EncodedCorpus.write(folder / validation_set.folder, sample.encoded(tokenizer))
            valid.append(validation_set)
        return replace(cls.open(folder, sizes, valid), too_long=frozenset(too_long))

    @classmethod
    def open(cls, folder: Path, dataset_sizes: list[int], valid: list[ValidationSet]) -> Self:
        """Open what `write` has stored, perhaps in another process."""
        encoded = [(validation_set, EncodedCorpus(folder / validation_set.folder)) for validation_set in valid]
        return cls(EncodedCorpus(folder / TRAIN), dataset_sizes, encoded)

    def pairs_of_dataset(self, index: int) -> range:
        """Return the indices in `train` of the pairs of one dataset."""
        start = sum(self.dataset_sizes[:index])
        return range(start, start + self.dataset_sizes[index])

    def longest_source(self) -> int:
        """Return the number of tokens that 99.9% of the training sources stay within."""
        return int(np.quantile(self.train.lengths[:, 0], _NEARLY_ALL))

    def length_ratio(self) -> float:
        """Return the smallest ratio of output to source tokens whose length limit 99.9% of the training targets fit."""
        source_lengths, target_lengths = self.train.lengths.T
        ratios = (target_lengths - LENGTH_SLACK) / source_lengths
        return float(np.quantile(ratios, _NEARLY_ALL, overwrite_input=True))


def training_examples(split: DataSplit, replayed: Sequence[DatasetSample]) -> Iterator[tuple[int, Example]]:
    """Yield the split's training examples and then the replayed ones, each after the index of its dataset."""
    yield from split.train()
    for index, sample in enumerate(replayed, start=len(split.datasets)):
        yield from ((index, example) for example in sample.examples)


def _write_training_pairs(
    folder: Path, split: DataSplit, replayed: Sequence[DatasetSample], tokenizer: Tokenizer, max_length: int
) -> tuple[list[int], list[int]]:
    """Write the `training_examples` that are short enough. Return each dataset's size, and the others' positions."""
    datasets = [*split.datasets, *(sample.dataset for sample in replayed)]
    sizes = [0] * len(datasets)
    too_long: list[int] = []

    def pairs() -> Iterator[IdPair]:
        for position, (index, example) in enumerate(training_examples(split, replayed)):
            pair = datasets[index].encode(example, tokenizer)
            if max(map(len, pair)) <= max_length:
                sizes[index] += 1
                yield pair
            else:
                too_long.append(position)

    EncodedCorpus.write(folder, pairs())
    if 0 in sizes[: len(split.datasets)]:
        raise InputError(
            f"Every training pair of {split.datasets[sizes.index(0)].name!r} is longer than training.max_length, "
            f"{max_length} tokens. Raise it, or split the text into sentences."
        )
    return sizes, too_long
