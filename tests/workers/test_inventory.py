from tests.support import toys
from tests.support.needs import eventually
from tests.support.service import Service


def test_a_worker_with_four_gpus_to_spare_runs_four_jobs_each_on_its_own(tmp_path, phrasebook):
    (tmp_path / "bin").mkdir()  # as a PATH without nvidia-smi, so that the declaration is all there is
    inventory = {"TOLMACH_GPUS": "0,1,2,3,4", "TOLMACH_SERVING_GPU": "2", "PATH": str(tmp_path / "bin")}
    with Service(tmp_path / "home", **inventory) as service:
        service.add_corpora(phrasebook)
        client = service.client
        ids = [client.submit(toys.endless("m") | {"resources": {"device": "auto"}})["id"] for _ in range(5)]
        eventually(lambda: len(service.ranks()) == 4)
        for rank in (ranks := service.ranks()):
            rank.suspend()  # before it finds that the GPU is only declared
        assert sorted(rank.environ()["CUDA_VISIBLE_DEVICES"] for rank in ranks) == ["0", "1", "3", "4"]

        (worker,) = client.workers()
        assert (worker["state"], worker["free_gpus"], worker["serving_gpu"]) == ("ready", 0, "2")
        assert sorted(gpu["job"] for gpu in worker["gpus"]) == sorted(worker["jobs"]) == sorted(ids[:4])
        assert "0 of 4" in service.run("workers").stdout
        assert "Number 1 in line. It needs a GPU on one worker" in service.run("jobs").stdout
        for job_id in ids[::-1]:
            client.cancel(job_id)
        eventually(lambda: client.workers()[0]["free_gpus"] == 4)
        assert service.ranks() == []
