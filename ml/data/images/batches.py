"""Cutting a corpus of images into batches of tensors."""

import math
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
    """The tensors of some images and their labels."""

    values: Tensor  # [batch, channels, height, width], bytes
    labels: Tensor  # [batch], the index of each label, which only a model of labels reads

    @classmethod
    def of(cls, pixels: Pixels | list[Pixels], labels: list[int] | None = None) -> Self:
        """Return the batch of these images, each of which is [height, width, channels]."""
        values = torch.from_numpy(np.array(pixels)).permute(0, 3, 1, 2)
        return cls(values, torch.tensor(labels or [0] * len(pixels)))

    def __len__(self) -> int:
        return len(self.values)

    def moved(self, move: Callable[[Tensor], Tensor]) -> Self:
        """Return the batch with `move` applied to each of its tensors, as to put them on a device."""
        return type(self)(move(self.values), move(self.labels))


@dataclass(frozen=True)
class ImageBatches:
    """Cuts some or all of a corpus's images into batches."""

    pixels: Pixels  # of the whole corpus, [images, height, width, channels]
    labels: list[int]  # of the whole corpus
    members: BatchIndices  # the images that are used
    size: int  # the most images in a batch
    seed: int | None = None  # without it, they stay in order
    flip: bool = False  # whether half of them are mirrored at random

    @classmethod
    def of(cls, corpus: Corpus, name: str, labels: Sequence[str], size: int) -> Self:
        """Return the batches of the whole corpus `name`, in order. `labels` are those that the model knows."""
        label_indices = {label: index for index, label in enumerate(labels)}
        image_labels = [label_indices.get(example.target, 0) for example in corpus]
        return cls(stored_pixels(corpus, name), image_labels, np.arange(len(corpus)), size)

    def split(self, count: int, seed: int) -> tuple[Self, Self]:
        """Hold out `count` images at random. Return the batches of the rest, and those of the held-out ones."""
        held_out, rest = np.split(np.random.default_rng(seed).permutation(self.members), [count])
        return replace(self, members=np.sort(rest)), replace(self, members=held_out)

    def groups(self, epoch: int) -> list[BatchIndices]:
        """Return the indices of each batch of an epoch. All are about as large, so the last makes no noisy update."""
        order = self.members
        if self.seed is not None:
            order = np.random.default_rng([self.seed, epoch]).permutation(order)
        return np.array_split(order, math.ceil(len(order) / self.size))

    def batch(self, group: BatchIndices, epoch: int = 0) -> ImageBatch:
        """Return the batch of the images at these indices, mirrored as they are in this epoch."""
        pixels = np.array(self.pixels[group])
        if self.flip:
            random = np.random.default_rng([self.seed or 0, epoch, int(group[0])])
            is_mirrored = random.random(len(group)) < 0.5
            pixels[is_mirrored] = pixels[is_mirrored, :, ::-1]
        return ImageBatch.of(pixels, [self.labels[index] for index in group])

    def demands(self, group: BatchIndices) -> tuple[int, ...]:
        """Return the one size that a batch's memory grows with: the number of its images."""
        return (len(group),)
