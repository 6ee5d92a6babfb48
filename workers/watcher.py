"""Watching a node's processes to their end under a lease, and turning the job's events into rows."""

import logging
import posixpath
import threading
import time
from dataclasses import dataclass, field

from sqlalchemy.orm import Session

from tolmach.ml.core.errors import DISK_FULL
from tolmach.ml.core.events import (
    Event,
    Failed,
    Measured,
    Progressed,
    Pruned,
    RecipeResolved,
    Sampled,
    Saved,
    Started,
    Stopped,
    Succeeded,
)
from tolmach.ml.core.signature import ModelSignature
from tolmach.store import logs
from tolmach.store.artifacts import attempt_key
from tolmach.store.installation import Store
from tolmach.store.jobs import attempts, history
from tolmach.store.jobs.attempts import Claim
from tolmach.store.models import checkpoints, models
from tolmach.store.sql.database import OUTAGES
from tolmach.store.tables import Checkpoint, Job
from tolmach.workers.process import JobProcess
from tolmach.workers.success import succeed

POLL_SECONDS = 0.5

log = logging.getLogger(__name__)


@dataclass
class Watcher:
    """The watcher of any node. It renews the node's lease, and loses its claim when node 0 has ended the attempt."""

    store: Store
    claim: Claim
    process: JobProcess
    shutting_down: threading.Event

    def watch(self) -> None:
        """Report twice a second until the processes have ended. Raise `ClaimLost` if the job has moved on."""
        renewed_at = time.monotonic()
        while True:
            has_ended = self.process.has_ended()  # asked first, so that no last event is missed
            if has_ended:
                self.process.kill()  # ranks that have outlived their torchrun
            try:
                self._report(has_ended)
            except OUTAGES:  # a short outage of the database costs nothing
                if time.monotonic() - renewed_at > self.store.settings.lease_seconds:
                    raise
            else:
                if has_ended:
                    return
                renewed_at = time.monotonic()
            if self.shutting_down.is_set():
                self.process.wind_down(self.store.settings.stall_seconds)
            # A fresh end is reported at once. After a failed report of one, we wait as usual.
            if not self.process.has_ended() or has_ended:
                time.sleep(POLL_SECONDS)

    def _report(self, has_ended: bool) -> None:
        with self.store.transaction() as db:
            attempts.renew(db, self.claim, self.store.settings.lease_seconds)


@dataclass
class MainWatcher(Watcher):
    """The watcher of node 0. It also records the job's events, and decides how the attempt ends."""

    _unrecorded: list[Event] = field(default_factory=list)
    _last_event_at: float = field(default_factory=time.monotonic)
    _reason_to_kill: str | None = None

    def _report(self, has_ended: bool) -> None:
        """Record the new events in one fenced transaction, and then stop the processes if they should."""
        if events := self.process.new_events():
            self._unrecorded += events
            self._last_event_at = time.monotonic()
        obsolete_keys = []
        with self.store.transaction() as db:
            job = attempts.renew(db, self.claim, self.store.settings.lease_seconds)
            attempts.current(db, job).rendezvous = self.process.rendezvous
            for event in self._unrecorded:
                obsolete_keys += _record_event(db, job, event)
            if has_ended:
                obsolete_keys += self._finish_attempt(db, job)
            elif self._reason_to_kill is None:
                self._reason_to_kill = self._find_reason_to_kill(db, job)
        self._unrecorded = []
        self.store.artifacts.remove(obsolete_keys)
        if has_ended:
            with logs.with_fields(state=job.state):
                log.info("The attempt has ended.")
        if self.process.outcome or self._reason_to_kill:
            self.process.kill()
        elif job.cancel_requested:
            self.process.wind_down(self.store.settings.stall_seconds)

    def _find_reason_to_kill(self, db: Session, job: Job) -> str | None:
        """Return why the attempt cannot go on, if it cannot: a node has gone, the disk is full, or it hangs."""
        for node in attempts.nodes(db, job.id, job.attempt):
            if node.released:
                return f"The job's processes on the worker {node.worker} ended. Its log may say why."
        if self.store.artifacts.is_full():
            return DISK_FULL
        stall_seconds = self.store.settings.stall_seconds
        if time.monotonic() - self._last_event_at > stall_seconds:
            return f"The job hung: it made no progress for {stall_seconds:g} seconds (TOLMACH_STALL_SECONDS)."
        return None

    def _finish_attempt(self, db: Session, job: Job) -> list[str]:
        """End the attempt by how its processes have ended. Return the storage keys to remove after the commit."""
        attempts.release(db, self.claim)
        match self.process.outcome:
            case Succeeded(result=result):
                return succeed(db, job, result, self.store.artifacts)
            case Failed(error=error):
                attempts.finish(db, job, "failed", error=error)
            case Stopped():
                attempts.finish(db, job, "interrupted")
            case None if self.shutting_down.is_set() or attempts.has_stopping_worker(db, job):
                attempts.finish(db, job, "interrupted")
            case None if self._reason_to_kill == DISK_FULL or self.store.artifacts.is_full():  # no use in trying again
                attempts.finish(db, job, "failed", error=DISK_FULL)
            case None:
                cause = self._reason_to_kill or self.process.cause_of_death()
                attempts.lose(db, job, cause, self.store.settings.max_attempts)
        return []


def _record_event(db: Session, job: Job, event: Event) -> list[str]:
    """Write an event into the rows of a job that `attempts.renew` has locked. Return the storage keys to remove.

    The event that says how the job has ended is left until its processes have gone.
    """
    match event:
        case RecipeResolved():
            job.resolved_recipe = job.resolved_recipe or event.recipe
            job.device = job.resolved_recipe["resources"]["device"]
            if event.signature and models.version_of(db, job) is None:  # only now are an import's languages known
                _add_version(db, job, event.signature)
        case Started():
            history.rewind(db, job, event.step)
            job.step, job.fraction = event.step, event.fraction
        case Progressed():
            job.step, job.fraction, job.eta_seconds = event.step, event.fraction, event.eta_seconds
        case Measured():
            history.add_metrics(db, job, event.step, event.values, event.time)
        case Sampled():
            history.add_samples(db, job, event.step, [sample.model_dump() for sample in event.samples])
        case Saved():
            checkpoint = Checkpoint(
                job_id=job.id,
                attempt=job.attempt,
                storage_key=_storage_key(job, event.path),
                **event.model_dump(include={"step", "averaged", "metric", "score", "weights_sha256"}),
            )
            checkpoints.add(db, job, checkpoint, event.best)
        case Pruned():
            checkpoints.choose_best(db, job, _storage_key(job, event.best) if event.best else None)
            return checkpoints.mark_surplus(db, job, [_storage_key(job, path) for path in event.dropped])
    return []


def _add_version(db: Session, job: Job, signature: ModelSignature) -> None:
    """Add the job's version, under the language tags that its model already has."""
    models.lock_or_add(db, job.name)
    signature = signature.spelled_like(models.directions_of(db, job.name))
    models.add_version(db, job, signature.pairs, signature.fields, signature.modality)


def _storage_key(job: Job, path: str) -> str:
    """Return the storage key of a path that is relative to the folder of the job's current attempt."""
    return posixpath.normpath(f"{attempt_key(job.id, job.attempt)}/{path}")
