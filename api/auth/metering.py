"""Each key's rate of requests and its month's characters: counting them, and refusing what is over its limits."""

import logging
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

from tolmach.store.auth import usage
from tolmach.store.installation import Store
from tolmach.store.sql.database import OUTAGES
from tolmach.store.tables import Key

_Account = tuple[str, str]  # a key's id and a month

log = logging.getLogger(__name__)


class OverQuota(HTTPException):
    """Unlike other refusals with 429, it will not pass soon."""


@dataclass
class Charge:
    """What some work costs if it does not succeed."""

    characters_if_failed: int = 0


class Meter:
    """Counts are stored once a second, because a write for each request would cost more than a short translation."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock, self._storing, self._stopped = threading.Lock(), threading.Lock(), threading.Event()
        self._buckets: dict[str, tuple[float, float]] = {}  # by key: the requests that it had left, and when
        # Characters as far as this process knows, with those that were refunded, so that no row can show fewer later.
        self._charged: Counter[_Account] = Counter()
        self._held: Counter[_Account] = Counter()  # those of requests under way
        self._new_requests: Counter[_Account] = Counter()
        self._new_characters: Counter[_Account] = Counter()
        self._thread = threading.Thread(target=self._store_often, name="meter")

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._thread.join()
        with suppress(*OUTAGES):
            self.store()

    def admit(self, key: Key) -> None:
        """A key may send a minute's requests at once, and earns them back evenly."""
        if (limit := key.requests_per_minute) is None:
            return
        with self._lock:
            moment = time.monotonic()
            left, then = self._buckets.get(key.id, (limit, moment))
            left = min(left + (moment - then) * limit / 60, limit)
            self._buckets[key.id] = left - (left >= 1), moment
        if left < 1:
            seconds = math.ceil((1 - left) * 60 / limit)
            detail = f"This key may send {limit:,} requests a minute. Try again in {seconds} seconds."
            raise HTTPException(429, detail, {"Retry-After": str(seconds)})

    @contextmanager
    def charging(self, key: Key, characters: int) -> Iterator[Charge]:
        """Set the characters aside during the block, and count them if it succeeds. If not, the charge decides."""
        account, charge = _account_of(key), Charge()
        with self._lock:
            self._require_quota(key, account, characters)
            self._held[account] += characters
        has_succeeded = False
        try:
            yield charge
            has_succeeded = True
        finally:
            due = characters if has_succeeded else charge.characters_if_failed
            with self._lock:
                self._held[account] -= characters
                if has_succeeded or due:
                    self._charged[account] += due
                    self._new_characters[account] += due
                    self._new_requests[account] += 1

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

    def _require_quota(self, key: Key, account: _Account, characters: int) -> None:
        # The row has what other processes have stored, and lacks what we have not stored yet.
        self._charged[account] = max(self._charged[account], key.characters + key.refunded)
        if (limit := key.characters_per_month) is not None:
            left = limit - (self._charged[account] - key.refunded) - self._held[account]
            if characters > left:
                raise _over_quota(characters, max(left, 0), limit)

    def store(self) -> None:
        """When it returns, the rows have all that this process has counted."""
        with self._storing:
            with self._lock:
                requests, characters = self._new_requests.copy(), self._new_characters.copy()
            if not requests:
                return
            with self._store.transaction() as db:
                for account in sorted(requests):
                    usage.add(db, *account, requests[account], characters[account])
            with self._lock:
                self._new_requests -= requests
                self._new_characters -= characters

    def _store_often(self) -> None:
        while not self._stopped.wait(1):
            try:
                self.store()
            except OUTAGES:
                pass  # the counts wait, and requests say what is wrong
            except Exception:
                log.exception("Could not store the keys' usage.")


def _account_of(key: Key) -> _Account:
    return key.id, key.month  # not today's, which may have begun since the key was read


def _over_quota(wanted: int, left: int, limit: int) -> OverQuota:
    moment = datetime.now(UTC)
    renewal = (moment.replace(day=1) + timedelta(days=32)).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    detail = (
        f"This needs {wanted:,} characters, but the key has {left:,} left of its {limit:,} a month. "
        f"They start again on {renewal:%Y-%m-%d} (UTC), or an admin can raise the limit."
    )
    return OverQuota(429, detail, {"Retry-After": str(math.ceil((renewal - moment).total_seconds()))})


async def meter_of(request: Request) -> Meter:
    meter: Meter = request.app.state.meter
    return meter


MeterDep = Annotated[Meter, Depends(meter_of)]
