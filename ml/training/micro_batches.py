"""Which micro-batches make up each update, which process takes each, and how they reach its device."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Generic, Protocol, Self, TypeVar

import numpy as np
import torch
from torch import Tensor

from tolmach.ml.data.batches.pairs import BatchIndices
from tolmach.ml.training.distributed.process_group import ProcessGroup


class Movable(Protocol):
    """A batch of tensors that can go to another device."""

    def moved(self, move: Callable[[Tensor], Tensor]) -> Self:
        """Return a copy with each tensor passed through `move`."""


BatchT = TypeVar("BatchT", bound=Movable)
BatchT_co = TypeVar("BatchT_co", bound=Movable, covariant=True)


class Batches(Protocol[BatchT_co]):
    """Training data, cut into batches anew for each epoch."""

    def groups(self, epoch: int) -> list[BatchIndices]:
        """Return the indices of the examples in each batch of an epoch. Every process gets the same."""

    def batch(self, group: BatchIndices, epoch: int = 0) -> BatchT_co:
        """Build the batch of these examples, on the CPU."""

    def demands(self, group: BatchIndices) -> tuple[int, ...]:
        """Return the sizes with which the memory for a batch grows, such as its padded tokens."""


@dataclass(frozen=True)
class DataPosition:
    """The place of the next batch in the data. Checkpoints store it under these names."""

    epoch: int = 0
    batch: int = 0  # within that epoch
    epochs_done: float = 0.0


@dataclass(frozen=True)
class MicroBatches(Generic[BatchT]):
    """This process's share of one update. At the end of an epoch it may have fewer batches than usual, or none."""

    batches: Sequence[BatchT]
    seeds: Sequence[int]  # for each batch's dropout
    end: DataPosition  # after the whole update


@dataclass(frozen=True)
class MicroBatchLoader(Generic[BatchT]):
    """Deals the batches of each update out among the processes, `accumulation` to each."""

    batches: Batches[BatchT]
    accumulation: int
    seed: int
    process_group: ProcessGroup
    device: torch.device

    def from_position(self, start: DataPosition) -> Generator[MicroBatches[BatchT]]:
        """Yield each update's micro-batches on the device, without end. A thread builds the next ones meanwhile."""
        on_host = self._on_host(start)
        with ThreadPoolExecutor(1, "prefetch", initializer=self._select_device) as pool:
            prefetched = pool.submit(next, on_host)
            while True:
                current = prefetched.result()
                prefetched = pool.submit(next, on_host)
                yield replace(current, batches=[to_device(batch, self.device) for batch in current.batches])

    def largest(self) -> list[BatchT]:
        """Return the batches of the first epoch that are likely to need the most memory, on the device."""
        groups = self.batches.groups(0)
        demands = [self.batches.demands(group) for group in groups]  # [batches, measures]
        return [to_device(self.batches.batch(groups[n]), self.device) for n in set(np.argmax(demands, axis=0))]

    def _on_host(self, start: DataPosition) -> Iterator[MicroBatches[BatchT]]:
        """Yield each update's micro-batches on the CPU. No update spans two epochs."""
        rank, num_processes = self.process_group.rank, self.process_group.size
        batches_per_update = self.accumulation * num_processes
        epoch, first_batch = start.epoch, start.batch
        while True:
            groups = self.batches.groups(epoch)
            for begin in range(first_batch, len(groups), batches_per_update):
                end = min(begin + batches_per_update, len(groups))
                numbers = range(begin + rank, end, num_processes)
                yield MicroBatches(
                    batches=[self._pin(self.batches.batch(groups[n], epoch)) for n in numbers],
                    # Tied to the batch, so neither a resume nor the number of processes changes its dropout.
                    seeds=[hash((self.seed, epoch, n)) for n in numbers],
                    end=DataPosition(epoch, end, epoch + end / len(groups)),
                )
            epoch += 1
            first_batch = 0
            del groups  # or two epochs' orders would be in memory at once

    def _pin(self, batch: BatchT) -> BatchT:
        """Put a batch into page-locked memory, from which a GPU can copy it while the host goes on."""
        return batch.moved(Tensor.pin_memory) if self.device.type == "cuda" else batch

    def _select_device(self) -> None:
        if self.device.type == "cuda":  # each thread starts on the first GPU, which may be another process's
            torch.cuda.set_device(self.device)


def to_device(batch: BatchT, device: torch.device) -> BatchT:
    """Return the batch on a device, without waiting for the copy."""
    return batch.moved(lambda tensor: tensor.to(device, non_blocking=True))
