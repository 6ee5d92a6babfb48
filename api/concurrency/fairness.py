"""Sharing what is scarce among API keys: room to wait, threads, and a model that does one thing at a time.

A key that is alone may use all of a limit. Work that has begun is never taken away, so another key can get its share
only by passing that limit for a while. All keys together pass it by at most as much again.
"""

import asyncio
import threading
from collections import Counter, deque
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

MAX_OVERDRAFT = 2  # times a limit

working_for: ContextVar[str] = ContextVar("working_for", default="")  # the id of the key whose work a thread does


def has_room(held: Mapping[str, int], key_id: str, amount: int, limit: int) -> bool:
    """Return whether a key may add an amount to what the keys hold. `held` leaves out those that hold nothing.

    Where it does not fit, a key still gets its first amount, and more up to an even share of the limit.
    """
    if sum(held.values()) + amount <= limit:
        return True
    if key_id in held and held[key_id] + amount > limit / len(held):
        return False
    return sum(min(holding, limit) for holding in held.values()) < MAX_OVERDRAFT * limit


class Shares:
    """How much of one limit each key holds. Only the event loop may use it."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._held: dict[str, int] = {}

    def has_room(self, key_id: str, amount: int) -> bool:
        return has_room(self._held, key_id, amount, self._limit)

    def add(self, key_id: str, amount: int) -> None:
        """A negative amount gives room back."""
        if holding := self._held.pop(key_id, 0) + amount:
            self._held[key_id] = holding


class FairLimiter:
    """Lets a limited number of tasks run at once. Only the event loop may use it.

    A free place goes to the key that has the fewest. A key that has none does not wait for one to become free.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._running = Counter[str]()
        self._waiting: dict[str, deque[asyncio.Future[None]]] = {}

    @asynccontextmanager
    async def place(self, key_id: str) -> AsyncIterator[None]:
        start = asyncio.Future[None]()
        self._waiting.setdefault(key_id, deque()).append(start)
        self._start_more()
        try:
            await start
            yield
        finally:
            if not start.cancelled():
                self._running -= Counter([key_id])
                self._start_more()

    def _start_more(self) -> None:
        while self._waiting:
            key_id = min(self._waiting, key=self._running.__getitem__)
            limit = self._limit if key_id in self._running else MAX_OVERDRAFT * self._limit
            if self._running.total() >= limit:
                return
            start = _pop_and_rotate(self._waiting, key_id)
            if not start.cancelled():
                self._running[key_id] += 1
                start.set_result(None)


class FairLock:
    """A lock that goes round the keys which wait for it, however many threads each has. See `working_for`."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._queues: dict[str, deque[threading.Event]] = {}  # the first thread of the first key holds the lock

    def __enter__(self) -> None:
        turn = threading.Event()
        with self._guard:
            if not self._queues:
                turn.set()
            self._queues.setdefault(working_for.get(), deque()).append(turn)
        turn.wait()

    def __exit__(self, *_: object) -> None:
        with self._guard:
            _pop_and_rotate(self._queues, next(iter(self._queues)))
            if self._queues:
                next_queue = next(iter(self._queues.values()))
                next_queue[0].set()


def _pop_and_rotate(queues: dict[str, deque[T]], key_id: str) -> T:
    """Take the head of a key's queue, and put the rest of that behind the other keys' queues."""
    queue = queues.pop(key_id)
    head = queue.popleft()
    if queue:
        queues[key_id] = queue
    return head
