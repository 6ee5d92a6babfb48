"""Admitting a request's work, charging for it, running it off the event loop, and dropping it if its client goes."""

import asyncio
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from tolmach.api.auth.metering import Meter
from tolmach.api.concurrency.fairness import FairLimiter, SharedLimit
from tolmach.api.translation.caller import Caller
from tolmach.store.auth import usage
from tolmach.store.settings import ServiceSettings
from tolmach.store.tables import Key

T = TypeVar("T")

_LONG_CHARACTERS = 20_000  # of a request that shorter ones should not queue behind
_THREADS_PER_BATCH = 4


def overloaded(detail: str, retry_seconds: int) -> HTTPException:
    """Return the 429 for a request that finds no room to wait."""
    return HTTPException(429, f"{detail} Try again shortly.", {"Retry-After": str(retry_seconds)})


class AdmissionControl:
    """Bounds the requests and characters that wait for models, and shares that room and the threads among keys.

    Only the event loop may use it, and only for a request whose body has been read.
    """

    def __init__(self, settings: ServiceSettings, meter: Meter, num_concurrent_batches: int) -> None:
        self._meter = meter
        self._waiting_requests = SharedLimit(settings.max_waiting_requests)
        self._waiting_characters = SharedLimit(settings.max_waiting_characters)
        # Enough to keep the batches full. The other requests wait without a thread, because hundreds of those would
        # take the interpreter from the event loop, which must go on refusing requests and answering /health.
        self._usual_slots = FairLimiter(_THREADS_PER_BATCH * num_concurrent_batches)
        self._long_slots = FairLimiter(_THREADS_PER_BATCH * num_concurrent_batches)
        self.threads = CapacityLimiter(math.inf)  # apart from the other routes', and bounded by the slots

    async def run_charged(self, key: Key, request: Request, characters: int, work: Callable[[Caller], T]) -> T:
        """Do a request's work in a thread, in its key's turn, and count its characters towards the key's month."""
        with self.charged(key, characters) as caller, self.admitted(request, caller, characters):
            return await self.run_in_thread(work, caller, characters)

    async def run_uncharged(self, key: Key, request: Request, characters: int, work: Callable[[Caller], T]) -> T:
        """Do a request's work in a thread, in its key's turn. Its characters count only towards what is waiting."""
        caller = Caller(key.id)
        with self.admitted(request, caller, characters):
            return await self.run_in_thread(work, caller, characters)

    @contextmanager
    def charged(self, key: Key, characters: int) -> Iterator[Caller]:
        """Yield a new caller. Charge all the characters if the block succeeds, and what was done if it is cancelled."""
        caller = Caller(key.id)
        with self._meter.charging(key, characters) as charge:
            try:
                yield caller
            except ClientDisconnect:
                charge.characters_if_failed = usage.charge_if_abandoned(characters, caller.has_begun, caller.progress)
                raise

    @contextmanager
    def admitted(self, request: Request, caller: Caller, characters: int) -> Iterator[None]:
        """Hold room for a request during the block, or raise a 429. Cancel the caller when the client hangs up."""
        key_id = caller.key_id
        if not (self._waiting_requests.has_room(key_id, 1) and self._waiting_characters.has_room(key_id, characters)):
            raise overloaded("Too much is waiting to be translated.", 1)

        async def cancel_on_disconnect() -> None:
            while (await request.receive())["type"] != "http.disconnect":
                pass
            caller.is_cancelled = True

        self._waiting_requests.acquire(key_id, 1)
        self._waiting_characters.acquire(key_id, characters)
        watcher = asyncio.create_task(cancel_on_disconnect())
        try:
            yield
        finally:
            caller.is_cancelled = True  # if the server is stopping, the request's thread still works
            watcher.cancel()
            self._waiting_requests.release(key_id, 1)
            self._waiting_characters.release(key_id, characters)

    async def run_in_thread(self, work: Callable[[Caller], T], caller: Caller, characters: int) -> T:
        """Wait for a thread in the turn of the caller's key, and do admitted work there unless it is cancelled."""

        def begin_and_work() -> T:
            caller.begin()
            return work(caller)

        slots = self._long_slots if characters > _LONG_CHARACTERS else self._usual_slots
        async with slots.slot(caller.key_id):
            return await to_thread.run_sync(begin_and_work, limiter=self.threads)
