"""Each test has a service of its own, to break."""

import os
import subprocess
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import psutil
import pytest

from tests.support import processes, toys, web
from tests.support.needs import eventually
from tests.support.servers import Postgres, Redis
from tests.support.service import TOLMACH, Service
from tolmach.ml.core.events import Measured, Saved

LEASE_SECONDS, UPDATES = 6, 160
# Dropout is on. Saves are many, so that one can be caught halfway, and fall between the points of the curves.
RECIPE = toys.recipe("tough", max_updates=UPDATES, batch_tokens=100, checkpoint_every=7)


def assert_as_if_unbroken(service, job_id, runner):
    # One process that accumulates two batches makes the same sums as two processes, to the bit.
    unbroken, client = runner(RECIPE | {"training": RECIPE["training"] | {"accumulation": 2}}), service.client
    client.wait(job_id)
    assert client.checkpoints(job_id)[-1]["weights_sha256"] == unbroken.all(Saved)[-1].weights_sha256
    curves = client.metrics(job_id)
    for name in ("train/loss", "train/gradient_norm", "train/tokens", "valid/loss"):
        points = [(event.step, event.values[name]) for event in unbroken.all(Measured) if name in event.values]
        assert [(point["step"], point["value"]) for point in curves[name]] == points
    assert len(curves["train/loss"]) == UPDATES // 10


def frozen_after_a_save(service, job_id, attempt, more_processes=list):
    """Return the attempt's ranks once it has a recorded checkpoint. Rank 0 is frozen, so the job gets no further."""
    folder = service.home / "artifacts" / "jobs" / job_id / str(attempt) / "checkpoints"
    eventually(lambda: len(list(folder.glob("step-*"))) > 1)  # so the first has been reported
    ranks = processes.ranks(service.descendants() + more_processes())
    ranks[0].suspend()
    service.job_when(job_id, lambda _: any(c["attempt"] == attempt for c in service.client.checkpoints(job_id)))
    return ranks


def hold_back_past_a_lease(service, job_id, worker):
    """Keep a new worker's consumers from starting, as a busy machine does, while a node is reserved for it."""

    def both_consumers():
        started = processes.consumers(processes.family(worker.pid))
        return started if len(started) == 2 else None

    consumers = eventually(both_consumers)
    for consumer in consumers:
        consumer.suspend()
    try:
        reserved_at = datetime.fromisoformat(eventually(lambda: service.attempts(job_id))[0]["started_at"])
        eventually(lambda: datetime.now(UTC) - reserved_at > timedelta(seconds=1.5 * LEASE_SECONDS))
    finally:
        for consumer in consumers:
            consumer.resume()


def freeze_in_a_save(leader, folder):
    leader.resume()
    while True:
        if any(folder.glob(".*.draft")):
            leader.suspend()
            while leader.status() != psutil.STATUS_STOPPED:
                pass
            if any(folder.glob(".*.draft")):
                return
            leader.resume()
        assert processes.is_alive(leader)


@pytest.mark.slow
def test_a_job_of_two_processes_survives_every_kill_with_the_weights_of_an_unbroken_run(tmp_path, phrasebook, runner):
    with Service(tmp_path / "home", TOLMACH_LEASE_SECONDS=str(LEASE_SECONDS)) as service:
        service.add_corpora(phrasebook)
        job_id = service.client.submit(RECIPE | {"resources": {"device": "cpu", "processes": 2}})["id"]
        folder = service.home / "artifacts" / "jobs" / job_id

        ranks = frozen_after_a_save(service, job_id, 1)
        addresses = processes.listening_addresses(service.descendants())
        assert len(addresses) >= 3  # the store, and gloo in each rank
        assert all(address.is_loopback for address in addresses)
        launcher = ranks[1].parent()
        ranks[1].kill()
        ranks[0].resume()
        processes.all_leave([launcher, *ranks])

        ranks = frozen_after_a_save(service, job_id, 2)
        freeze_in_a_save(ranks[0], folder / "2" / "checkpoints")
        everyone = service.descendants()
        service.process.kill()
        ranks[0].kill()
        service.process.wait()
        processes.all_leave(everyone)
        assert any((folder / "2" / "checkpoints").glob(".*.draft"))

        ranks = frozen_after_a_save(service.start(), job_id, 3)
        everyone = service.descendants()
        service.process.terminate()
        processes.thaw_once_told_to_stop(ranks[0])
        assert service.process.wait() == 0
        assert not any(map(processes.is_alive, everyone))

        assert_as_if_unbroken(service.start(), job_id, runner)
        assert service.outcomes(job_id) == ["lost", "lost", "interrupted", "succeeded"]
        assert "SIGKILL" in service.attempts(job_id)[0]["error"]
        assert service.ranks() == []
        eventually(lambda: len(list(folder.glob("*/checkpoints/*"))) == len(service.client.checkpoints(job_id)))
        eventually(lambda: not list(folder.glob("*/scratch")))


@pytest.mark.slow
def test_two_workers_share_a_job_and_do_so_again_after_one_is_killed(tmp_path, phrasebook, runner, postgres):
    with ExitStack() as stack:
        servers = {
            "TOLMACH_DATABASE_URL": postgres.new_database(),
            "TOLMACH_BROKER_URL": stack.enter_context(Redis()).url,
        }
        service = stack.enter_context(Service(tmp_path / "home", TOLMACH_LEASE_SECONDS=str(LEASE_SECONDS), **servers))

        def start_worker():
            worker = stack.enter_context(subprocess.Popen([TOLMACH, "worker"], env=os.environ | service.environment))
            stack.callback(worker.terminate)
            return worker

        service.add_corpora(phrasebook)
        two_nodes = {"resources": {"device": "cpu", "nodes": 2}}
        first, second = (service.client.submit(recipe | two_nodes)["id"] for recipe in (toys.brief("m"), RECIPE))
        assert "each of 2 workers, and 1 of the 1 running" in service.client.job(first)["waiting"]["reason"]
        worker = start_worker()
        hold_back_past_a_lease(service, first, worker)
        service.client.wait(first)
        assert service.outcomes(first) == ["succeeded"]
        (attempt,) = service.attempts(first)
        assert len({node["worker"] for node in attempt["nodes"]}) == 2

        ranks = frozen_after_a_save(service, second, 1, lambda: processes.family(worker.pid))
        everyone = processes.family(worker.pid) + ranks
        assert len(ranks) == 2
        worker.kill()
        ranks[0].resume()
        processes.all_leave(everyone)
        eventually(lambda: sorted(w["state"] for w in service.client.workers()) == ["lost", "ready"])
        start_worker()
        assert_as_if_unbroken(service, second, runner)
        assert service.outcomes(second) == ["lost", "succeeded"]
        eventually(lambda: not any(w["jobs"] for w in service.client.workers()))


@pytest.mark.slow
def test_restarts_of_redis_and_postgres_lose_no_job(tmp_path, phrasebook):
    with Postgres() as postgres, Redis() as redis:
        servers = {"TOLMACH_DATABASE_URL": postgres.new_database(), "TOLMACH_BROKER_URL": redis.url}
        with Service(tmp_path / "home", TOLMACH_LEASE_SECONDS="16", **servers) as service:
            service.add_corpora(phrasebook)
            redis.stop()
            job_id = service.client.submit(RECIPE)["id"]  # its wake-up is lost
            redis.start()
            (process,) = frozen_after_a_save(service, job_id, 1)

            postgres.stop()
            redis.stop()
            process.resume()
            assert web.get(f"{service.url}/health").status_code == 503
            service.wait_for_output("Could not reconcile")
            postgres.start()
            redis.start()
            assert service.client.wait(job_id)["attempt"] == 1
            assert len(service.client.metrics(job_id)["train/loss"]) == UPDATES // 10
