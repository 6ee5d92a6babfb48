"""Sweeps and gates."""

import statistics

import pytest

from tests.store.rows import do
from tests.support import toys
from tolmach.ml.core.errors import DISK_FULL
from tolmach.store import dependents
from tolmach.store.errors import Conflict
from tolmach.store.jobs import jobs
from tolmach.store.models import checkpoints, models

RATE = "training.learning_rate"


def sweep(**settings):
    search = {RATE: {"low": 1e-5, "high": 1, "log": True}}
    return {"kind": "sweep", "name": "m", "recipe": toys.recipe("m"), "search": search, **settings}


def test_the_search_closes_in_on_the_best_value_whose_trial_becomes_the_version(stage):
    job_id = stage.add(sweep(trials=25, parallel=1, prune=False))
    for number in range(1, 26):
        job, children = stage.step(job_id)
        assert (job.state, len(children)) == ("running", number)
        rate = children[-1].recipe["training"]["learning_rate"]
        stage.play(children[-1], "succeeded", [-max(rate / 0.01, 0.01 / rate)])
    job, children = stage.step(job_id)
    scores = [trial["score"] for trial in job.result["trials"]]
    assert len(set(scores)) == 25
    assert statistics.median(scores[-15:]) > -6  # of random values, half would be off by more than 18 times
    assert (job.state, job.result["best"]["score"]) == ("succeeded", max(scores))
    found = do(stage.store, models.resolve, "m")
    assert (found.checkpoint.job_id, found.version.sealed) == (job.result["best"]["job"], True)
    assert do(stage.store, models.resolve, found.pinned).version.number == 1


def test_a_trial_behind_the_median_is_pruned_and_one_ahead_is_not(stage):
    job_id = stage.add(sweep(trials=4, parallel=4))
    first, second, poor, good = stage.step(job_id)[1]
    stage.play(first, "succeeded", [1, 10, 20])
    stage.play(second, "succeeded", [1, 14, 22])
    stage.play(poor, "running", [0])
    assert not stage.step(job_id)[1][2].cancel_requested  # one validation says too little
    stage.play(poor, "running", [0, 11])
    stage.play(good, "running", [0, 13])
    assert [child.cancel_requested for child in stage.step(job_id)[1]] == [False, False, True, False]
    stage.play(poor, "cancelled")
    stage.play(good, "failed", error="x")
    assert [t["state"] for t in stage.step(job_id)[0].result["trials"]] == [
        "succeeded",
        "succeeded",
        "pruned",
        "failed",
    ]


def test_a_full_disk_stops_a_sweep_without_spending_its_trials(stage):
    job_id = stage.add(sweep(trials=9, parallel=1))
    stage.play(stage.step(job_id)[1][0], "failed", error=DISK_FULL)
    job, children = stage.step(job_id)
    assert (job.state, job.error, len(children)) == ("failed", DISK_FULL, 1)
    do(stage.store, jobs.resume, job_id)
    job, children = stage.step(job_id)
    assert (job.state, [child.state for child in children]) == ("running", ["queued"])


def test_a_trial_that_its_sweep_has_outlived_needs_nothing_but_its_checkpoint_may_be_needed(stage):
    job_id = stage.add(sweep(trials=2))
    good, pruned = stage.step(job_id)[1]
    stage.play(good, "succeeded", [2])
    stage.play(pruned, "cancelled", [1])
    with pytest.raises(Conflict, match=job_id):
        do(stage.store, dependents.require_corpus_unneeded, "val")
    assert stage.step(job_id)[0].state == "succeeded"
    do(stage.store, dependents.require_corpus_unneeded, "val")
    with pytest.raises(Conflict, match="finished without"):
        do(stage.store, jobs.resume, pruned.id)

    do(stage.store, dependents.require_job_unneeded, job_id)
    (saved,) = do(stage.store, checkpoints.in_use, pruned.id)
    user = stage.add({"kind": "tune", "name": "other", "base": f"m@{saved.id}", "data": {"train": "train"}})
    with pytest.raises(Conflict, match=user):
        do(stage.store, dependents.require_job_unneeded, job_id)


def test_cancelling_a_sweep_cancels_its_trials_and_resuming_it_resumes_them(stage):
    job_id = stage.add(sweep(trials=9, parallel=4))
    _, stopped, slow, by_hand = stage.step(job_id)[1]
    for child in (stopped, slow):
        stage.play(child, "running")
    do(stage.store, jobs.cancel, by_hand.id)
    do(stage.store, jobs.cancel, job_id)
    job, children = stage.step(job_id)
    assert (job.state, [c.state == "cancelled" or c.cancel_requested for c in children]) == ("cancelled", [True] * 4)
    stage.play(stopped, "cancelled")
    do(stage.store, jobs.resume, job_id)
    job, children = stage.step(job_id)
    assert [child.state for child in children] == ["queued", "queued", "running", "cancelled", "queued"]
    assert (job.state, any(child.cancel_requested for child in children)) == ("running", False)


def test_a_sweep_without_a_good_trial_fails_with_the_first_cause(stage):
    search = {"model.width": {"choices": [66, 70]}, "model.num_heads": {"choices": [4, 8]}}
    job_id = stage.add(sweep(trials=2, search=search))
    job = [stage.step(job_id)[0] for _ in range(2)][-1]
    assert job.state == "failed"
    assert "No trial succeeded. model: width must be divisible" in job.error
    do(stage.store, jobs.resume, job_id)
    assert [child.state for child in stage.step(job_id)[1]] == ["failed", "failed"]


@pytest.mark.parametrize(
    ("metric", "target", "other", "promoted"),
    [
        ("bleu", (20, 23, 0.01), (30, 28.5, 0.001), True),
        ("bleu", (20, 23, 0.06), (30, 30, 1), False),
        ("bleu", (20, 17, 0.001), (30, 30, 1), False),
        ("bleu", (20, 23, 0.01), (30, 27.5, 0.5), False),
        ("ter", (50, 40, 0.01), (30, 20, 0.001), True),
        ("ter", (50, 40, 0.01), (30, 33, 0.001), False),
    ],
)
def test_a_gate_wants_a_significant_gain_and_a_bounded_loss(stage, metric, target, other, promoted):
    gate = {"better_on": "new", "keeps": [{"corpus": "old", "max_loss": 2}], "metric": metric}
    stage.add(toys.recipe("m"), score=1)
    second = stage.add(toys.recipe("m") | {"gate": gate}, score=1)
    for child in stage.step(second)[1]:
        assert (stage.compared(child), stage.step(second)[0].state) == (["m:1", "m:2"], "running")
        stage.judge(child, *{"new": target, "old": other}[child.role["corpus"]])
    job = stage.step(second)[0]
    assert (job.state, job.result["gate"]["promoted"], stage.served()) == ("succeeded", promoted, 1 + promoted)
    assert do(stage.store, models.version_of, job).gate == job.result["gate"]


def test_a_gate_compares_again_if_another_version_is_promoted_meanwhile_and_needs_its_evidence(stage):
    for _ in range(2):
        stage.add(toys.recipe("m"), score=1)
    job_id = stage.add(toys.recipe("m") | {"gate": {"better_on": "new"}}, score=1)
    stage.step(job_id)
    do(stage.store, models.promote, "m", 2)
    stale, again = stage.step(job_id)[1]
    assert (stale.state, stage.compared(again)) == ("cancelled", ["m:2", "m:3"])
    stage.play(again, "failed", error="Disk full.")
    assert (stage.step(job_id)[0].error.endswith("Disk full."), stage.served()) == (True, 2)
    do(stage.store, jobs.resume, job_id)
    assert stage.step(job_id)[1][1].state == "queued"
    stage.judge(again, 1, 99, 0.001)
    assert (stage.step(job_id)[0].state, stage.served()) == ("succeeded", 3)


@pytest.mark.parametrize(("attacked", "promoted"), [(26, True), (21, False), (23, False)])
def test_a_gate_can_want_a_gain_under_attack_and_a_bounded_decrease(stage, attacked, promoted):
    stage.add(toys.recipe("m"), score=1)
    wanted = {"corpus": "new", "method": "gradient", "min_gain": 2, "max_decrease": 0.2}
    job_id = stage.add(toys.recipe("m") | {"gate": {"withstands": [wanted]}}, score=1)
    for child in stage.step(job_id)[1]:
        label = do(stage.store, models.resolve, child.recipe["model"]).label
        assert child.recipe["method"]["kind"] == "gradient"
        stage.attacked(child, *{"m:1": (30, 20), "m:2": (22 if attacked == 21 else 30, attacked)}[label])
    verdict = stage.step(job_id)[0].result["gate"]
    assert (verdict["promoted"], stage.served()) == (promoted, 1 + promoted)
    assert verdict["reason"].startswith(f"Under gradient on new, bleu went from 20.0 to {attacked}.0")
    assert verdict["reason"].endswith("The scores of that attack are raw.")


@pytest.mark.parametrize(("raw", "scores"), [(False, (28, 27)), (True, (10, 20))])
def test_a_gate_judges_noise_by_what_is_served_unless_it_is_raw(stage, raw, scores):
    stage.add(toys.recipe("m"), score=1)
    gate = {"withstands": [{"corpus": "new"}], "keeps": [{"corpus": "old", "max_loss": 1}], "raw": raw}
    job_id = stage.add(toys.recipe("m") | {"gate": gate}, score=1)
    children = {child.role.get("side"): child for child in stage.step(job_id)[1]}
    assert children[None].recipe["raw"] is raw
    stage.judge(children[None], 30, 30, 1)
    stage.attacked(children["served"], 30, 10, served=(30, 28))
    stage.attacked(children["candidate"], 30, 20, served=(30, 27))
    verdict = stage.step(job_id)[0].result["gate"]
    check = verdict["checks"][1]
    assert (verdict["promoted"], verdict["raw"], check["raw"]) == (raw, raw, raw)
    assert (check["served"], check["candidate"]) == scores


def test_a_gate_that_the_last_release_began_does_not_take_its_raw_scores_for_served_ones(stage):
    stage.add(toys.recipe("m"), score=1)
    gate = {"better_on": "new", "keeps": [{"corpus": "old", "max_loss": 1}]}
    job_id = stage.add(toys.recipe("m") | {"gate": gate}, score=1)
    finished, waiting = stage.step(job_id)[1]
    for child in (finished, waiting):
        stage.play(child, "queued", role={name: child.role[name] for name in ("corpus", "against")})
    stage.judge(finished, 1, 99, 0.001)

    children = {child.id: child for child in stage.step(job_id)[1]}
    assert [children.pop(child.id).state for child in (finished, waiting)] == ["succeeded", "cancelled"]
    for child in children.values():
        stage.judge(child, 30, 30, 1)
    verdict = stage.step(job_id)[0].result["gate"]
    assert ({check["evaluation"] for check in verdict["checks"]}, verdict["promoted"]) == (set(children), False)
