"""Freeing and deleting the trials that have lost, and a hardening's controls."""

import pytest

from tests.store.rows import do
from tests.workers.test_hardening import hardening, waiting
from tests.workers.test_parents import sweep
from tolmach.store import deletion
from tolmach.store.deletion import free_checkpoints
from tolmach.store.errors import Conflict, NotFound
from tolmach.store.jobs import jobs
from tolmach.store.models import checkpoints, models


def holders(stage, *listed_jobs):
    """Return for each job whether it has a checkpoint."""
    return [bool(do(stage.store, checkpoints.storage_keys, job.id)) for job in listed_jobs]


def finished_sweep(stage):
    """Return its id, and the trials that came first, second and third."""
    job_id = stage.add(sweep(trials=3, parallel=3, prune=False))
    trials = stage.step(job_id)[1]
    for trial, score in zip(trials, (3, 2, 1), strict=True):
        stage.play(trial, "succeeded", [score])
    assert stage.step(job_id)[0].state == "succeeded"
    return job_id, trials


def test_a_sweep_under_way_frees_only_the_trials_that_have_lost_and_still_finds_its_best(stage):
    job_id = stage.add(sweep(trials=5, parallel=5, prune=False))
    beaten, leading, pruned, failed, late = trials = stage.step(job_id)[1]
    with pytest.raises(Conflict, match="may still need"):
        do(stage.store, free_checkpoints, job_id)
    stage.play(beaten, "succeeded", [1])
    stage.play(leading, "succeeded", [2])
    stage.play(pruned, "cancelled", [0], role=pruned.role | {"pruned": True})
    stage.play(failed, "failed", [0])
    stage.step(job_id)
    stage.play(late, "succeeded", [3])  # which the sweep has not seen yet

    assert do(stage.store, free_checkpoints, job_id) == (2, 3)
    assert holders(stage, *trials) == [False, True, False, True, True]
    with pytest.raises(Conflict, match=f"tolmach jobs free {job_id}"):
        do(stage.store, deletion.delete_job, beaten.id)
    assert stage.step(job_id)[0].result["best"]["job"] == late.id
    assert do(stage.store, free_checkpoints, job_id) == (2, 1)
    assert do(stage.store, models.resolve, "m").checkpoint.job_id == late.id


@pytest.mark.parametrize("use", ["named by a job", "served"])
def test_a_checkpoint_that_is_in_use_is_kept(stage, use):
    job_id, trials = finished_sweep(stage)
    (saved,) = do(stage.store, checkpoints.in_use, trials[1].id)
    if use == "served":
        do(stage.store, checkpoints.resolve_for_serving, f"m@{saved.id}")
    else:
        stage.add({"kind": "tune", "name": "other", "base": f"m@{saved.id}", "data": {"train": "train"}})
    assert do(stage.store, free_checkpoints, job_id) == (1, 2)
    assert holders(stage, *trials) == [True, True, False]


def test_one_losing_trial_can_be_freed_or_deleted_but_not_the_winner(stage):
    job_id, (first, second, third) = finished_sweep(stage)
    assert do(stage.store, free_checkpoints, third.id) == (1, 0)
    assert holders(stage, first, second, third) == [True, True, False]
    do(stage.store, deletion.delete_job, second.id)
    with pytest.raises(NotFound):
        do(stage.store, jobs.get, second.id)
    with pytest.raises(Conflict, match="holds the model m:1"):
        do(stage.store, deletion.delete_job, first.id)
    assert len(stage.step(job_id)[0].result["trials"]) == 3


def test_a_control_is_freed_once_the_report_is_written(stage):
    control = waiting(stage, job_id := hardening(stage))["clean"]
    stage.play(control, "succeeded", [1])
    attacks = waiting(stage, job_id).values()
    for action in (free_checkpoints, deletion.delete_job):
        with pytest.raises(Conflict):
            do(stage.store, action, control.id)
    for attack in attacks:
        stage.attacked(attack, 30, 20)
    assert stage.step(job_id)[0].state == "succeeded"

    assert do(stage.store, free_checkpoints, job_id) == (1, 1)
    do(stage.store, deletion.delete_job, control.id)
    with pytest.raises(Conflict, match="is deleted with that"):
        do(stage.store, deletion.delete_job, attack.id)
    assert do(stage.store, models.resolve, "m:2").checkpoint.job_id == job_id
