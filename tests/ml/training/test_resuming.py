"""Stopping, skipping and going on, in this process."""

import pytest
import torch

from tests.ml.training.trainers import Faulty
from tests.support import toys
from tests.support.runner import stop_at
from tolmach.ml.core.events import Failed, Measured, Pruned, RecipeResolved, Saved, Started, Stopped
from tolmach.ml.tasks.train import run as train
from tolmach.ml.tasks.train.run import make_objective
from tolmach.ml.training.checkpoints.checkpoint import TRAINER
from tolmach.ml.training.learner import ModelLearner
from tolmach.ml.training.optimization import loss_scale
from tolmach.ml.training.optimization.muon import Muon

SMALL = {"data": {"train": "val"}}  # epochs of a few updates


@pytest.fixture
def faults(monkeypatch):
    """Of the training batches from now on, after those that are tried first."""

    def plan(*faults):
        monkeypatch.setattr(ModelLearner, "try_largest_batches", lambda _: None)
        monkeypatch.setattr(train, "make_objective", lambda *arguments: Faulty(make_objective(*arguments), faults))

    return plan


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"optimizer": "adam", "schedule": "noam", "accumulation": 3, "moving_average": "simple"},
        {"optimizer": "adafactor", "schedule": "rsqrt", "moving_average": {"start_epoch": 2}},
        {"optimizer": "sgd", "schedule": "cosine", "precision": "bf16", "shuffle": False},
        {"optimizer": "adagrad", "schedule": "inverse_sqrt", "precision": "fp16", "batch_tokens": 100},
        {"optimizer": "rmsprop", "schedule": {"kind": "plateau", "patience": 0, "metric": "sequence_accuracy"}},
    ],
    ids=lambda settings: settings.get("optimizer", "adamw"),
)
def test_twenty_updates_equal_ten_a_stop_and_ten(runner, settings, monkeypatch):
    monkeypatch.setattr(loss_scale, "GROWTH_UPDATES", 4)
    intervals = {"max_updates": 20, "warmup_updates": 3, "num_validations": 5, "learning_rate": None}
    recipe = toys.recipe("m", **intervals | settings) | SMALL
    unbroken, stopped = runner(recipe), runner(recipe, stop_at(10))
    assert (stopped.events[-1], stopped.all(Saved)[-1].step) == (Stopped(), 10)
    resumed = runner(stopped.all(RecipeResolved)[0].recipe, after=stopped)
    assert resumed.all(Saved) == [saved for saved in unbroken.all(Saved) if saved.step > 10]
    assert resumed.result["best"] == unbroken.result["best"]
    states = [run.checkpoint(step=20).manifest.sha256[TRAINER] for run in (resumed, unbroken)]
    assert states[0] == states[1]
    losses = [m.values["valid/loss"] for m in unbroken.all(Measured) if "valid/loss" in m.values]
    assert losses[-1] < losses[0]


def test_another_seed_gives_other_weights(runner):
    assert len({runner(toys.brief("m", seed=seed) | SMALL).all(Saved)[0].weights_sha256 for seed in (1, 2)}) == 2


def test_a_stop_during_the_last_validation_saves_the_work_and_the_next_attempt_scores_it(runner):
    stopped = runner(toys.brief("m"), stop_at(3))
    (unscored,) = stopped.all(Saved)
    assert (unscored.step, unscored.score, unscored.best) == (3, None, False)
    resumed = runner(toys.brief("m"), after=stopped)
    (scored,) = resumed.all(Saved)
    assert (scored.step, scored.best, scored.weights_sha256) == (3, True, unscored.weights_sha256)
    assert resumed.all(Pruned)[-1].dropped == resumed.plan.earlier


def test_a_stop_before_the_average_leaves_it_to_the_next_attempt(runner):
    recipe = toys.brief("m", num_validations=3) | SMALL
    stopped = runner(recipe, stop_at(3, "valid/loss"))
    assert stopped.events[-1] == Stopped()
    resumed = runner(recipe, after=stopped)
    assert [next(iter(measured.values)) for measured in resumed.all(Measured)] == ["average/loss"]
    assert resumed.result["best"] == runner(recipe).result["best"]


@pytest.mark.parametrize(("damaged", "start"), [([9], 8), ([3, 8, 9], 6), ([3, 6, 8, 9], 0)])
def test_damaged_checkpoints_are_passed_over(runner, damaged, start):
    recipe = toys.recipe("m", max_updates=9, num_validations=3, checkpoint_every=8) | SMALL
    first = runner(recipe | {"checkpoints": {"average_best": False}})
    for step in damaged:
        with (first.checkpoint(step=step).folder / "model.safetensors").open("r+b") as file:
            file.seek(-4, 2)
            file.write(b"rot!")
    again = runner(first.plan.recipe, after=first)
    assert (again.all(Started)[0].step, len(again.all(Pruned)[0].dropped)) == (start, len(damaged))
    assert again.all(Saved)[-1].weights_sha256 == first.all(Saved)[-1].weights_sha256


def test_skipped_updates_are_counted_and_take_no_step(runner, faults):
    faults("forward", "nan", None, "nan", "backward_start")
    run = runner(toys.brief("m", max_skips=3, moving_average="simple") | SMALL)
    assert (run.result["updates"], run.result["skipped_updates"]) == (3, {"out_of_memory": 2, "not_finite": 2})
    assert run.all(Measured)[0].values["train/skipped_updates"] == 4


@pytest.mark.parametrize(("fault", "message"), [("nan", "diverged at update 3"), ("forward", "memory at update 3")])
def test_several_skips_in_a_row_fail_with_the_step(runner, faults, fault, message):
    faults(None, None, *[fault] * 5)
    assert message in runner(toys.brief("m") | SMALL).events[-1].error


def test_routine_rescaling_does_not_fail_the_job(runner, monkeypatch):
    monkeypatch.setattr(loss_scale, "INITIAL", 2.0**22)
    result = runner(toys.brief("m", precision="fp16", batch_tokens=50) | SMALL).result
    assert result["skipped_updates"]["overflow"] > 5


def test_a_run_whose_last_update_is_skipped_still_ends_with_a_score(runner, faults):
    sizes = {"max_updates": None, "max_epochs": 1, "batch_tokens": None, "batch_sentences": 100}
    faults(None, "nan")
    run = runner(toys.brief("m", **sizes, checkpoint_every=1) | SMALL)
    assert [(saved.step, saved.best) for saved in run.all(Saved)] == [(1, False), (1, True)]
    faults("nan", "nan")
    assert "diverged at update 1" in runner(toys.brief("m", **sizes) | SMALL).events[-1].error


@pytest.mark.parametrize("intervals", [{"checkpoint_every": 1}, {"num_validations": 3}])
def test_weights_that_are_not_finite_are_never_saved(runner, monkeypatch, intervals):
    step = Muon.step

    def overflowing(optimizer):
        step(optimizer)
        optimizer.param_groups[0]["params"][-1].data[0] = torch.inf

    monkeypatch.setattr(Muon, "step", overflowing)
    run = runner(toys.brief("m", **intervals) | SMALL)
    assert isinstance(run.events[-1], Failed)
    assert "diverged at update 1" in run.events[-1].error
    assert not list(run.plan.folder.rglob("*.safetensors"))
