"""The hints of a run's pairs on the disk, and which of them each epoch shows."""

from array import array
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tolmach.ml.data.batches.encoded import map_file
from tolmach.ml.data.tokenizers.hints import HINTS, Hint

# Most sentences in service have no hint, so a third of the pairs get none. Each hint then comes in half of the epochs.
_PLAIN_SHARE = 1 / 3
_SHOWN_SHARE = 3 / 4  # of each hint, among the other pairs
_STREAM = 0x68696E74  # keeps these draws apart from those that order the batches


def write_hints(folder: Path, hints_of_pairs: Iterable[Mapping[Hint, list[int]]]) -> dict[Hint, int]:
    """Write the ids of each pair's hints into a new folder. Return how many pairs have each hint."""
    counts = dict.fromkeys(HINTS, 0)
    folder.mkdir(parents=True)
    with (
        (folder / "ids.bin").open("wb") as ids,
        (folder / "starts.bin").open("wb") as starts,
        (folder / "lengths.bin").open("wb") as lengths,
    ):
        start = 0
        for hints in hints_of_pairs:
            starts.write(array("q", [start]))
            for hint in HINTS:
                ids.write(array("i", hints[hint]))
                lengths.write(array("h", [len(hints[hint])]))
                start += len(hints[hint])
                counts[hint] += bool(hints[hint])
    return counts


class EncodedHints:
    """What `write_hints` has stored. Which hints a pair shows depends only on the seed, the epoch and its index."""

    def __init__(self, folder: Path, hints: Collection[Hint], seed: int, max_length: int) -> None:
        """Only `hints` are ever shown, and only after a source that they leave within `max_length`."""
        self.hints = hints
        self._folder = folder
        self._seed = seed
        self._max_length = max_length
        self._ids = map_file(folder / "ids.bin", np.int32)
        self._starts = map_file(folder / "starts.bin", np.int64)  # [pairs]
        self._lengths = map_file(folder / "lengths.bin", np.int16).reshape(-1, len(HINTS))  # [pairs, hints]
        self._shown = lru_cache(maxsize=2)(self._draw)

    def only(self, hints: Collection[Hint]) -> "EncodedHints":
        """Return a view that shows no other hints than these."""
        return EncodedHints(self._folder, [hint for hint in self.hints if hint in hints], self._seed, self._max_length)

    def lengths(self, epoch: int, indices: NDArray[np.int64] | slice = slice(None)) -> NDArray[np.int16]:
        """Return how many ids the hints add to each of these sources in an epoch, as [pairs]."""
        lengths: NDArray[np.int16] = (self._lengths[indices] * self._shown(epoch)[indices]).sum(axis=1, dtype=np.int16)
        return lengths

    def append(self, source: list[int], index: int, epoch: int) -> list[int]:
        """Return the source of the pair at this index, followed by the hints that it shows in an epoch."""
        hinted = list(source)
        start = int(self._starts[index])
        for length, is_shown in zip(self._lengths[index].tolist(), self._shown(epoch)[index].tolist(), strict=True):
            if is_shown:
                hinted += self._ids[start : start + length].tolist()
            start += length
        return hinted if len(hinted) <= self._max_length else source

    def _draw(self, epoch: int) -> NDArray[np.bool_]:
        """Return a mask of [pairs, hints], which is True for the hints that an epoch shows."""
        random = np.random.default_rng([self._seed, epoch, _STREAM])
        num_pairs = len(self._starts)
        has_hints = random.random(num_pairs, np.float32) >= _PLAIN_SHARE
        shown = np.zeros((num_pairs, len(HINTS)), np.bool_)
        for column, hint in enumerate(HINTS):
            is_drawn = random.random(num_pairs, np.float32) < _SHOWN_SHARE
            shown[:, column] = has_hints & is_drawn & (hint in self.hints)
        return shown
