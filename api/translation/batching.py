"""Sentences of many requests in one batch, and fair turns: first among API keys, then among a key's requests."""

import threading
from collections import Counter, deque
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from itertools import count
from typing import Self

from tolmach.api.monitoring import prometheus
from tolmach.api.translation.caller import Caller
from tolmach.ml.inference.guides import Guide
from tolmach.ml.inference.options import SearchOptions, TokenHypothesis
from tolmach.ml.inference.translator import Engine

# Source tokens times hypotheses, and also the most that a new request waits for. It is below the limit of an engine,
# which counts padding too, and would otherwise search the last few sentences of each batch apart.
BATCH_TOKENS = 2000
_CANCELLATION_POLL_SECONDS = 0.1


@dataclass(eq=False)
class _Search:
    """One call of `Batcher.search`, whose sentences may be spread over many batches."""

    engine: Engine
    sources: list[list[int]]
    max_lengths: list[int]
    guides: Sequence[Guide]
    options: SearchOptions
    caller: Caller
    waiting: deque[int]  # the indices of the sources that are in no batch yet, the shortest first
    num_tokens: int
    num_batched_tokens: int = 0
    hypotheses: dict[int, list[TokenHypothesis]] = field(default_factory=dict)  # by the index of the source
    error: Exception | None = None
    done: threading.Event = field(default_factory=threading.Event)

    @property
    def needs_batch(self) -> bool:
        """Whether it has sentences left to search, whose results anyone still wants."""
        return bool(self.waiting) and not self.caller.is_cancelled and not self.error


_Batch = list[tuple[_Search, int]]  # each sentence as its search and its index there


class Batcher:
    """Searches the sentences of all requests in shared batches, on threads that run within a `with` block.

    It never waits for a batch to fill: a batch is whatever has come while the threads were busy. The next batch is for
    the key that has the fewest under way, and among equals for the one that has waited longest.
    """

    def __init__(self, num_threads: int) -> None:
        self._searches: list[_Search] = []  # in the order of their turns
        self._running_batches = Counter[str]()  # by the key whose turn each is
        self._last_turns: dict[str, int] = {}  # by key
        self._turn_numbers = count(1)
        self._changed = threading.Condition()
        self._is_stopped = False
        self._threads = [threading.Thread(target=self._run_batches, name="batcher") for _ in range(num_threads)]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._is_stopped = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def search(
        self,
        engine: Engine,
        sources: list[list[int]],
        max_lengths: list[int],
        options: SearchOptions,
        caller: Caller,
        guides: Sequence[Guide] = (),
    ) -> list[list[TokenHypothesis]]:
        """Queue the sources, wait until the engine has searched them all, and return the hypotheses of each.

        Raises `ClientDisconnect` soon after the caller is cancelled, and the remaining sources are then dropped.
        """
        if not sources:
            return []
        by_length = deque(sorted(range(len(sources)), key=lambda index: len(sources[index])))
        guides = guides or [Guide()] * len(sources)
        search = _Search(engine, sources, max_lengths, guides, options, caller, by_length, sum(map(len, sources)))
        with self._changed:
            self._searches.append(search)
            self._changed.notify_all()
        while not search.done.wait(_CANCELLATION_POLL_SECONDS):
            caller.is_cancelled |= self._is_stopped
            caller.check_cancelled()
        if search.error:
            raise search.error
        return [search.hypotheses[index] for index in range(len(sources))]

    def _run_batches(self) -> None:
        while batch := self._wait_for_batch():
            key_id = batch[0][0].caller.key_id
            _run_batch(batch)
            with self._changed:
                self._running_batches[key_id] -= 1
            del batch  # or an idle thread would keep a model alive that the cache has let go

    def _wait_for_batch(self) -> _Batch:
        """Return the next batch as soon as there is one, or an empty one when the batcher stops."""
        with self._changed:
            while not self._is_stopped:
                self._searches = [search for search in self._searches if search.needs_batch]
                if self._searches:
                    return self._fill_batch()
                self._changed.wait()
        return []

    def _fill_batch(self) -> _Batch:
        """Fill a batch for the key whose turn it is.

        The key's oldest search may fill half of the batch. Its searches with the fewest sentences left fill the rest,
        so that a short request does not wait behind a long one. Other keys' searches get any room that remains.
        """
        key_id = self._start_turn()
        first = next(search for search in self._searches if search.caller.key_id == key_id)
        self._searches.remove(first)
        compatible = [
            search for search in self._searches if search.engine is first.engine and search.options == first.options
        ]
        compatible.append(first)

        batch: _Batch = []
        room = BATCH_TOKENS // first.options.rows_per_sentence
        room -= _add_sentences(batch, first, room - room // 2)
        compatible.sort(key=lambda search: (search.caller.key_id != key_id, len(search.waiting)))
        for search in compatible:
            room -= _add_sentences(batch, search, room)
        self._searches.append(first)
        return batch

    def _start_turn(self) -> str:
        """Choose the key that gets the next batch, count that batch as running, and return the key's id."""
        key_ids = dict.fromkeys(search.caller.key_id for search in self._searches)
        key_id = min(key_ids, key=lambda key_id: (self._running_batches[key_id], self._last_turns.get(key_id, 0)))
        self._running_batches[key_id] += 1
        self._last_turns[key_id] = next(self._turn_numbers)
        return key_id


def _add_sentences(batch: _Batch, search: _Search, max_tokens: int) -> int:
    """Move a search's next sentences into the batch while they fit, and return the number of their tokens.

    An empty batch takes one sentence however long it is.
    """
    num_tokens = 0
    while search.waiting:
        length = len(search.sources[search.waiting[0]])
        if batch and num_tokens + length > max_tokens:
            break
        batch.append((search, search.waiting.popleft()))
        num_tokens += length
    if num_tokens:
        search.num_batched_tokens += num_tokens
        search.caller.note_progress(search.num_batched_tokens / search.num_tokens)
    return num_tokens


def _run_batch(batch: _Batch) -> None:
    """Have the engine search a batch, and hand each sentence's hypotheses, or the error, to its search."""
    first = batch[0][0]
    prometheus.BATCH_SENTENCES.observe(len(batch))
    try:
        sources = [search.sources[index] for search, index in batch]
        max_lengths = [search.max_lengths[index] for search, index in batch]
        guides = [search.guides[index] for search, index in batch]
        with _cores_for(guides):
            results = first.engine.search(sources, max_lengths, first.options, guides)
    except Exception as error:
        for search, _ in batch:
            search.error = error
            search.done.set()
        return
    for (search, index), hypotheses in zip(batch, results, strict=True):
        search.hypotheses[index] = hypotheses
        if len(search.hypotheses) == len(search.sources):
            search.done.set()


def _cores_for(guides: Sequence[Guide]) -> AbstractContextManager[None]:
    """Give a steered batch one core, as CTranslate2 does each of its own. The other cores have other batches."""
    if not any(guides):
        return nullcontext()
    from tolmach.ml.nn.packing import on_one_core  # which loads torch

    return on_one_core()


@dataclass
class QueuedEngine:
    """An `Engine` whose searches go through the batcher, in the name of one caller."""

    batcher: Batcher
    engine: Engine
    caller: Caller
    name: str

    def search(
        self, sources: list[list[int]], max_lengths: list[int], options: SearchOptions, guides: Sequence[Guide] = ()
    ) -> list[list[TokenHypothesis]]:
        return self.batcher.search(self.engine, sources, max_lengths, options, self.caller, guides)
