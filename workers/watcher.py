"""Watching a node's processes to their end, under a lease."""

import logging
import threading
import time
from dataclasses import dataclass, field

from sqlalchemy.orm import Session

from tolmach.ml.core.errors import DISK_FULL
from tolmach.ml.core.events import Event, Failed, Stopped, Succeeded
from tolmach.store import logs
from tolmach.store.installation import Store
from tolmach.store.job import attempts
from tolmach.store.job.attempts import Claim
from tolmach.store.sql.database import OUTAGES
from tolmach.store.tables import Job
from tolmach.workers.process import JobProcess
from tolmach.workers.recording import record
from tolmach.workers.success import succeed

POLL_SECONDS = 0.5

log = logging.getLogger(__name__)


@dataclass
class Watcher:
    """Any node. It keeps its lease, and loses its claim when the first node has ended the attempt."""

    store: Store
    claim: Claim
    process: JobProcess
    shutting_down: threading.Event

    def watch(self) -> None:
        renewed = time.monotonic()
        while True:
            if ended := self.process.has_ended():  # asked first, so that no last event is missed
                self.process.kill()  # ranks that have outlived their torchrun
            try:
                self._report(ended)
            except OUTAGES:  # a short outage of the database costs nothing
                if time.monotonic() - renewed > self.store.settings.lease_seconds:
                    raise
            else:
                if ended:
                    return
                renewed = time.monotonic()
            if self.shutting_down.is_set():
                self.process.wind_down(self.store.settings.stall_seconds)
            # A fresh end is reported at once. After a failed report of one, we wait as usual.
            if not self.process.has_ended() or ended:
                time.sleep(POLL_SECONDS)

    def _report(self, ended: bool) -> None:
        with self.store.transaction() as db:
            attempts.renew(db, self.claim, self.store.settings.lease_seconds)


@dataclass
class Leader(Watcher):
    """The first node. It also records the job's events, and decides how the attempt ends."""

    _unrecorded: list[Event] = field(default_factory=list)
    _last_heard: float = field(default_factory=time.monotonic)
    _trouble: str | None = None  # why we have killed the processes

    def _report(self, ended: bool) -> None:
        if events := self.process.new_events():
            self._unrecorded, self._last_heard = self._unrecorded + events, time.monotonic()
        with self.store.transaction() as db:
            job = attempts.renew(db, self.claim, self.store.settings.lease_seconds)
            attempts.current(db, job).rendezvous = self.process.rendezvous
            pruned = [key for event in self._unrecorded for key in record(db, job, event)]
            if ended:
                pruned += self._conclude(db, job)
            else:
                self._trouble = self._trouble or self._find_trouble(db, job)
        self._unrecorded = []
        self.store.artifacts.remove(pruned)
        if ended:
            with logs.about(state=job.state):
                log.info("The attempt has ended.")
        if self.process.verdict or self._trouble:
            self.process.kill()
        elif job.cancel_requested:
            self.process.wind_down(self.store.settings.stall_seconds)

    def _find_trouble(self, db: Session, job: Job) -> str | None:
        if gone := [node.worker for node in attempts.nodes(db, job.id, job.attempt) if node.released]:
            return f"The job's processes on the worker {gone[0]} ended. Its log may say why."
        if self.store.artifacts.is_full():
            return DISK_FULL
        if time.monotonic() - self._last_heard > (limit := self.store.settings.stall_seconds):
            return f"The job hung: it made no progress for {limit:g} seconds (TOLMACH_STALL_SECONDS)."
        return None

    def _conclude(self, db: Session, job: Job) -> list[str]:
        attempts.release(db, self.claim)
        match self.process.verdict:
            case Succeeded(result=result):
                return succeed(db, job, result, self.store.artifacts)
            case Failed(error=error):
                attempts.finish(db, job, "failed", error=error)
            case Stopped():
                attempts.finish(db, job, "interrupted")
            case None if self.shutting_down.is_set() or attempts.a_worker_is_leaving(db, job):
                attempts.finish(db, job, "interrupted")
            case None if self._trouble == DISK_FULL or self.store.artifacts.is_full():  # no use in trying again
                attempts.finish(db, job, "failed", error=DISK_FULL)
            case None:
                cause = self._trouble or self.process.cause_of_death()
                attempts.lose(db, job, cause, self.store.settings.max_attempts)
        return []
