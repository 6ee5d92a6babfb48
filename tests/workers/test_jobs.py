import shutil
import signal

from tests.support import toys
from tests.support.needs import eventually
from tests.support.processes import is_alive
from tests.support.service import only_on


def training(service, name, **settings):
    """Submit an endless job, and return its id once it has made an update."""
    job_id = service.client.submit(toys.endless(name, **settings))["id"]
    service.job_when(job_id, lambda job: job["progress"]["step"])
    return job_id


def cancel(service, job_id):
    service.client.cancel(job_id)
    return service.job_in(job_id, "cancelled")["progress"]["step"]


@only_on("postgres")
def test_cancel_ends_the_process_keeps_the_work_and_resume_goes_on(service):
    client, job_id = service.client, training(service, "cancelled")
    (process,) = service.ranks()
    assert not [name for name in process.environ() if name.startswith("TOLMACH_")]
    step = cancel(service, job_id)
    assert not is_alive(process)
    assert [checkpoint["step"] for checkpoint in client.checkpoints(job_id)] == [step]

    client.resume(job_id)
    assert service.job_when(job_id, lambda job: job["progress"]["step"] > step)["attempt"] == 2
    assert f"from update {step}:" in client.logs(job_id)
    cancel(service, job_id)


@only_on("sqlite")
def test_sigterm_to_the_job_alone_saves_and_queues_it_again(service):
    job_id = training(service, "nudged")
    service.ranks()[0].send_signal(signal.SIGTERM)
    service.job_when(job_id, lambda job: job["attempt"] == 2)
    cancel(service, job_id)
    assert (service.outcomes(job_id), len(service.client.checkpoints(job_id))) == (["interrupted", "cancelled"], 1)


@only_on("postgres")
def test_a_damaged_and_a_deleted_checkpoint_give_way_to_the_one_before(service):
    client = service.client
    training_settings = {"max_updates": 40, "num_validations": 4, "selection_metric": "loss"}
    recipe = toys.recipe("rotting", **training_settings) | {"checkpoints": {"keep_best": 3, "average_best": False}}
    job_id = client.wait(client.submit(recipe)["id"])["id"]
    before, folder = client.checkpoints(job_id), service.home / "artifacts" / "jobs" / job_id
    eventually(lambda: not (folder / "1/checkpoints/step-10").exists())
    assert [checkpoint["step"] for checkpoint in before] == [20, 30, 40]

    (folder / "1/checkpoints/step-40/trainer.safetensors").write_bytes(b"rot")
    shutil.rmtree(folder / "1/checkpoints/step-30")
    service.sql(f"UPDATE jobs SET state = 'failed' WHERE id = '{job_id}'")  # as if it had ended badly
    client.wait(client.resume(job_id)["id"])
    after = client.checkpoints(job_id)
    assert [(c["attempt"], c["best"]) for c in after] == [(1, False), (2, False), (2, True)]
    assert [c["weights_sha256"] for c in after] == [c["weights_sha256"] for c in before]
    assert "step-40 is damaged" in client.logs(job_id)
    assert [point["step"] for point in client.metrics(job_id)["valid/loss"]] == [10, 20, 30, 40]
    assert client.translate("rotting", "Hund")["checkpoint"] == after[-1]["id"]
    assert len(list(folder.glob("*/checkpoints/*"))) == 3


@only_on("sqlite")
def test_jobs_that_crash_fail_with_reason_and_log_and_the_worker_takes_the_next(service, phrasebook):
    client = service.client
    killed = client.submit(toys.endless("killed"))["id"]
    eventually(service.ranks)

    # While that job holds the worker, an import does not wait for it.
    before = set(service.home.rglob("examples.jsonl"))
    client.add_corpus("rotten", phrasebook["val"], source_language="de", target_language="en")
    (records,) = set(service.home.rglob("examples.jsonl")) - before
    records.write_text("not what was stored\n" * 10_000)
    crashing = client.submit(toys.brief("crashing") | {"data": {"train": "rotten"}})["id"]
    healthy = client.submit(toys.brief("healthy"))["id"]
    assert [client.job(job_id)["waiting"]["position"] for job_id in (crashing, healthy)] == [1, 2]

    for _ in range(3):
        (process,) = eventually(service.ranks)
        process.kill()
        eventually(lambda process=process: not is_alive(process))
    assert "SIGKILL" in service.job_in(killed, "failed")["error"]
    assert service.outcomes(killed) == ["lost", "lost", "failed"]
    assert "crashed with JSONDecodeError" in service.job_in(crashing, "failed")["error"]
    assert "Traceback" in client.logs(crashing)
    assert client.wait(healthy)["state"] == "succeeded"
