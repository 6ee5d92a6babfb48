"""Makes good what a lost message or a lost worker left undone. Any number of these may run at once."""

import time
from datetime import timedelta

from sqlalchemy import update

from tolmach.store import attempts, corpora
from tolmach.store.database import now
from tolmach.store.installation import Store
from tolmach.store.queue import QueueName
from tolmach.store.tables import Corpus, Job


class Reconciler:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._half_lease = store.settings.lease_seconds / 2
        self.interval = min(store.settings.lease_seconds / 10, 2.0)
        self._last_pass = self._awake_since = time.time()  # the wall clock, which goes on during sleep

    def run_once(self) -> None:
        # After a laptop's sleep or an outage of the database every lease looks expired. Owners get time to renew.
        if time.time() - self._last_pass > self._half_lease:
            self._awake_since = time.time()
        if time.time() - self._awake_since > self._half_lease:
            with self._store.transaction() as db:
                attempts.reap(db, self._store.settings.max_attempts)
                corpora.reap(db, self._store.settings.max_attempts)
        for queue in self._neglected_queues():
            self._store.wake_ups.send(queue)
        self._last_pass = time.time()

    def _neglected_queues(self) -> list[QueueName]:
        """Queues with work that has waited a while since its last wake-up. That moment is now."""
        neglected: list[QueueName] = []
        with self._store.transaction() as db:
            moment = now(db)
            long_ago = moment - timedelta(seconds=self._half_lease)
            jobs = update(Job).where(Job.state == "queued", Job.last_sent_at < long_ago)
            if db.scalars(jobs.values(last_sent_at=moment).returning(Job.id)).all():
                neglected.append("jobs")
            imports = update(Corpus).where(corpora.WAITING, Corpus.last_sent_at < long_ago)
            if db.scalars(imports.values(last_sent_at=moment).returning(Corpus.id)).all():
                neglected.append("short")
        return neglected
