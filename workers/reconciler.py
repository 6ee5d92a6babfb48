"""The reconciler makes good what a lost message or a lost worker has left undone, and moves parents on."""

import time
from datetime import timedelta

from sqlalchemy import update

from tolmach.scheduler import queue
from tolmach.store import corpora, tenancy
from tolmach.store.installation import Store
from tolmach.store.jobs import attempts, workers
from tolmach.store.memories import imports
from tolmach.store.models import checkpoints
from tolmach.store.sql.database import now
from tolmach.store.sql.locks import advisory_lock
from tolmach.store.tables import Corpus, MemoryImport, Worker
from tolmach.workers.parents import advance_parents


class Reconciler:
    """The periodic upkeep that runs beside every worker. Any number of them may run at once."""

    def __init__(self, store: Store, worker: Worker) -> None:
        self._store = store
        self._worker = worker
        self._half_lease = store.settings.lease_seconds / 2
        self.interval = min(store.settings.lease_seconds / 10, 1.0)
        self._last_pass = self._awake_since = time.time()  # the wall clock, which goes on during sleep

    @tenancy.across_projects()
    def run_once(self) -> None:
        """Reap expired leases, advance the jobs that wait for children, and wake a worker if there is work for it."""
        with self._store.transaction() as db:
            advisory_lock(db, "reconciling")  # which waits for a database that hangs, so that the wait counts below
        # After a laptop's sleep or an outage of the database every lease looks expired. Owners get time to renew.
        if time.time() - self._last_pass > self._half_lease:
            self._awake_since = time.time()
        if time.time() - self._awake_since > self._half_lease:
            self._reap()
        advance_parents(self._store)
        self._wake()
        self._last_pass = time.time()

    def _reap(self) -> None:
        """Take back the work whose leases have run out, and prune the checkpoints that were spared for a while."""
        with self._store.transaction() as db:
            attempts.reap(db, self._store.settings.max_attempts)
        with self._store.transaction() as db:
            imports.reap(db, self._store.settings.max_attempts)
        with self._store.transaction() as db:
            corpora.reap(db, self._store.settings.max_attempts)
            workers.forget_gone(db)
            pruned_keys = checkpoints.delete_surplus(db)
        self._store.artifacts.remove(pruned_keys)

    def _wake(self) -> None:
        """Send a wake-up for this worker's next job, and for imports that have waited for half a lease."""
        with self._store.transaction() as db:
            # A wake-up for all may reach a worker that has no room, so each looks out for its own jobs.
            has_work = queue.has_work(db, self._worker.id)
            moment = now(db)
            has_imports = False
            for table, is_waiting in ((Corpus, corpora.WAITING), (MemoryImport, imports.WAITING)):
                neglected = table.last_sent_at < moment - timedelta(seconds=self._half_lease)
                resending = update(table).where(is_waiting, neglected).values(last_sent_at=moment)
                has_imports |= bool(db.scalars(resending.returning(table.id)).all())
        if has_work:
            self._store.wake_ups.send_to_worker(self._worker.id)
        if has_imports:
            self._store.wake_ups.send("short")
