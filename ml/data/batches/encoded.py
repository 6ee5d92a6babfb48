"""A corpus as token ids in memory-mapped files, so that its size costs disk and not memory."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.batches.split import DatasetSample, DataSplit
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.tokenizers.special_ids import LENGTH_SLACK
from tolmach.ml.data.tokenizers.tokenizer import IdPair, Tokenizer

_COUNTED_AT_ONCE = 100_000  # pairs


class EncodedCorpus:
    """One flat array of ids, in which each source is followed by its target."""

    def __init__(self, folder: Path) -> None:
        self._ids = _mapped(folder / "ids.bin", np.int32)
        self._starts = _mapped(folder / "starts.bin", np.int64)  # [pairs]
        self.lengths = _mapped(folder / "lengths.bin", np.int16).reshape(-1, 2)  # [pairs, (source, target)]

    @classmethod
    def write(cls, folder: Path, pairs: Iterable[IdPair]) -> "EncodedCorpus":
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
        start, (source, target) = int(self._starts[index]), self.lengths[index].tolist()
        ids = self._ids[start : start + source + target].tolist()
        return ids[:source], ids[source:]

    def target_counts(self, pairs: range, vocabulary_size: int) -> NDArray[np.int64]:
        """How often each token is in the targets of these pairs."""
        counts = np.zeros(vocabulary_size, np.int64)
        for first in pairs[::_COUNTED_AT_ONCE]:
            lengths = self.lengths[first : min(first + _COUNTED_AT_ONCE, pairs.stop)]
            of_target = np.repeat(np.tile([False, True], len(lengths)), lengths.ravel())
            ids = self._ids[self._starts[first] :][: len(of_target)]
            counts += np.bincount(ids[of_target], minlength=vocabulary_size)
        return counts


def _mapped(path: Path, dtype: DTypeLike) -> NDArray[Any]:
    # An empty file cannot be mapped. A plain view is much quicker to index than a memmap.
    return np.asarray(np.memmap(path, dtype, "r")) if path.stat().st_size else np.empty(0, dtype)


@dataclass(frozen=True)
class ValidationSet:
    name: str  # of its corpus
    direction: LanguagePair
    examples: list[Example]
    folder: str  # of its ids, within the encoded data
    is_base_domain: bool = False  # True for the validation pairs of a tuning's base, which steer nothing


@dataclass(frozen=True)
class EncodedSplit:
    train: EncodedCorpus
    dataset_sizes: list[int]  # the split's own datasets, and then any that are replayed
    valid: list[tuple[ValidationSet, EncodedCorpus]]

    @classmethod
    def write(
        cls,
        folder: Path,
        split: DataSplit,
        tokenizer: Tokenizer,
        max_length: int,
        replayed: Sequence[DatasetSample] = (),
        base_valid: Sequence[DatasetSample] = (),
    ) -> "EncodedSplit":
        """Leaves out the split's training pairs over `max_length`, and validation pairs that no model could read."""
        sizes, readable = [0] * len(split.datasets), tokenizer.max_source_tokens
        max_length = min(max_length, readable)

        def training_pairs() -> Iterator[IdPair]:
            for number, example in split.train():
                if max(map(len, pair := split.datasets[number].encode(example, tokenizer))) <= max_length:
                    sizes[number] += 1
                    yield pair
            for subset in replayed:
                sizes.append(len(subset.examples))
                yield from subset.encoded(tokenizer)

        EncodedCorpus.write(folder / "train", training_pairs())
        if 0 in sizes:
            raise InputError(
                f"Every training pair of {split.datasets[sizes.index(0)].name!r} is longer than training.max_length, "
                f"{max_length} tokens. Raise it, or split the text into sentences."
            )
        own_valid = [subset.within(readable, tokenizer) for subset in split.valid]
        if not all(subset.examples for subset in own_valid):
            raise InputError(
                f"Every validation pair is longer than {readable:,} tokens. Split the text into sentences."
            )
        valid = []
        for number, subset in enumerate([*own_valid, *base_valid]):
            dataset, is_base_domain = subset.dataset, number >= len(own_valid)
            valid.append(
                ValidationSet(
                    dataset.name, dataset.corpus.languages, subset.examples, f"valid-{number}", is_base_domain
                )
            )
            EncodedCorpus.write(folder / valid[-1].folder, subset.encoded(tokenizer))
        return cls.open(folder, sizes, valid)

    @classmethod
    def open(cls, folder: Path, dataset_sizes: list[int], valid: list[ValidationSet]) -> "EncodedSplit":
        encoded = [(own, EncodedCorpus(folder / own.folder)) for own in valid]
        return cls(EncodedCorpus(folder / "train"), dataset_sizes, encoded)

    def pairs_of_dataset(self, number: int) -> range:
        return range(start := sum(self.dataset_sizes[:number]), start + self.dataset_sizes[number])

    def longest_source(self) -> int:
        """But for one in a thousand."""
        return int(np.quantile(self.train.lengths[:, 0], 0.999))

    def length_ratio(self) -> float:
        """The smallest ratio whose length bound 99.9% of the training targets fit."""
        source, target = self.train.lengths.T
        return float(np.quantile((target - LENGTH_SLACK) / source, 0.999, overwrite_input=True))
