"""A worker's part of a job, run in a thread of the test, which can so pull the ground from under it."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.store.rows import add_worker, do
from tests.support import processes, toys
from tests.support.needs import eventually
from tests.support.service import Service
from tolmach.ml.checkpoints.folder import WEIGHTS, Checkpoint
from tolmach.store import attempts, checkpoints, jobs
from tolmach.store.files import Upload
from tolmach.store.installation import Store
from tolmach.store.settings import Settings
from tolmach.workers.jobs import run_next_job


@pytest.fixture(scope="module")
def idle_service(tmp_path_factory, phrasebook):
    with Service(tmp_path_factory.mktemp("watching") / "home", TOLMACH_CPU_SLOTS="0") as running:
        running.add_corpora(phrasebook)
        yield running


@pytest.fixture
def at_work(idle_service):
    """The store, the job, its process and the worker's thread, once there is a checkpoint."""
    store, shutting_down = Store(Settings(home=idle_service.home)), threading.Event()
    add_worker(store, "thread", address="127.0.0.1")
    job_id = idle_service.client.submit(toys.endless("m", checkpoint_every=5))["id"]
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(run_next_job, store, "thread", shutting_down)
        try:
            idle_service.job_when(job_id, lambda job: job["progress"]["step"] > 5)
            plan = str(store.artifacts.path(f"jobs/{job_id}/1/plan-0.json"))
            (process,) = [rank for rank in processes.ranks(processes.family(os.getpid())) if plan in rank.cmdline()]
            yield store, job_id, process, working
        finally:
            shutting_down.set()
    idle_service.client.cancel(job_id)


def test_a_run_that_makes_no_progress_is_killed_and_queued_again(idle_service, at_work):
    store, job_id, process, working = at_work
    process.suspend()
    store.settings = store.settings.model_copy(update={"stall_seconds": 1})
    working.result()
    (attempt,) = idle_service.attempts(job_id)
    assert (attempt["outcome"], idle_service.client.job(job_id)["state"]) == ("lost", "queued")
    assert "made no progress for 1 seconds" in attempt["error"]
    assert not processes.is_alive(process)


def test_a_full_disk_fails_the_job_at_once_and_spares_its_checkpoints(idle_service, at_work):
    store, job_id, process, working = at_work
    store.artifacts = replace(store.artifacts, reserve_bytes=10**18)
    working.result()
    assert idle_service.outcomes(job_id) == ["failed"]
    assert "The disk is full" in idle_service.client.job(job_id)["error"]
    assert not processes.is_alive(process)
    saved = do(store, checkpoints.storage_keys, job_id)
    assert [Checkpoint(store.artifacts.path(key)).verified(WEIGHTS) for key in saved]
    with pytest.raises(OSError, match="No space"), Upload(store, "a") as upload:
        upload.write(b"x")
    assert list(store.artifacts.root.glob(".passing-*")) == []
    idle_service.client.resume(job_id)


def test_a_worker_that_has_lost_its_job_records_and_prunes_nothing_more(idle_service, at_work):
    store, job_id, process, working = at_work
    client = idle_service.client
    with store.transaction() as db:
        job = jobs.lock(db, job_id)  # the worker now waits, as if frozen, while its process trains on
        recorded = client.checkpoints(job_id), client.metrics(job_id)
        folder = store.artifacts.path(f"jobs/{job_id}/1/checkpoints")
        eventually(lambda: (folder / f"step-{recorded[0][-1]['step'] + 15}").exists())
        attempts.lose(db, job, "Reaped.", max_attempts=3)
    working.result()
    assert not processes.is_alive(process)
    assert (client.checkpoints(job_id), client.metrics(job_id)) == recorded
    assert all((folder / f"step-{checkpoint['step']}").exists() for checkpoint in recorded[0])
    assert do(store, attempts.claim, "thread", 1).attempt == 2  # its slot is free again
    do(store, attempts.release, attempts.Claim(job_id, 2, 0))
