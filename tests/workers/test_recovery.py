"""Each test has a service of its own, to break."""

import httpx

from tests.support import toys
from tests.support.needs import eventually
from tests.support.servers import Postgres, Redis
from tests.support.service import Service, is_alive


def test_a_job_survives_a_shutdown_and_a_sigkill_with_the_weights_of_an_unbroken_run(tmp_path, phrasebook):
    recipe = toys.recipe("tough", max_updates=700, checkpoint_every=50)
    with Service(tmp_path / "home", TOLMACH_LEASE_SECONDS="4") as service:
        service.add_corpora(phrasebook)
        job_id = service.client.submit(recipe)["id"]
        service.job_when(job_id, lambda job: job["progress"]["step"])
        service.stop()
        assert service.process.returncode == 0

        service.start()
        stopped_at = service.client.checkpoints(job_id)[-1]["step"]
        service.job_when(job_id, lambda job: job["progress"]["step"] > stopped_at + 60)
        family = service.descendants()
        assert len(family) == 3  # two consumers and the job
        service.process.kill()
        service.process.wait()
        eventually(lambda: not any(map(is_alive, family)))

        client = service.start().client
        client.wait(job_id)
        outcomes = [attempt["outcome"] for attempt in service.http.get(f"/jobs/{job_id}/attempts").json()["items"]]
        assert outcomes == ["interrupted", "lost", "succeeded"]
        assert [point["step"] for point in client.metrics(job_id)["train/loss"]] == list(range(10, 701, 10))
        unbroken = client.wait(client.submit(recipe)["id"])["id"]
        assert client.checkpoints(job_id)[-1]["weights_sha256"] == client.checkpoints(unbroken)[-1]["weights_sha256"]


def test_restarts_of_redis_and_postgres_lose_no_job(tmp_path, phrasebook):
    with Postgres() as postgres, Redis() as redis:
        servers = {"TOLMACH_DATABASE_URL": postgres.new_database(), "TOLMACH_BROKER_URL": redis.url}
        with Service(tmp_path / "home", TOLMACH_LEASE_SECONDS="16", **servers) as service:
            service.add_corpora(phrasebook)
            redis.stop()
            job_id = service.client.submit(toys.recipe("patient", max_updates=600))["id"]  # its wake-up is lost
            redis.start()
            service.job_when(job_id, lambda job: job["progress"]["step"])

            postgres.stop()
            assert httpx.get(f"{service.url}/health").status_code == 503
            service.wait_for_output("Could not reconcile")
            postgres.start()
            assert service.client.wait(job_id)["attempt"] == 1
            assert len(service.client.metrics(job_id)["train/loss"]) == 60
