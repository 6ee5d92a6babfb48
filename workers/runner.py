"""Running one node of a job: claim it, start its processes, and give the devices back when they have gone.

A node is one worker's share of a job, as in torchrun. Most jobs have only node 0.
"""

import logging
import threading
import time
from contextlib import closing, suppress

from tolmach.ml.core.errors import DISK_FULL, SHARE_FULL, is_disk_full
from tolmach.ml.tasks.plan import Plan
from tolmach.scheduler import queue
from tolmach.store import logs, tenancy
from tolmach.store.errors import Conflict, Refusal
from tolmach.store.installation import Store
from tolmach.store.jobs import attempts, inputs, jobs
from tolmach.store.jobs.attempts import Claim, ClaimLost
from tolmach.store.models import checkpoints
from tolmach.store.projects import storage
from tolmach.store.sql import locks
from tolmach.store.sql.database import OUTAGES
from tolmach.store.tables import Allocation, Worker
from tolmach.workers.garbage_collection import clean_attempt_folder
from tolmach.workers.planning import make_plan
from tolmach.workers.process import JobProcess, Node
from tolmach.workers.snapshots import ensure_snapshot
from tolmach.workers.watcher import POLL_SECONDS, MainWatcher, Watcher

log = logging.getLogger(__name__)


@tenancy.across_projects()
def run_next_job(store: Store, worker_id: str, shutting_down: threading.Event) -> bool:
    """Claim a node of a job and run it to its end. Return False if no job was waiting for this worker."""
    with store.transaction() as db:
        claim = queue.claim(db, worker_id, store.settings.lease_seconds)
        if claim is None:
            return False
        project = jobs.get(db, claim.job_id).project
    store.wake_ups.send_to_worker(worker_id)  # it may have room for another
    with tenancy.within(project), logs.with_fields(job_id=claim.job_id, attempt=claim.attempt, node=claim.node):
        log.info("Starting the job.")
        _run(store, claim, shutting_down)
    return True


def _run(store: Store, claim: Claim, shutting_down: threading.Event) -> None:
    """Start a claimed node's processes, watch them until they have gone, and release the node."""
    is_main = claim.node == 0
    try:
        plan, node = _prepare(store, claim)
        with closing(JobProcess(plan, node)) as process:
            watcher_class = MainWatcher if is_main else Watcher
            watcher_class(store, claim, process, shutting_down).watch()
    except ClaimLost:  # for every other node, this is the usual end
        log.log(logging.WARNING if is_main else logging.INFO, "The job has moved on without us.")
    except OUTAGES as error:  # the reconciler decides what becomes of the job
        log.warning("Gave up the attempt: %s", type(error).__name__)
        return
    except Refusal as refusal:  # such as of a model that has been taken back
        _fail(store, claim, str(refusal))
    except Exception as error:
        log.exception("Could not run the job.")
        _fail(store, claim, DISK_FULL if is_disk_full(error) else f"The worker could not run the job: {error}")
    with suppress(*OUTAGES), store.transaction() as db:  # failing that, its lease runs out
        attempts.release(db, claim)


def _fail(store: Store, claim: Claim, error: str) -> None:
    with suppress(ClaimLost), store.transaction() as db:
        job = attempts.renew(db, claim, store.settings.lease_seconds)
        attempts.finish(db, job, "failed", error=error)


def _prepare(store: Store, claim: Claim) -> tuple[Plan, Node]:
    """Return the node's plan and devices. Any node but 0 first waits here for node 0's rendezvous address."""
    while True:
        with store.transaction() as db:
            locks.prevent_deletions(db)
            job = attempts.renew(db, claim, store.settings.lease_seconds)
            rendezvous = attempts.current(db, job).rendezvous
            if rendezvous or claim.node == 0:
                plan = make_plan(db, job, store)
                is_report = job.parent_id is not None and not inputs.makes_model(db, job)
                checkpoint_keys = checkpoints.storage_keys(db, job.id)
                allocation = attempts.allocation(db, claim)
                node = _describe_node(db.get_one(Worker, allocation.worker_id), allocation, rendezvous)
                break
        time.sleep(POLL_SECONDS)
    if claim.node == 0:
        for earlier_attempt in range(1, claim.attempt):
            clean_attempt_folder(store.artifacts, claim.job_id, earlier_attempt, checkpoint_keys)
    store.artifacts.require_room()
    if claim.attempt == 1 and not is_report:  # a parent's gate or report adds little, and finishes its work
        _require_share_of_storage(store)
    for snapshot in plan.memories.values():
        ensure_snapshot(store, claim, snapshot)
    return plan, node


def _require_share_of_storage(store: Store) -> None:
    """Refuse a job whose project has filled its share since it was queued."""
    try:
        storage.require_room(store)
    except Conflict:
        raise Conflict(SHARE_FULL) from None


def _describe_node(worker: Worker, allocation: Allocation, rendezvous: str | None) -> Node:
    jobs_at_once = len(worker.gpus) // len(allocation.gpus) if allocation.gpus else worker.cpu_slots
    return Node(allocation.node, worker.address, rendezvous, allocation.gpus, jobs_at_once)
