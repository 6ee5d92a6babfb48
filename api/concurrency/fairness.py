"""Fair shares among API keys: of room in a queue, of threads, and of a model that does one thing at a time.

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

MAX_OVERDRAFT = 2  # all keys together may hold this many times a limit

current_key_id: ContextVar[str] = ContextVar("current_key_id", default="")  # of the key whose work this thread does


def has_room(held_by_key: Mapping[str, int], key_id: str, amount: int, limit: int) -> bool:
    """Return whether a key may take this amount more of a shared limit, given what each key already holds.

    Where the amount does not fit, a key still gets its first, and more up to an even share of the limit. Keys that
    hold nothing must be absent from `held_by_key`.
    """
    if sum(held_by_key.values()) + amount <= limit:
        return True
    if key_id in held_by_key and held_by_key[key_id] + amount > limit / len(held_by_key):
        return False
    return sum(min(held, limit) for held in held_by_key.values()) < MAX_OVERDRAFT * limit


class SharedLimit:
    """A limit, and how much of it each key holds. Only the event loop may use it."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._held_by_key: dict[str, int] = {}

    def has_room(self, key_id: str, amount: int) -> bool:
        """Return whether the key may acquire this amount."""
        return has_room(self._held_by_key, key_id, amount, self._limit)

    def acquire(self, key_id: str, amount: int) -> None:
        """Add the amount to what the key holds, whether or not there is room."""
        if held := self._held_by_key.pop(key_id, 0) + amount:
            self._held_by_key[key_id] = held

    def release(self, key_id: str, amount: int) -> None:
        """Give back an amount that the key has acquired."""
        self.acquire(key_id, -amount)


class FairLimiter:
    """Lets a limited number of tasks run at once, each in a slot. Only the event loop may use it.

    A free slot goes to the key that has the fewest. A key that has none does not wait for one to become free.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._running = Counter[str]()  # by key
        self._waiting: dict[str, deque[asyncio.Future[None]]] = {}  # by key

    @asynccontextmanager
    async def slot(self, key_id: str) -> AsyncIterator[None]:
        """Wait until the key gets a slot, and hold that during the block."""
        granted = asyncio.Future[None]()
        self._waiting.setdefault(key_id, deque()).append(granted)
        self._grant_slots()
        try:
            await granted
            yield
        finally:
            if not granted.cancelled():
                self._running -= Counter([key_id])
                self._grant_slots()

    def _grant_slots(self) -> None:
        """Give slots to waiting tasks until none is left to give."""
        while self._waiting:
            key_id = min(self._waiting, key=self._running.__getitem__)
            limit = self._limit if key_id in self._running else MAX_OVERDRAFT * self._limit
            if self._running.total() >= limit:
                return
            granted = _pop_and_rotate(self._waiting, key_id)
            if not granted.cancelled():
                self._running[key_id] += 1
                granted.set_result(None)


class FairLock:
    """A lock that goes round the keys which wait for it, however many threads each has.

    A thread waits in the name of `current_key_id`.
    """

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._queues: dict[str, deque[threading.Event]] = {}  # the first thread of the first key holds the lock

    def __enter__(self) -> None:
        granted = threading.Event()
        with self._guard:
            if not self._queues:
                granted.set()
            self._queues.setdefault(current_key_id.get(), deque()).append(granted)
        granted.wait()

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
