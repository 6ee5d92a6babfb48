"""A small file system in a mount namespace of the service's own is filled to its last byte."""

import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.api.problems import refusal
from tests.support import toys
from tests.support.needs import eventually, need
from tests.support.service import TOLMACH, Service
from tolmach.ml.core.events import Saved

RECIPE = toys.recipe("m", max_updates=400, batch_tokens=100, checkpoint_every=10, num_validations=1)
ON_A_SMALL_DISK = 'mount -t tmpfs -o size=100m tmpfs "$0" && exec "$1" up --port 0'


@pytest.mark.proof
def test_a_job_fails_clearly_and_resumes_as_if_unbroken(tmp_path, phrasebook, runner):
    apart = ["unshare", "--map-root-user", "--mount"]
    need(subprocess.run([*apart, "true"]).returncode == 0, "user namespaces")
    (artifacts := tmp_path / "home" / "artifacts").mkdir(parents=True)
    command = [*apart, "sh", "-c", ON_A_SMALL_DISK, artifacts, TOLMACH]
    with Service(tmp_path / "home", command, TOLMACH_MIN_FREE_MEGABYTES="0") as service:  # so that writes do fail
        client, ballast = service.client, Path(f"/proc/{service.process.pid}/root{artifacts}/ballast")
        service.add_corpora(phrasebook)
        job_id = client.submit(RECIPE)["id"]
        eventually(lambda: client.checkpoints(job_id))

        def fill():
            """Again and again, because the job frees its old checkpoints."""
            with suppress(OSError), ballast.open("ab", buffering=0) as file:
                while True:
                    file.write(bytes(1 << 20))
            return client.job(job_id)["state"] not in {"queued", "running"}

        eventually(fill)
        assert "The disk is full" in client.job(job_id)["error"]
        eventually(fill)
        assert "disk is full" in refusal(service.http.post("/files?name=a", content=bytes(20_000_000)), 507)

        ballast.unlink()
        client.wait(client.resume(job_id)["id"])
        assert client.checkpoints(job_id)[-1]["weights_sha256"] == runner(RECIPE).all(Saved)[-1].weights_sha256
