"""Like work of many requests in one trip to a thread. A trip costs about as much as a short request's own work."""

import asyncio
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from anyio import CapacityLimiter, to_thread

from tolmach.ml.errors import InputError

Item = TypeVar("Item")
Answer = TypeVar("Answer")

MAX_ITEMS = 32  # in a round, all of which wait for its end


@dataclass
class _Line(Generic[Item, Answer]):
    work: Callable[[list[Item]], list[Answer]]
    waiting: list[tuple[Item, asyncio.Future[Answer]]] = field(default_factory=list)
    servers: set[asyncio.Task[None]] = field(default_factory=set)


class Rounds(Generic[Item, Answer]):
    """A round is whatever has come while the last ones were under way. Nobody waits for company, and nobody gets
    the answer of work that began before they came. Only the event loop may call this.
    """

    def __init__(self, at_once: int, threads: CapacityLimiter | None = None) -> None:
        """`at_once` is the number of rounds for each topic."""
        self._at_once, self._threads = at_once, threads
        self._lines: dict[Hashable, _Line[Item, Answer]] = {}

    async def join(self, topic: Hashable, item: Item, work: Callable[[list[Item]], list[Answer]]) -> Answer:
        """`work` gives an answer for each item. All who join under one topic must bring the same work."""
        line = self._lines.setdefault(topic, _Line(work))
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        line.waiting.append((item, answer))
        if len(line.servers) < self._at_once:
            line.servers.add(asyncio.create_task(self._serve(topic, line)))
        return await answer

    async def _serve(self, topic: Hashable, line: _Line[Item, Answer]) -> None:
        while members := line.waiting[:MAX_ITEMS]:
            del line.waiting[:MAX_ITEMS]
            await self._round(line, members)
        line.servers.discard(asyncio.current_task())
        if not line.servers:
            del self._lines[topic]

    async def _round(self, line: _Line[Item, Answer], members: list[tuple[Item, asyncio.Future[Answer]]]) -> None:
        try:
            found = await to_thread.run_sync(line.work, [item for item, _ in members], limiter=self._threads)
            for (_, answer), own in zip(members, found, strict=True):
                if not answer.done():  # or its request has been cancelled
                    answer.set_result(own)
        except Exception as error:
            if isinstance(error, InputError) and len(members) > 1:  # which must fail only the one that it is about
                await asyncio.gather(*(self._round(line, [member]) for member in members))
            for _, answer in members:
                if not answer.done():
                    answer.set_exception(error)
