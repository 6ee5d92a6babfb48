"""Which batches make up each update, which process takes them, and how they reach its device."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Generic, Protocol, Self, TypeVar

import numpy as np
import torch
from torch import Tensor

from tolmach.ml.data.batches.pairs import BatchIndices
from tolmach.ml.training.distributed.process_group import ProcessGroup


class Movable(Protocol):
    def moved(self, move: Callable[[Tensor], Tensor]) -> Self:
        """A copy with each tensor passed through `move`."""


B = TypeVar("B", bound=Movable)
B_co = TypeVar("B_co", bound=Movable, covariant=True)


class Batches(Protocol[B_co]):
    def groups(self, epoch: int) -> list[BatchIndices]: ...

    def batch(self, group: BatchIndices, epoch: int = 0) -> B_co: ...

    def demands(self, group: BatchIndices) -> tuple[int, ...]: ...


@dataclass(frozen=True)
class DataPosition:
    """The place of the next batch."""

    epoch: int = 0
    batch: int = 0
    epochs_done: float = 0.0


@dataclass(frozen=True)
class MicroBatches(Generic[B]):
    """This process's share of one update. At the end of an epoch it may be short, or empty."""

    batches: Sequence[B]
    seeds: Sequence[int]  # for each batch's dropout
    end: DataPosition


@dataclass(frozen=True)
class MicroBatchLoader(Generic[B]):
    batches: Batches[B]
    accumulation: int
    seed: int
    process_group: ProcessGroup
    device: torch.device

    def from_position(self, start: DataPosition) -> Generator[MicroBatches[B]]:
        """Windows without end. A thread builds the next while the caller works on this one."""
        windows = self._on_host(start)
        with ThreadPoolExecutor(1, "prefetch", initializer=self._select_device) as pool:
            ahead = pool.submit(next, windows)
            while True:
                window, ahead = ahead.result(), pool.submit(next, windows)
                yield MicroBatches(
                    [to_device(batch, self.device) for batch in window.batches], window.seeds, window.end
                )

    def largest(self) -> list[B]:
        """The batches of the first epoch that are likely to need the most memory."""
        groups = self.batches.groups(0)
        worst = np.argmax([self.batches.demands(group) for group in groups], axis=0)
        return [to_device(self.batches.batch(groups[n]), self.device) for n in set(worst)]

    def _on_host(self, start: DataPosition) -> Iterator[MicroBatches[B]]:
        epoch, first, width = start.epoch, start.batch, self.accumulation * self.process_group.size
        while True:
            groups = self.batches.groups(epoch)
            for begin in range(first, len(groups), width):
                end = min(begin + width, len(groups))
                mine = range(begin + self.process_group.rank, end, self.process_group.size)
                yield MicroBatches(
                    [self._pinned(self.batches.batch(groups[n], epoch)) for n in mine],
                    # Tied to the batch, so neither a resume nor the number of processes changes its dropout.
                    [hash((self.seed, epoch, n)) for n in mine],
                    DataPosition(epoch, end, epoch + end / len(groups)),
                )
            epoch, first = epoch + 1, 0
            del groups  # or two epochs' orders would be in memory at once

    def _pinned(self, batch: B) -> B:
        return batch.moved(Tensor.pin_memory) if self.device.type == "cuda" else batch

    def _select_device(self) -> None:
        if self.device.type == "cuda":  # each thread starts on the first GPU, which may be another process's
            torch.cuda.set_device(self.device)


def to_device(batch: B, device: torch.device) -> B:
    return batch.moved(lambda tensor: tensor.to(device, non_blocking=True))
