"""Claims a job, starts its process, and watches it to the end."""

import logging
import os
import socket
import threading
import time
from contextlib import closing, suppress

from sqlalchemy.orm import Session

from tolmach.ml.events import Event, Failed, Succeeded
from tolmach.store import attempts
from tolmach.store.artifacts import log_key
from tolmach.store.attempts import Claim, ClaimLost
from tolmach.store.database import OUTAGES
from tolmach.store.installation import Store
from tolmach.store.tables import Job
from tolmach.workers.planning import make_plan
from tolmach.workers.process import JobProcess
from tolmach.workers.recording import record

POLL_SECONDS = 0.5
CANCEL_GRACE_SECONDS = 5
SHUTDOWN_GRACE_SECONDS = 25

log = logging.getLogger(__name__)


def run_next_job(store: Store, shutting_down: threading.Event) -> bool:
    """False if no job was waiting."""
    with store.transaction() as db:
        claim = attempts.claim(db, f"{socket.gethostname()}:{os.getpid()}", store.settings.lease_seconds)
    if claim is None:
        return False
    try:
        with closing(_start(store, claim)) as process:
            _watch(store, claim, process, shutting_down)
    except (ClaimLost, *OUTAGES) as error:  # the reconciler decides what becomes of the job
        log.warning("Gave up attempt %d of job %s: %s", claim.attempt, claim.job_id, type(error).__name__)
    except Exception as error:
        log.exception("Could not run job %s.", claim.job_id)
        with suppress(ClaimLost), store.transaction() as db:
            job = attempts.renew(db, claim, store.settings.lease_seconds)
            attempts.finish(db, job, "failed", error=f"The worker could not run the job: {error}")
    return True


def _start(store: Store, claim: Claim) -> JobProcess:
    with store.transaction() as db:
        plan = make_plan(db, attempts.renew(db, claim, store.settings.lease_seconds), store.artifacts)
    return JobProcess(plan, store.artifacts.path(log_key(claim.job_id, claim.attempt)))


def _watch(store: Store, claim: Claim, process: JobProcess, shutting_down: threading.Event) -> None:
    unrecorded: list[Event] = []
    renewed = time.monotonic()
    while True:
        ended = process.has_ended()  # asked first, so that no last event is missed
        unrecorded += process.new_events()
        try:
            with store.transaction() as db:
                job = attempts.renew(db, claim, store.settings.lease_seconds)
                for event in unrecorded:
                    record(db, job, event)
                if ended:
                    _conclude(db, job, process, shutting_down.is_set())
                    return
        except OUTAGES:  # a short outage of the database costs nothing
            if time.monotonic() - renewed > store.settings.lease_seconds:
                raise
        else:
            unrecorded, renewed = [], time.monotonic()
            if job.cancel_requested:
                process.wind_down(CANCEL_GRACE_SECONDS)
        if shutting_down.is_set():
            process.wind_down(SHUTDOWN_GRACE_SECONDS)
        time.sleep(POLL_SECONDS)


def _conclude(db: Session, job: Job, process: JobProcess, shutting_down: bool) -> None:
    match process.verdict:
        case Succeeded(result=result):
            attempts.finish(db, job, "succeeded", result=result)
        case Failed(error=error):
            attempts.finish(db, job, "failed", error=error)
        case None if shutting_down:
            attempts.finish(db, job, "interrupted")
        case None:
            attempts.finish(db, job, "failed", error=process.cause_of_death())
