"""Sentences of many requests in one batch, and fair turns between long requests and short ones."""

import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from starlette.requests import ClientDisconnect

from tolmach.api import instruments
from tolmach.ml.search.options import Candidate, SearchOptions
from tolmach.ml.serving.translator import Engine

# Source tokens times hypotheses, and also the most that a new request waits for. It is below the limit of an engine,
# which counts padding too, and would otherwise search the last few sentences of each batch apart.
BATCH_TOKENS = 2000


@dataclass
class Caller:
    """Whoever waits for some work."""

    gone: bool = False
    share_done: float = 0.0  # of its latest search

    def pulse(self) -> None:
        if self.gone:
            raise ClientDisconnect


@dataclass
class Party(Caller):
    """Several who wait for the same work. It goes on while any of them is there."""

    members: Sequence[Caller] = ()

    def pulse(self) -> None:
        self.gone |= all(member.gone for member in self.members)
        super().pulse()


@dataclass(eq=False)
class _Order:
    engine: Engine
    sources: list[list[int]]
    bounds: list[int]
    options: SearchOptions
    caller: Caller
    waiting: deque[int]  # positions, the shortest source first
    found: dict[int, list[Candidate]] = field(default_factory=dict)
    error: Exception | None = None
    done: threading.Event = field(default_factory=threading.Event)


class Batcher:
    """It never waits for company: a batch is whatever has come while the threads were busy."""

    def __init__(self, threads: int) -> None:
        self._orders: list[_Order] = []  # in turn
        self._changed = threading.Condition()
        self._stopped = False
        self._threads = [threading.Thread(target=self._work, name="batcher") for _ in range(threads)]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def search(
        self, engine: Engine, sources: list[list[int]], bounds: list[int], options: SearchOptions, caller: Caller
    ) -> list[list[Candidate]]:
        if not sources:
            return []
        by_length = deque(sorted(range(len(sources)), key=lambda n: len(sources[n])))
        order = _Order(engine, sources, bounds, options, caller, by_length)
        with self._changed:
            self._orders.append(order)
            self._changed.notify_all()
        while not order.done.wait(0.1):
            caller.gone |= self._stopped
            caller.pulse()
        if order.error:
            raise order.error
        return [order.found[n] for n in range(len(sources))]

    def _work(self) -> None:
        while batch := self._next_batch():
            self._run(batch)
            del batch  # or an idle thread would keep a model alive that the cache has let go

    def _run(self, batch: list[tuple[_Order, int]]) -> None:
        first = batch[0][0]
        instruments.BATCH_SENTENCES.observe(len(batch))
        try:
            sources, bounds = [order.sources[n] for order, n in batch], [order.bounds[n] for order, n in batch]
            found = first.engine.search(sources, bounds, first.options)
        except Exception as error:
            for order, _ in batch:
                order.error = error
                order.done.set()
            return
        for (order, n), candidates in zip(batch, found, strict=True):
            order.found[n] = candidates
            order.caller.share_done = len(order.found) / len(order.sources)
            if len(order.found) == len(order.sources):
                order.done.set()

    def _next_batch(self) -> list[tuple[_Order, int]]:
        """Empty once it is to stop."""
        with self._changed:
            while not self._stopped:
                self._orders = [own for own in self._orders if own.waiting and not (own.caller.gone or own.error)]
                if self._orders:
                    return self._take()
                self._changed.wait()
        return []

    def _take(self) -> list[tuple[_Order, int]]:
        """The first order's turn. Others that can share its batch get up to half of it, or all that it leaves."""
        first, *others = self._orders
        alike = [own for own in others if own.engine is first.engine and own.options == first.options]
        batch: list[tuple[_Order, int]] = []
        room = BATCH_TOKENS // first.options.passes

        def fill(order: _Order, leaving: int) -> None:
            nonlocal room
            while order.waiting and (not batch or len(order.sources[order.waiting[0]]) <= room - leaving):
                batch.append((order, n := order.waiting.popleft()))
                room -= len(order.sources[n])

        fill(first, room // 2)
        for order in sorted([*alike, first], key=lambda own: len(own.waiting)):
            fill(order, 0)
        self._orders = [*others, first]
        return batch


@dataclass
class QueuedEngine:
    """An `Engine` whose searches go through the batcher."""

    batcher: Batcher
    engine: Engine
    caller: Caller
    name: str

    def search(self, sources: list[list[int]], bounds: list[int], options: SearchOptions) -> list[list[Candidate]]:
        return self.batcher.search(self.engine, sources, bounds, options, self.caller)
