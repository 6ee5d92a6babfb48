"""Images in batches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tolmach.ml.data.batches.pairs import Group
from tolmach.ml.data.corpora.corpus import Corpus
from tolmach.ml.data.images.corpus import stored_pixels
from tolmach.ml.data.images.pictures import Pixels
from tolmach.ml.families.images.model import Images


@dataclass(frozen=True)
class ImageBatches:
    pixels: Pixels  # of the whole corpus
    labels: list[int]  # likewise
    members: Group  # those that are used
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

    def groups(self, epoch: int) -> list[Group]:
        """Equal shares, so that no small last batch makes a noisy update."""
        order = (
            self.members if self.seed is None else np.random.default_rng([self.seed, epoch]).permutation(self.members)
        )
        return np.array_split(order, -(-len(order) // self.size))

    def batch(self, group: Group, epoch: int = 0) -> Images:
        pixels = np.array(self.pixels[group])
        if self.flip:
            mirrored = np.random.default_rng([self.seed or 0, epoch, int(group[0])]).random(len(group)) < 0.5
            pixels[mirrored] = pixels[mirrored, :, ::-1]
        return Images.of(pixels, [self.labels[n] for n in group])

    def demands(self, group: Group) -> tuple[int, ...]:
        return (len(group),)
