"""The processes of a job, and the small messages by which they stay in step.

Every member must make the same calls in the same order. A team of one sends nothing.
"""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self, TypeVar

import torch
import torch.distributed as dist

from tolmach.ml.core.errors import InputError

T = TypeVar("T")

# The others wait while the leader prepares a corpus, which can take hours. A member that dies is noticed at once.
_PATIENCE = timedelta(days=1)


@dataclass(frozen=True)
class ProcessGroup:
    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1

    @classmethod
    def join(cls) -> Self:
        """Meet the processes that torchrun has started with this one, if it has."""
        if int(os.environ.get("WORLD_SIZE", 1)) == 1:
            return cls()
        # These messages are the host's business, so they go by gloo and never make it wait for a GPU.
        dist.init_process_group("gloo", timeout=_PATIENCE)
        local_rank, local_size = int(os.environ.get("LOCAL_RANK", 0)), int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        return cls(dist.get_rank(), dist.get_world_size(), local_rank, local_size)

    @property
    def is_main(self) -> bool:
        """The leader alone reports and writes files."""
        return self.rank == 0

    def largest(self, *values: float) -> list[float]:
        """Of each value, the largest that any member has."""
        if self.size == 1:
            return list(values)
        shared = torch.tensor(values, dtype=torch.float64)
        dist.all_reduce(shared, dist.ReduceOp.MAX)
        return shared.tolist()

    def gather(self, mine: T) -> list[T]:
        """Every member's value, by rank."""
        if self.size == 1:
            return [mine]
        everyones: list[Any] = [None] * self.size
        dist.all_gather_object(everyones, mine)
        return everyones

    def run_on_main(self, work: Callable[[], T]) -> T:
        """The leader does the work. All members get its result, or its InputError."""
        if self.size == 1:
            return work()
        outcome: list[Any] = [None]
        if self.is_main:
            try:
                outcome = [work()]
            except InputError as error:
                outcome = [InputError(str(error))]
        dist.broadcast_object_list(outcome)
        if isinstance(outcome[0], InputError):
            raise outcome[0]
        result: T = outcome[0]
        return result

    def leave(self) -> None:
        """Together, because a node that ends before the leader has had its last word counts as lost."""
        if self.size > 1:
            with suppress(RuntimeError):  # the work is done, so a worker may have ended the others already
                dist.barrier()
            dist.destroy_process_group()


def is_peer_failure(error: BaseException) -> bool:
    """Whether the error only shows that another process has gone. Gloo has no class for that."""
    return isinstance(error, dist.DistError) or (isinstance(error, RuntimeError) and "/gloo/" in str(error))


class Clock:
    """Processes that each went by their own clock and signals would part ways, and wait for each other forever."""

    def __init__(self, process_group: ProcessGroup, stop: threading.Event, earlier_seconds: float) -> None:
        self._team = process_group
        self.local_stop = stop  # of this process alone
        self._origin = time.monotonic() - earlier_seconds
        self.seconds = earlier_seconds
        self.stopping = False

    def tick(self) -> float:
        self.seconds, stopping = self._team.largest(time.monotonic() - self._origin, self.local_stop.is_set())
        self.stopping = bool(stopping)
        return self.seconds

    def must_stop(self) -> bool:
        self.tick()
        return self.stopping
