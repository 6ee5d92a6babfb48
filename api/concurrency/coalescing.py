"""Like work of many requests in one trip to a thread. A trip costs about as much as a short request's own work."""

import asyncio
import math
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from anyio import CapacityLimiter, to_thread

from tolmach.ml.core.errors import InputError
from tolmach.ml.serving.served_model import Unloadable

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_THREADS = 40


@dataclass(frozen=True)
class _Member(Generic[Item, Answer]):
    item: Item
    size: int
    answer: asyncio.Future[Answer]  # done early if its request has been cancelled


@dataclass
class _Line(Generic[Item, Answer]):
    work: Callable[[list[Item]], list[Answer]]
    waiting: deque[_Member[Item, Answer]] = field(default_factory=deque)
    servers: set[asyncio.Task[None]] = field(default_factory=set)

    def take(self, room: float) -> list[_Member[Item, Answer]]:
        members = [self.waiting.popleft()]
        while self.waiting and (room := room - members[-1].size) >= self.waiting[0].size:
            members.append(self.waiting.popleft())
        return members


class RequestCoalescer(Generic[Item, Answer]):
    """A round is whatever has come while the last ones were under way. Nobody waits for company, and nobody gets
    the answer of work that began before they came. Only the event loop may call this.
    """

    def __init__(self, at_once: int, room: float = math.inf, threads: CapacityLimiter | None = None) -> None:
        """`at_once` is the number of rounds for each topic. `room` bounds the sizes in one, which all wait for."""
        self._at_once, self._room = at_once, room
        self._threads = threads or CapacityLimiter(_THREADS)  # apart from the routes', all of which one key may fill
        self._lines: dict[Hashable, _Line[Item, Answer]] = {}

    async def join(
        self, topic: Hashable, item: Item, work: Callable[[list[Item]], list[Answer]], size: int = 1
    ) -> Answer:
        """`work` gives an answer for each item. That of the first to come serves all, so the topic must decide it."""
        line = self._lines.setdefault(topic, _Line(work))
        line.waiting.append(member := _Member(item, size, asyncio.Future[Answer]()))
        if len(line.servers) < self._at_once:
            line.servers.add(asyncio.create_task(self._serve(topic, line)))
        return await member.answer

    async def _serve(self, topic: Hashable, line: _Line[Item, Answer]) -> None:
        while line.waiting:
            await self._round(line, line.take(self._room))
        line.servers.discard(asyncio.current_task())
        if not line.servers:
            del self._lines[topic]

    async def _round(self, line: _Line[Item, Answer], members: list[_Member[Item, Answer]]) -> None:
        try:
            found = await to_thread.run_sync(line.work, [own.item for own in members], limiter=self._threads)
            for member, answer in zip(members, found, strict=True):
                if not member.answer.done():
                    member.answer.set_result(answer)
        except asyncio.CancelledError:  # the event loop is ending, and with it the requests
            raise
        except BaseException as error:  # a panic in a Rust library is no Exception
            if len(members) > 1 and isinstance(error, InputError) and not isinstance(error, Unloadable):
                await asyncio.gather(*(self._round(line, [own]) for own in members))  # to fail only whose fault it is
            for member in members:
                if not member.answer.done():
                    member.answer.set_exception(error if isinstance(error, Exception) else RuntimeError(repr(error)))
