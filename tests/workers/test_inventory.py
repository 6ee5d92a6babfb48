import pytest

from tests.support import toys
from tests.support.needs import eventually
from tests.support.processes import thaw_once_told_to_stop
from tests.support.service import Service


def frozen_ranks(service):
    """Return the jobs' processes, each frozen before it finds that its GPU is only declared."""
    for rank in (ranks := service.ranks()):
        rank.suspend()
    return ranks


@pytest.mark.slow
def test_a_worker_with_four_gpus_to_spare_runs_four_jobs_each_on_its_own(tmp_path, phrasebook):
    (tmp_path / "bin").mkdir()  # as a PATH without nvidia-smi, so that the declaration is all there is
    inventory = {"TOLMACH_GPUS": "90,91,92,93,94", "TOLMACH_SERVING_GPU": "92", "PATH": str(tmp_path / "bin")}
    with Service(tmp_path / "home", **inventory) as service:
        service.add_corpora(phrasebook)
        client = service.client
        ids = [client.submit(toys.endless("m") | {"resources": {"device": "auto"}})["id"] for _ in range(5)]
        ranks = eventually(lambda: len(frozen := frozen_ranks(service)) == 4 and frozen)
        assert sorted(rank.environ()["CUDA_VISIBLE_DEVICES"] for rank in ranks) == ["90", "91", "93", "94"]

        (worker,) = client.workers()
        assert (worker["state"], worker["free_gpus"], worker["serving_gpu"]) == ("ready", 0, "92")
        assert sorted(gpu["job"] for gpu in worker["gpus"]) == sorted(worker["jobs"]) == sorted(ids[:4])
        assert "0 of 4" in service.run("workers").stdout
        assert "Number 1 in line. It needs a GPU on one worker" in service.run("jobs").stdout
        for job_id in ids[::-1]:
            client.cancel(job_id)
        for rank in ranks:
            thaw_once_told_to_stop(rank)
        eventually(lambda: client.workers()[0]["free_gpus"] == 4)
        assert service.ranks() == []

        job = service.job_in(client.resume(ids[0])["id"], "failed")  # it does not fall back to the CPU
        assert job["error"].startswith("The job is to run on a GPU, but CUDA does not work")
        assert (job["resolved_recipe"], client.checkpoints(job["id"])) == (None, [])
