from tests.support import toys
from tests.support.service import is_alive


def training(service, name):
    """An endless job, once it has made an update."""
    job_id = service.client.submit(toys.endless(name))["id"]
    service.job_when(job_id, lambda job: job["progress"]["step"])
    return job_id


def test_cancel_ends_the_process_keeps_the_work_and_resume_goes_on(service):
    client, job_id = service.client, training(service, "cancelled")
    (process,) = service.job_processes()
    assert not [name for name in process.environ() if name.startswith("TOLMACH_")]
    client.cancel(job_id)
    step = service.job_in(job_id, "cancelled")["progress"]["step"]
    assert not is_alive(process)
    assert [checkpoint["step"] for checkpoint in client.checkpoints(job_id)] == [step]

    client.resume(job_id)
    assert service.job_when(job_id, lambda job: job["progress"]["step"] > step)["attempt"] == 2
    assert f"from update {step}:" in client.logs(job_id)
    client.cancel(job_id)
    service.job_in(job_id, "cancelled")


def test_cancel_ends_a_process_that_does_not_listen(service):
    job_id = training(service, "frozen")
    (process,) = service.job_processes()
    process.suspend()
    service.client.cancel(job_id)
    service.job_in(job_id, "cancelled")
    assert not is_alive(process)


def test_jobs_that_crash_fail_with_reason_and_log_and_the_worker_takes_the_next(service, phrasebook):
    client, killed = service.client, training(service, "killed")

    # While that job holds the worker, an import does not wait for it.
    before = set(service.home.rglob("examples.jsonl"))
    client.add_corpus("rotten", phrasebook["val"], source_language="de", target_language="en")
    (records,) = set(service.home.rglob("examples.jsonl")) - before
    records.write_text("not what was stored\n" * 10_000)
    crashing = client.submit(toys.brief("crashing") | {"data": {"train": "rotten"}})["id"]
    healthy = client.submit(toys.brief("healthy"))["id"]
    assert client.job(crashing)["state"] == "queued"

    (process,) = service.job_processes()
    process.kill()
    assert "SIGKILL" in service.job_in(killed, "failed")["error"]
    assert "crashed with JSONDecodeError" in service.job_in(crashing, "failed")["error"]
    assert "Traceback" in client.logs(crashing)
    assert client.wait(healthy)["state"] == "succeeded"
