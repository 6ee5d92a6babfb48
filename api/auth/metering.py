"""Each key's requests a minute and characters a month: counting them, and refusing what is over its limits."""

import math
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated, Self

from fastapi import Depends, HTTPException, Request

from tolmach.api.concurrency.background import PeriodicThread
from tolmach.store.auth import usage
from tolmach.store.installation import Store
from tolmach.store.sql.database import OUTAGES
from tolmach.store.tables import Key

_Account = tuple[str, str]  # a key's id and a month

_FLUSH_SECONDS = 1


class OverQuota(HTTPException):
    """A key has too few characters left this month. Unlike other refusals with 429, it will not pass soon."""


@dataclass
class Charge:
    """What a piece of work costs if it does not succeed. The work may raise that as it goes."""

    characters_if_failed: int = 0


class Meter:
    """Counts what each key uses, and holds it to its limits.

    Within a `with` block, a thread writes the counts to the database once a second. A write for each request would
    cost more than a short translation.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()  # for the counts
        self._flush_lock = threading.Lock()
        self._token_buckets: dict[str, tuple[float, float]] = {}  # by key: the requests that it had left, and when
        # Characters as far as this process knows, with those that were refunded, so that no row can show fewer later.
        self._charged: Counter[_Account] = Counter()
        self._reserved: Counter[_Account] = Counter()  # the characters of requests under way
        self._unflushed_requests: Counter[_Account] = Counter()
        self._unflushed_characters: Counter[_Account] = Counter()
        self._flusher = PeriodicThread("meter", self.flush, _FLUSH_SECONDS, "Could not store the keys' usage.")

    def __enter__(self) -> Self:
        self._flusher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._flusher.stop()
        with suppress(*OUTAGES):
            self.flush()

    def count_request(self, key: Key) -> None:
        """Count one request of the key, or raise a 429 if that would pass its rate limit.

        The limit is a token bucket: a key may send a minute's requests at once, and earns them back evenly.
        """
        limit = key.requests_per_minute
        if limit is None:
            return
        with self._lock:
            moment = time.monotonic()
            remaining, counted_at = self._token_buckets.get(key.id, (limit, moment))
            remaining = min(remaining + (moment - counted_at) * limit / 60, limit)
            is_allowed = remaining >= 1
            self._token_buckets[key.id] = (remaining - 1 if is_allowed else remaining), moment
        if not is_allowed:
            seconds = math.ceil((1 - remaining) * 60 / limit)
            detail = f"This key may send {limit:,} requests a minute. Try again in {seconds} seconds."
            raise HTTPException(429, detail, {"Retry-After": str(seconds)})

    @contextmanager
    def charging(self, key: Key, characters: int) -> Iterator[Charge]:
        """Reserve characters of the key's month during the block, and charge them if it succeeds.

        If it fails, the key pays what the block has put into the `Charge`. Raises `OverQuota` if too few are left.
        """
        account = _account_of(key)
        with self._lock:
            self._require_quota(key, account, characters)
            self._reserved[account] += characters
        charge = Charge()
        has_succeeded = False
        try:
            yield charge
            has_succeeded = True
        finally:
            due = characters if has_succeeded else charge.characters_if_failed
            with self._lock:
                self._reserved[account] -= characters
                if has_succeeded or due:
                    self._charged[account] += due
                    self._unflushed_characters[account] += due
                    self._unflushed_requests[account] += 1

    @contextmanager
    def charging_in_database(self, key: Key, characters: int) -> Iterator[None]:
        """Hold the key to its quota for a block that commits the charge itself, together with what it pays for."""
        account = _account_of(key)
        with self._lock:
            self._require_quota(key, account, characters)
            self._charged[account] += characters  # before the row shows them, or they would count twice
        try:
            yield
        except BaseException:
            with self._lock:
                self._charged[account] -= characters
            raise

    def flush(self) -> None:
        """Write to the database all that this process has counted so far."""
        with self._flush_lock:
            with self._lock:
                requests = self._unflushed_requests.copy()
                characters = self._unflushed_characters.copy()
            if not requests:
                return
            with self._store.transaction() as db:
                for account in sorted(requests):
                    usage.add(db, *account, requests[account], characters[account])
            with self._lock:
                self._unflushed_requests -= requests
                self._unflushed_characters -= characters

    def _require_quota(self, key: Key, account: _Account, characters: int) -> None:
        """Raise `OverQuota` unless the key has so many characters left. The caller holds the lock."""
        # The row has what other processes have stored, and lacks what this one has not flushed yet.
        self._charged[account] = max(self._charged[account], key.characters + key.refunded)
        limit = key.characters_per_month
        if limit is None:
            return
        remaining = limit - (self._charged[account] - key.refunded) - self._reserved[account]
        if characters > remaining:
            raise _over_quota(characters, max(remaining, 0), limit)


def _account_of(key: Key) -> _Account:
    return key.id, key.month  # not today's month, which may have begun since the key was read


def _over_quota(needed: int, remaining: int, limit: int) -> OverQuota:
    moment = datetime.now(UTC)
    in_next_month = moment.replace(day=1) + timedelta(days=32)
    renewal = in_next_month.replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    detail = (
        f"This needs {needed:,} characters, but the key has {remaining:,} left of its {limit:,} a month. "
        f"The count starts again on {renewal:%Y-%m-%d} (UTC), or an admin can raise the limit."
    )
    return OverQuota(429, detail, {"Retry-After": str(math.ceil((renewal - moment).total_seconds()))})


async def meter_of(request: Request) -> Meter:
    """Return the meter of the application that has received the request."""
    meter: Meter = request.app.state.meter
    return meter


MeterDep = Annotated[Meter, Depends(meter_of)]
