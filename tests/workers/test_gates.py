"""Whom a gate holds a version against, and what it says when it has nobody or too little text."""

import pytest

from tests.store.rows import do
from tests.support import toys
from tolmach.ml.data.corpora.screening import TOO_FEW_UNSEEN
from tolmach.ml.tasks.gate.result import GateVerdict
from tolmach.store.errors import Conflict
from tolmach.store.models import lineage, models

TUNING = {"kind": "tune", "name": "new", "base": "m", "data": {"train": "train", "valid": "val"}}
BOUNDED = {"corpus": "test", "method": "gradient", "max_decrease": 0.2}


@pytest.mark.parametrize(("score", "served"), [(25, 1), (15, None)])
def test_under_a_new_name_a_version_is_held_against_its_base_and_not_served_before_it_passes(stage, score, served):
    stage.add(toys.recipe("m"), score=1)
    job_id = stage.add(TUNING | {"gate": {"better_on": "test"}}, score=1)
    (child,) = stage.step(job_id)[1]
    assert stage.compared(child) == ["m:1", "new:1"]
    assert [version.model_name for version in do(stage.store, models.served_versions)] == ["m"]
    with pytest.raises(Conflict, match=r"has not passed its gate.*tolmach models promote new 1"):
        do(stage.store, models.resolve, "new")
    stage.judge(child, 20, score, 0.001)
    verdict = stage.step(job_id)[0].result["gate"]
    assert (verdict["promoted"], verdict["against"], stage.served("new")) == (bool(served), "m:1", served)
    assert "judged on 60 unseen sentences. Left out: 40 in the training data." in verdict["reason"]


def test_the_base_goes_before_an_unfinished_run_that_nobody_has_chosen(stage):
    stage.add(toys.recipe("m"), score=1)
    with stage.store.transaction() as db:
        assert models.opponent(db, "m", "base@1") == "base@1"
        models.promote(db, "m", 1)
        assert models.opponent(db, "m", "base@1") == "m:1"


def test_a_sweep_is_held_against_its_base_and_its_trials_leave_the_gate_its_half(stage):
    stage.add(toys.recipe("m"), score=1)
    search = {"model.dropout": {"choices": [0, 0.1]}}
    sweep = {"kind": "sweep", "name": "new", "recipe": TUNING, "search": search, "trials": 1}
    job_id = stage.add(sweep | {"gate": {"better_on": "val"}})
    (trial,) = stage.step(job_id)[1]
    assert do(stage.store, lineage.halved_corpora, trial) == ["val"]
    stage.play(trial, "succeeded", [1])
    assert (stage.compared(stage.step(job_id)[1][0]), stage.served("new")) == (["m:1", "new:1"], None)


@pytest.mark.parametrize(
    ("gate", "attacked", "passed", "promoted"),
    [
        ({"better_on": "test"}, None, [], False),
        ({"withstands": [{"corpus": "test"}]}, None, [], False),
        ({"withstands": [BOUNDED]}, 27, [True], True),
        ({"withstands": [BOUNDED]}, 20, [False], False),
        ({"withstands": [BOUNDED], "better_on": "test"}, 27, [True], False),
    ],
)
def test_without_an_opponent_a_version_passes_only_if_no_gain_is_asked_for_and_a_check_has_run(
    stage, gate, attacked, passed, promoted
):
    job_id = stage.add(toys.recipe("m") | {"gate": gate}, score=1)
    for child in stage.step(job_id)[1]:
        stage.attacked(child, 30, attacked)
    job = stage.step(job_id)[0]
    verdict = job.result["gate"]
    assert ([check["passed"] for check in verdict["checks"]], verdict["promoted"]) == (passed, promoted)
    assert (job.state, verdict["against"], stage.served()) == ("succeeded", None, 1 if promoted else None)


@pytest.mark.parametrize(
    ("error_rate", "promoted", "finding"), [(15, True, "significantly better"), (25, False, "worse")]
)
def test_by_an_error_rate_the_lower_score_is_the_better(stage, error_rate, promoted, finding):
    stage.add(toys.recipe("m"), score=1)
    job_id = stage.add(TUNING | {"gate": {"better_on": "test", "metric": "cer"}}, score=1)
    (child,) = stage.step(job_id)[1]
    assert child.recipe["metrics"] == ["cer"]
    stage.judge(child, 20, error_rate, 0.001)
    verdict = stage.step(job_id)[0].result["gate"]
    assert verdict["promoted"] == promoted
    assert f"cer went from 20.0 to {error_rate}.0, which is {finding}" in verdict["reason"]


@pytest.mark.parametrize(("error_rate", "promoted"), [(70, True), (78, False), (90, False)])
def test_under_attack_a_gain_in_an_error_rate_is_a_fall(stage, error_rate, promoted):
    stage.add(toys.recipe("m"), score=1)
    robustness = {"corpus": "test", "method": "gradient", "metric": "wer", "min_gain": 5}
    job_id = stage.add(TUNING | {"gate": {"withstands": [robustness]}}, score=1)
    for child in stage.step(job_id)[1]:
        assert child.recipe["metrics"] == ["wer"]
        stage.attacked(child, 40, 100 - (80 if child.role["side"] == "served" else error_rate))
    verdict = stage.step(job_id)[0].result["gate"]
    assert verdict["promoted"] == promoted
    assert f"wer went from 80.0 to {error_rate}.0, of which the attack caused 10%." in verdict["reason"]


def test_too_few_unseen_sentences_are_a_refusal_and_no_failure(stage):
    stage.add(toys.recipe("m"), score=1)
    job_id = stage.add(toys.recipe("m") | {"gate": {"better_on": "test"}}, score=1)
    stage.play(stage.step(job_id)[1][0], "failed", error=f"{TOO_FEW_UNSEEN} It has 3.")
    job = stage.step(job_id)[0]
    assert (job.state, job.result["gate"]["reason"], stage.served()) == ("succeeded", f"{TOO_FEW_UNSEEN} It has 3.", 1)


def test_a_stored_verdict_is_told_with_what_it_lacked():
    def told(**gate):
        return GateVerdict.model_validate({"promoted": True, "reason": "So."} | gate).summary()

    assert "Served without any check." in told(against=None, checks=[])
    scores = {"evaluation": "1", "metric": "bleu", "served": 1, "candidate": 9, "p_value": 0.01, "max_loss": None}
    check = scores | {"corpus": "val", "passed": True, "warnings": ["All occur in 'train'."]}
    seen = told(against="m:1", checks=[check])
    assert "also judged on sentences that a model had seen.\nval: All occur in 'train'." in seen
