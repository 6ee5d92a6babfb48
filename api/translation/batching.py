"""Sentences of many requests in one batch, and fair turns: first among keys, and then among a key's requests."""

import threading
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Self

from starlette.requests import ClientDisconnect

from tolmach.api.concurrency.fairness import working_for
from tolmach.api.monitoring import prometheus
from tolmach.ml.inference.options import SearchOptions, TokenHypothesis
from tolmach.ml.inference.translator import Engine

# Source tokens times hypotheses, and also the most that a new request waits for. It is below the limit of an engine,
# which counts padding too, and would otherwise search the last few sentences of each batch apart.
BATCH_TOKENS = 2000


@dataclass
class Caller:
    """Whoever waits for some work."""

    key_id: str = ""
    gone: bool = False
    has_begun: bool = False
    share_done: float = 0.0  # of the work, from 0 to 1
    _part: tuple[float, float] = (0.0, 1.0)  # the shares between which the present searches lie

    def begin(self) -> None:
        """Note that this thread takes up the work, unless the caller has gone."""
        self.heartbeat()
        self.has_begun = True
        working_for.set(self.key_id)

    def begin_part(self, done: int, size: int, total: int) -> None:
        """Note that so many of the work's characters are done, and that the next searches are for `size` more."""
        self._part = done / (total or 1), (done + size) / (total or 1)
        self.note_progress(0)

    def note_progress(self, share_of_part: float) -> None:
        """Note how far a search has come. A later one repeats only a few sentences, and undoes no progress."""
        start, end = self._part
        self.share_done = max(self.share_done, min(start + (end - start) * share_of_part, 1))

    def pulse_in_steps(self, num_steps: int) -> Callable[[], None]:
        """Return a pulse for work that calls it once after each of its steps, so that it can note the progress."""
        steps = count(1)

        def heartbeat() -> None:
            self.note_progress(next(steps) / num_steps)
            self.heartbeat()

        return heartbeat

    def heartbeat(self) -> None:
        if self.gone:
            raise ClientDisconnect


@dataclass
class CoalescedCaller(Caller):
    """Several who wait for the same work. It goes on while any of them is there."""

    members: Sequence[Caller] = ()

    def begin(self) -> None:
        """Take up the work for those who are still there. It is no more than a batch, so it counts as done."""
        super().begin()
        for member in self.members:
            if not member.gone:
                member.has_begun, member.share_done = True, 1

    def heartbeat(self) -> None:
        self.gone |= all(member.gone for member in self.members)
        super().heartbeat()


@dataclass(eq=False)
class _Order:
    engine: Engine
    sources: list[list[int]]
    bounds: list[int]
    options: SearchOptions
    caller: Caller
    waiting: deque[int]  # positions, the shortest source first
    num_tokens: int
    taken_tokens: int = 0
    found: dict[int, list[TokenHypothesis]] = field(default_factory=dict)
    error: Exception | None = None
    done: threading.Event = field(default_factory=threading.Event)


class Batcher:
    """It never waits for company: a batch is whatever has come while the threads were busy.

    The next batch is for the key that has the fewest under way, and among equals for the one that has waited longest.
    """

    def __init__(self, threads: int) -> None:
        self._orders: list[_Order] = []  # in turn
        self._running = Counter[str]()  # batches, by the key whose turn each is
        self._last_turns: dict[str, int] = {}  # by key
        self._turns = count(1)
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
    ) -> list[list[TokenHypothesis]]:
        if not sources:
            return []
        by_length = deque(sorted(range(len(sources)), key=lambda n: len(sources[n])))
        order = _Order(engine, sources, bounds, options, caller, by_length, sum(map(len, sources)))
        with self._changed:
            self._orders.append(order)
            self._changed.notify_all()
        while not order.done.wait(0.1):
            caller.gone |= self._stopped
            caller.heartbeat()
        if order.error:
            raise order.error
        return [order.found[n] for n in range(len(sources))]

    def _work(self) -> None:
        while batch := self._next_batch():
            self._run(batch)
            with self._changed:
                self._running[batch[0][0].caller.key_id] -= 1
            del batch  # or an idle thread would keep a model alive that the cache has let go

    def _run(self, batch: list[tuple[_Order, int]]) -> None:
        first = batch[0][0]
        prometheus.BATCH_SENTENCES.observe(len(batch))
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
        """Fill a batch for the key whose turn it is.

        Its first order gets half, and its shortest orders the rest. Other keys' orders get the room that is left.
        """
        key_id = self._start_turn()
        first = next(order for order in self._orders if order.caller.key_id == key_id)
        self._orders.remove(first)
        alike = [order for order in self._orders if order.engine is first.engine and order.options == first.options]
        batch: list[tuple[_Order, int]] = []
        room = BATCH_TOKENS // first.options.passes

        def fill(order: _Order, leaving: int) -> None:
            nonlocal room
            room_before = room
            while order.waiting and (not batch or len(order.sources[order.waiting[0]]) <= room - leaving):
                batch.append((order, n := order.waiting.popleft()))
                room -= len(order.sources[n])
            if room < room_before:
                order.taken_tokens += room_before - room
                order.caller.note_progress(order.taken_tokens / order.num_tokens)

        fill(first, room // 2)
        for order in sorted([*alike, first], key=lambda order: (order.caller.key_id != key_id, len(order.waiting))):
            fill(order, 0)
        self._orders.append(first)
        return batch

    def _start_turn(self) -> str:
        """Return the id of the key that gets the next batch."""
        key_ids = dict.fromkeys(order.caller.key_id for order in self._orders)
        key_id = min(key_ids, key=lambda key_id: (self._running[key_id], self._last_turns.get(key_id, 0)))
        self._running[key_id] += 1
        self._last_turns[key_id] = next(self._turns)
        return key_id


@dataclass
class QueuedEngine:
    """An `Engine` whose searches go through the batcher."""

    batcher: Batcher
    engine: Engine
    caller: Caller
    name: str

    def search(
        self, sources: list[list[int]], bounds: list[int], options: SearchOptions
    ) -> list[list[TokenHypothesis]]:
        return self.batcher.search(self.engine, sources, bounds, options, self.caller)
