"""Images in batches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from tolmach.ml.data.batches.pairs import BatchIndices
from tolmach.ml.data.corpora.corpus import Corpus
from tolmach.ml.data.images.corpus import stored_pixels
from tolmach.ml.data.images.pictures import Pixels


@dataclass(frozen=True)
class ImageBatch:
    values: Tensor  # [batch, channels, height, width], bytes
    labels: Tensor  # [batch], numbers, which only a model of labels reads

    @classmethod
    def of(cls, pixels: Pixels | list[Pixels], labels: list[int] | None = None) -> Self:
        return cls(torch.from_numpy(np.array(pixels)).permute(0, 3, 1, 2), torch.tensor(labels or [0] * len(pixels)))

    def __len__(self) -> int:
        return len(self.values)

    def moved(self, move: Callable[[Tensor], Tensor]) -> Self:
        return type(self)(move(self.values), move(self.labels))


@dataclass(frozen=True)
class ImageBatches:
    pixels: Pixels  # of the whole corpus
    labels: list[int]  # likewise
    members: BatchIndices  # those that are used
    size: int
    seed: int | None = None  # without it, they stay in order
    flip: bool = False

    @classmethod
    def of(cls, corpus: Corpus, name: str, labels: Sequence[str], size: int) -> Self:
        numbers = {label: n for n, label in enumerate(labels)}
        own = [numbers.get(example.target, 0) for example in corpus]
        return cls(stored_pixels(corpus, name), own, np.arange(len(corpus)), size)

    def split(self, count: int, seed: int) -> tuple[Self, Self]:
        """The rest, and so many at random."""
        taken, rest = np.split(np.random.default_rng(seed).permutation(self.members), [count])
        return replace(self, members=np.sort(rest)), replace(self, members=taken)

    def groups(self, epoch: int) -> list[BatchIndices]:
        """Equal shares, so that no small last batch makes a noisy update."""
        order = (
            self.members if self.seed is None else np.random.default_rng([self.seed, epoch]).permutation(self.members)
        )
        return np.array_split(order, -(-len(order) // self.size))

    def batch(self, group: BatchIndices, epoch: int = 0) -> ImageBatch:
        pixels = np.array(self.pixels[group])
        if self.flip:
            mirrored = np.random.default_rng([self.seed or 0, epoch, int(group[0])]).random(len(group)) < 0.5
            pixels[mirrored] = pixels[mirrored, :, ::-1]
        return ImageBatch.of(pixels, [self.labels[n] for n in group])

    def demands(self, group: BatchIndices) -> tuple[int, ...]:
        return (len(group),)
