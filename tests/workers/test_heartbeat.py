"""A worker that lives keeps its leases, however slow its other parts are."""

import threading
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import update

from tests.store.rows import EXPIRED, LONG, add_worker, do, queue_job
from tests.support.needs import eventually
from tolmach.scheduler import queue
from tolmach.store.jobs import attempts, jobs, workers
from tolmach.store.tables import Attempt, Worker
from tolmach.workers.heartbeat import heartbeat


@pytest.fixture(autouse=True)
def _long_leases(store):
    store.settings = store.settings.model_copy(update={"lease_seconds": LONG})


def row_of(store, worker):
    with store.transaction() as db:
        return db.get_one(Worker, worker.id)


def wait_for_a_beat(store, worker):
    last = row_of(store, worker).seen_at
    eventually(lambda: row_of(store, worker).seen_at > last)


@pytest.mark.parametrize(
    ("minutes", "is_stopping", "state"), [(1, False, "running"), (6, False, "queued"), (1, True, "queued")]
)
def test_a_reserved_node_waits_five_minutes_for_a_worker_that_lives(store, minutes, is_stopping, state):
    job_id, stopping = queue_job(store, nodes=2), threading.Event()
    _, slow = (add_worker(store, name) for name in ("quick", "slow"))
    do(store, attempts.renew, do(store, queue.claim, "quick", EXPIRED), LONG)  # only the reservation has expired
    with store.transaction() as db:
        db.execute(update(Attempt).values(started_at=datetime.now(UTC) - timedelta(minutes=minutes)))
    if is_stopping:
        stopping.set()
    with heartbeat(store, slow, stopping):
        wait_for_a_beat(store, slow)
    do(store, attempts.reap, 3)
    assert do(store, jobs.get, job_id).state == state


def test_a_worker_is_known_to_be_stopping_until_it_has_stopped(store):
    worker = add_worker(store, "w")
    with heartbeat(store, worker, threading.Event()):
        do(store, workers.begin_stopping, "w")
        wait_for_a_beat(store, worker)
        row = row_of(store, worker)
        assert (row.stopping, row.lease_expires_at > row.seen_at) == (True, True)
    assert row_of(store, worker).lease_expires_at <= datetime.now(UTC)
