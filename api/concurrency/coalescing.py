"""Merge small concurrent requests into one call to the thread pool.

A trip to a thread and back costs about as much as the work of a short request itself.
"""

import asyncio
import math
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from anyio import CapacityLimiter, to_thread

from tolmach.ml.core.errors import InputError
from tolmach.ml.serving.served_checkpoint import UnloadableCheckpoint

Item = TypeVar("Item")
Result = TypeVar("Result")

_DEFAULT_NUM_THREADS = 40


@dataclass(frozen=True)
class _Request(Generic[Item, Result]):
    item: Item
    size: int
    result: asyncio.Future[Result]  # done early if the request has been cancelled


@dataclass
class _Group(Generic[Item, Result]):
    """The waiting requests that may share a call, and the tasks that make those calls."""

    work: Callable[[list[Item]], list[Result]]
    waiting: deque[_Request[Item, Result]] = field(default_factory=deque)
    tasks: set[asyncio.Task[None]] = field(default_factory=set)

    def take(self, max_size: float) -> list[_Request[Item, Result]]:
        """Remove and return the oldest request, and as many of the next as fit into `max_size` with it."""
        requests = [self.waiting.popleft()]
        size = requests[0].size
        while self.waiting and size + self.waiting[0].size <= max_size:
            requests.append(self.waiting.popleft())
            size += requests[-1].size
        return requests


class RequestCoalescer(Generic[Item, Result]):
    """Runs the work of concurrent requests in threads, with one call for all that came during the previous calls.

    No request waits for others to come, and none gets the result of a call that began before it came. Only the event
    loop may use this.
    """

    def __init__(
        self, max_concurrent_calls: int, max_size: float = math.inf, threads: CapacityLimiter | None = None
    ) -> None:
        """Allow each group so many calls at once, and each call items whose sizes add up to at most `max_size`."""
        self._max_concurrent_calls = max_concurrent_calls
        self._max_size = max_size
        # These are apart from the threads of the routes, all of which one key may fill.
        self._threads = threads or CapacityLimiter(_DEFAULT_NUM_THREADS)
        self._groups: dict[Hashable, _Group[Item, Result]] = {}

    async def submit(
        self, group_key: Hashable, item: Item, work: Callable[[list[Item]], list[Result]], size: int = 1
    ) -> Result:
        """Return the item's result, from a call of `work` that it may share with other items of the same group.

        `work` returns one result for each item. The whole group uses the `work` of its first request, so the group's
        key must hold everything that `work` depends on.
        """
        group = self._groups.setdefault(group_key, _Group(work))
        request = _Request(item, size, asyncio.Future[Result]())
        group.waiting.append(request)
        if len(group.tasks) < self._max_concurrent_calls:
            group.tasks.add(asyncio.create_task(self._drain(group_key, group)))
        return await request.result

    async def _drain(self, group_key: Hashable, group: _Group[Item, Result]) -> None:
        """Make calls until none of the group's requests waits. The last task to finish forgets the group."""
        while group.waiting:
            await self._call(group, group.take(self._max_size))
        group.tasks.discard(asyncio.current_task())
        if not group.tasks:
            del self._groups[group_key]

    async def _call(self, group: _Group[Item, Result], requests: list[_Request[Item, Result]]) -> None:
        """Run the group's work once for these requests, and give each its result or the error."""
        try:
            items = [request.item for request in requests]
            results = await to_thread.run_sync(group.work, items, limiter=self._threads)
            for request, result in zip(requests, results, strict=True):
                if not request.result.done():
                    request.result.set_result(result)
        except asyncio.CancelledError:  # the event loop is ending, and with it the requests
            raise
        except BaseException as error:  # a panic in a Rust library is no Exception
            is_bad_input = isinstance(error, InputError) and not isinstance(error, UnloadableCheckpoint)
            if is_bad_input and len(requests) > 1:  # try each alone, so that only the one at fault fails
                await asyncio.gather(*(self._call(group, [request]) for request in requests))
            for request in requests:
                if not request.result.done():
                    request.result.set_exception(error if isinstance(error, Exception) else RuntimeError(repr(error)))
