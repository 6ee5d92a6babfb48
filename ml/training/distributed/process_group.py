"""The processes of a job, and the small messages by which they stay in step.

Every process must make the same calls in the same order. A group of one sends nothing.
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

# The others wait while the main process prepares a corpus, which can take hours. One that dies is noticed at once.
_TIMEOUT = timedelta(days=1)


@dataclass(frozen=True)
class ProcessGroup:
    """The processes of one job, as one of them sees them. The default is a job with a single process."""

    rank: int = 0
    size: int = 1
    local_rank: int = 0  # among those on this machine
    local_size: int = 1

    @classmethod
    def join(cls) -> Self:
        """Connect to the processes that torchrun has started with this one, if there are any."""
        if int(os.environ.get("WORLD_SIZE", 1)) == 1:
            return cls()
        # These messages are the host's business, so they go by gloo and never make it wait for a GPU.
        dist.init_process_group("gloo", timeout=_TIMEOUT)
        return cls(
            rank=dist.get_rank(),
            size=dist.get_world_size(),
            local_rank=int(os.environ.get("LOCAL_RANK", 0)),
            local_size=int(os.environ.get("LOCAL_WORLD_SIZE", 1)),
        )

    @property
    def is_main(self) -> bool:
        """Whether this is the main process, which alone reports events and writes files."""
        return self.rank == 0

    def maximum(self, *values: float) -> list[float]:
        """Return, for each of the values, the largest that any process has passed in its place."""
        if self.size == 1:
            return list(values)
        tensor = torch.tensor(values, dtype=torch.float64)
        dist.all_reduce(tensor, dist.ReduceOp.MAX)
        return tensor.tolist()

    def gather(self, value: T) -> list[T]:
        """Return the value of every process, in the order of their ranks."""
        if self.size == 1:
            return [value]
        values: list[Any] = [None] * self.size
        dist.all_gather_object(values, value)
        return values

    def run_on_main(self, work: Callable[[], T]) -> T:
        """Call `work` in the main process alone. Return its result, or raise its `InputError`, in every process."""
        if self.size == 1:
            return work()
        message: list[Any] = [None]
        if self.is_main:
            try:
                message = [work()]
            except InputError as error:
                message = [InputError(str(error))]
        dist.broadcast_object_list(message)
        if isinstance(message[0], InputError):
            raise message[0]
        result: T = message[0]
        return result

    def leave(self) -> None:
        """Disconnect together, because a node that ends before the main process has reported counts as lost."""
        if self.size > 1:
            with suppress(RuntimeError):  # the work is done, so a worker may have ended the others already
                dist.barrier()
            dist.destroy_process_group()


def is_peer_failure(error: BaseException) -> bool:
    """Return whether the error only shows that another process has gone. Gloo has no class for that."""
    return isinstance(error, dist.DistError) or (isinstance(error, RuntimeError) and "/gloo/" in str(error))


class Clock:
    """A run's time, and whether it has been asked to stop, as all its processes agree on them.

    Processes that each went by their own clock and signals would take different branches of the loop, and then wait
    for each other forever. Every process must therefore call `tick` and `must_stop` at the same points.
    """

    def __init__(self, process_group: ProcessGroup, local_stop: threading.Event, earlier_seconds: float) -> None:
        self._process_group = process_group
        self._origin = time.monotonic() - earlier_seconds
        self._is_stopping = False
        self.local_stop = local_stop  # of this process alone, for work that it does without the others
        self.seconds = earlier_seconds  # as of the last tick, with those of earlier attempts

    def tick(self) -> float:
        """Agree with the other processes on the time, and return the seconds that the run has taken so far."""
        local_seconds = time.monotonic() - self._origin
        self.seconds, is_stopping = self._process_group.maximum(local_seconds, float(self.local_stop.is_set()))
        self._is_stopping = bool(is_stopping)
        return self.seconds

    def must_stop(self) -> bool:
        """Return whether any process has been asked to stop."""
        self.tick()
        return self._is_stopping
