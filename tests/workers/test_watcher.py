"""A worker's part of a job, run in a thread of the test, which can so pull the ground from under it."""

import os
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace

import psutil
import pytest

from tests.store.rows import add_worker, do
from tests.support import processes, toys
from tests.support.needs import eventually
from tests.support.service import Service
from tolmach.ml.training.checkpoints.checkpoint import WEIGHTS, Checkpoint
from tolmach.scheduler import queue
from tolmach.store.files import Upload
from tolmach.store.installation import Store
from tolmach.store.jobs import attempts, jobs
from tolmach.store.models import checkpoints
from tolmach.store.settings import ServiceSettings
from tolmach.workers import process as job_process
from tolmach.workers import supervisor
from tolmach.workers.runner import run_next_job

# Each process of a job loads this as it starts. Its saves then wait for the disk while the file `busy` is there.
SLOW_DISK = """
import os, time

def fsync(descriptor, real=os.fsync):
    while os.path.exists(os.path.join(os.path.dirname(__file__), "busy")):
        time.sleep(0.1)
    real(descriptor)

os.fsync = fsync
"""


def is_saving(store, job_id):
    return any(store.artifacts.path(f"jobs/{job_id}/1/checkpoints").glob(".*.draft"))


@pytest.fixture(scope="module")
def idle_service(tmp_path_factory, phrasebook):
    with Service(tmp_path_factory.mktemp("watching") / "home", TOLMACH_CPU_SLOTS="0") as running:
        running.add_corpora(phrasebook)
        yield running


@pytest.fixture
def at_work(idle_service):
    """Yield the store, the job's id, its process and the worker's thread, once there is a checkpoint."""
    store, shutting_down = Store(ServiceSettings(home=idle_service.home)), threading.Event()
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


def test_a_cancelled_run_that_hangs_is_killed(idle_service, at_work, monkeypatch):
    store, job_id, process, working = at_work

    def freeze_between_saves():
        process.resume()
        time.sleep(0.05)
        process.suspend()
        eventually(lambda: process.status() == psutil.STATUS_STOPPED)
        return not is_saving(store, job_id)

    eventually(freeze_between_saves)
    monkeypatch.setattr(job_process, "IDLE_SECONDS", 1)
    idle_service.client.cancel(job_id)
    working.result()
    assert (idle_service.outcomes(job_id), processes.is_alive(process)) == (["cancelled"], False)


@pytest.mark.slow
@pytest.mark.parametrize(("outcome", "num_processes"), [("cancelled", 1), ("interrupted", 2)])
def test_a_job_that_is_stopped_has_as_long_as_its_save_takes(
    idle_service, tmp_path, monkeypatch, outcome, num_processes
):
    (tmp_path / "sitecustomize.py").write_text(SLOW_DISK)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("TORCH_ELASTIC_SHUTDOWN_TIMEOUT", "1")  # in place of torchrun's 30 seconds
    client, store, shutting_down = (
        idle_service.client,
        Store(ServiceSettings(home=idle_service.home)),
        threading.Event(),
    )
    add_worker(store, "thread", address="127.0.0.1")
    job_id = client.submit(toys.endless("m") | {"resources": {"device": "cpu", "processes": num_processes}})["id"]
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(run_next_job, store, "thread", shutting_down)
        try:
            idle_service.job_when(job_id, lambda job: job["progress"]["step"])
            (tmp_path / "busy").touch()
            if outcome == "cancelled":
                client.cancel(job_id)
            else:
                shutting_down.set()
            eventually(lambda: is_saving(store, job_id))
            with monkeypatch.context() as patch:
                patch.setattr(job_process, "IDLE_SECONDS", 0)  # only the save itself keeps it alive
                assert not wait([working], timeout=6).done
        finally:
            (tmp_path / "busy").unlink(missing_ok=True)
            shutting_down.set()
    assert idle_service.outcomes(job_id) == [outcome]
    assert [checkpoint["step"] for checkpoint in client.checkpoints(job_id)] == [client.job(job_id)["progress"]["step"]]
    client.cancel(job_id)


def test_a_worker_that_stops_waits_for_a_consumer_whose_job_is_still_saving(monkeypatch):
    monkeypatch.setattr(supervisor, "join_child", lambda consumer, _: saving.append(processes.family(consumer.pid)))
    saving, script = [], "trap '' TERM; sleep 2 & echo started; wait; read never"
    with subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as consumer:
        consumer.stdout.readline()
        supervisor.stop_consumer(consumer, stall_seconds=900)
    assert saving == [[]]  # the grace period began only when the job had gone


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
    assert do(store, queue.claim, "thread", 1).attempt == 2  # its slot is free again
    do(store, attempts.release, attempts.Claim(job_id, 2, 0))
