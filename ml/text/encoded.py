"""A corpus as token ids in memory-mapped files, so that its size costs disk and not memory."""

from array import array
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

IdPair = tuple[list[int], list[int]]


class EncodedCorpus:
    """Sources and targets alternate in one flat array of ids; a second array says where each starts."""

    def __init__(self, folder: Path) -> None:
        self._offsets = np.memmap(folder / "offsets.bin", np.int64, "r")  # [2 * pairs + 1]
        # An empty file cannot be mapped.
        self._ids = np.memmap(folder / "ids.bin", np.int32, "r") if len(self) else np.empty(0, np.int32)

    @classmethod
    def write(cls, folder: Path, pairs: Iterable[IdPair]) -> "EncodedCorpus":
        folder.mkdir(parents=True)
        with (folder / "ids.bin").open("wb") as ids, (folder / "offsets.bin").open("wb") as offsets:
            end = 0
            offsets.write(array("q", [end]))
            for source, target in pairs:
                ids.write(array("i", source + target))
                offsets.write(array("q", [end + len(source), end + len(source) + len(target)]))
                end += len(source) + len(target)
        return cls(folder)

    def __len__(self) -> int:
        return len(self._offsets) // 2

    def __getitem__(self, index: int) -> IdPair:
        start, middle, end = self._offsets[2 * index : 2 * index + 3]
        return self._ids[start:middle].tolist(), self._ids[middle:end].tolist()

    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self._offsets).reshape(-1, 2)  # [pairs, (source, target)]
