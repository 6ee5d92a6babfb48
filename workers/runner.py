"""Claims a node of a job, starts its processes, and gives the devices back when they have gone."""

import logging
import threading
import time
from contextlib import closing, suppress

from tolmach.ml.core.errors import DISK_FULL, is_disk_full
from tolmach.ml.tasks.plan import Plan
from tolmach.store import logs
from tolmach.store.installation import Store
from tolmach.store.job import attempts
from tolmach.store.job.attempts import Claim, ClaimLost
from tolmach.store.model import checkpoints
from tolmach.store.sql.database import OUTAGES, advisory_lock
from tolmach.store.tables import Allocation, Worker
from tolmach.workers.garbage_collection import remove_leftovers
from tolmach.workers.planning import make_plan
from tolmach.workers.process import JobProcess, Node
from tolmach.workers.watcher import POLL_SECONDS, Leader, Watcher

log = logging.getLogger(__name__)


def run_next_job(store: Store, worker_id: str, shutting_down: threading.Event) -> bool:
    """False if no job was waiting for this worker."""
    with store.transaction() as db:
        claim = attempts.claim(db, worker_id, store.settings.lease_seconds)
    if claim is None:
        return False
    store.wake_ups.send_to_worker(worker_id)  # it may have room for another
    with logs.about(job_id=claim.job_id, attempt=claim.attempt, node=claim.node):
        log.info("Starting the job.")
        _run(store, claim, shutting_down)
    return True


def _run(store: Store, claim: Claim, shutting_down: threading.Event) -> None:
    try:
        with closing(JobProcess(*_prepare(store, claim))) as process:
            (Watcher if claim.node else Leader)(store, claim, process, shutting_down).watch()
    except ClaimLost:  # for every node but the first, this is the usual end
        log.log(logging.INFO if claim.node else logging.WARNING, "The job has moved on without us.")
    except OUTAGES as error:  # the reconciler decides what becomes of the job
        log.warning("Gave up the attempt: %s", type(error).__name__)
        return
    except Exception as error:
        log.exception("Could not run the job.")
        with suppress(ClaimLost), store.transaction() as db:
            job = attempts.renew(db, claim, store.settings.lease_seconds)
            attempts.finish(
                db,
                job,
                "failed",
                error=DISK_FULL if is_disk_full(error) else f"The worker could not run the job: {error}",
            )
    with suppress(*OUTAGES), store.transaction() as db:  # failing that, its lease runs out
        attempts.release(db, claim)


def _prepare(store: Store, claim: Claim) -> tuple[Plan, Node]:
    """The other nodes wait here until the first has said where they meet."""
    while True:
        with store.transaction() as db:
            advisory_lock(db, "pins")  # before the job's row, as a deletion takes them
            job = attempts.renew(db, claim, store.settings.lease_seconds)
            if (rendezvous := attempts.current(db, job).rendezvous) or claim.node == 0:
                plan, recorded = make_plan(db, job, store), checkpoints.storage_keys(db, job.id)
                seat = attempts.allocation(db, claim)
                node = _node(db.get_one(Worker, seat.worker_id), seat, rendezvous)
                break
        time.sleep(POLL_SECONDS)
    if claim.node == 0:
        for earlier in range(1, claim.attempt):
            remove_leftovers(store.artifacts, claim.job_id, earlier, recorded)
    store.artifacts.require_room()
    return plan, node


def _node(worker: Worker, seat: Allocation, rendezvous: str | None) -> Node:
    jobs_at_once = len(worker.gpus) // len(seat.gpus) if seat.gpus else worker.cpu_slots
    return Node(seat.node, worker.address, rendezvous, seat.gpus, jobs_at_once)
