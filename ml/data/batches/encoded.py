"""A corpus as token ids in memory-mapped files, so that its size costs disk and not memory."""

from array import array
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

IdPair = tuple[list[int], list[int]]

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
