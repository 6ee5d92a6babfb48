"""The report of a hardening."""

from tests.store.rows import do
from tests.support import toys
from tolmach.store.jobs import jobs
from tolmach.store.models import checkpoints, models
from tolmach.store.tables import Checkpoint


def hardening(stage, **settings):
    stage.add(toys.recipe("m"), score=1)
    fields = {"data": {"train": "train", "valid": "val"}, "training": {"max_minutes": 5}, "harden": settings}
    return stage.add({"kind": "tune", "name": "m", "base": "m"} | fields, score=1)


def waiting(stage, job_id):
    children = stage.step(job_id)[1]
    return {" ".join(child.role.values()): child for child in children if child.state == "queued"}


def test_base_hardened_and_controls_each_get_a_fresh_attack_and_the_old_one(stage):
    job_id = hardening(stage, method="gradient", test="test", controls=["clean", "random"])
    first = waiting(stage, job_id)
    assert first.keys() == {"clean", "random", "base gradient", "hardened gradient"}
    assert [first[kind].recipe["training"]["max_updates"] for kind in ("clean", "random")] == [7, 7]
    assert (first["clean"].recipe["harden"], first["clean"].recipe["training"]["max_minutes"]) == (None, None)
    assert first["random"].recipe["harden"]["method"]["kind"] == "random"
    stage.play(first["clean"], "succeeded", [1])
    stage.play(first["random"], "cancelled")
    stage.attacked(first["base gradient"], 30, 20)
    stage.attacked(first["hardened gradient"], 29.5, 26)

    second = waiting(stage, job_id)
    assert second.keys() == {"clean_control gradient", "hardened replay", "clean_control replay"}
    assert second["hardened replay"].recipe["method"]["job"] == first["base gradient"].id
    makers = [
        do(stage.store, models.resolve, second[name].recipe["model"]).checkpoint.job_id for name in sorted(second)
    ]
    assert makers == [first["clean"].id, first["clean"].id, job_id]
    for name, attacked in {"clean_control gradient": 21, "hardened replay": 28, "clean_control replay": 22}.items():
        stage.attacked(second[name], 31, attacked)
    job = stage.step(job_id)[0]
    base, hardened, control = (report := job.result["hardening"])["models"].values()
    assert (job.state, report["corpus"], base["attacked"]["bleu"]) == ("succeeded", "test", 20)
    assert (hardened["won_back"], hardened["clean_cost"], hardened["replayed"]["bleu"]) == (0.6, 0.5, 28)
    assert (control["won_back"], control["clean_cost"]) == (0.1, -1)


def test_a_control_that_never_beat_its_start_is_reported_by_its_last_checkpoint(stage):
    control = waiting(stage, job_id := hardening(stage))["clean"]
    with stage.store.transaction() as db:
        for step in (0, 7):
            facts = {"attempt": 1, "averaged": False, "weights_sha256": "", "storage_key": str(step), "score": -step}
            checkpoints.add(db, jobs.get(db, control.id), Checkpoint(job_id=control.id, step=step, **facts), not step)
    stage.play(control, "succeeded")
    attacked = waiting(stage, job_id)["clean_control noise"].recipe["model"]
    assert do(stage.store, models.resolve, attacked).checkpoint.step == 7


def test_a_failed_attack_fails_the_job_and_is_tried_again_when_that_resumes(stage):
    children = waiting(stage, job_id := hardening(stage, controls=[]))
    stage.attacked(children["base noise"], 30, 20)
    stage.play(children["hardened noise"], "failed", error="Disk full.")
    assert stage.step(job_id)[0].error.endswith("Disk full.")
    do(stage.store, jobs.resume, job_id)
    (again,) = waiting(stage, job_id).values()
    stage.attacked(again, 30, 30)
    assert stage.step(job_id)[0].result["hardening"]["models"]["hardened"]["won_back"] == 1
