"""The `train` job, on files."""

import random
from types import SimpleNamespace

import pytest
import torch

from tests.support import toys
from tests.support.runner import Run
from tolmach.cli.demo.phrasebook import pairs
from tolmach.ml.core.events import Failed, Sampled, Saved
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.serving.engines import open_translator
from tolmach.ml.tasks.train.run import with_shared_precision
from tolmach.ml.training.distributed import process_group as clock_module
from tolmach.ml.training.settings import TrainingSettings
from tolmach.ml.training.trainer import Trainer
from tolmach.ml.training.validation.pairs import PairValidator


@pytest.mark.slow
@pytest.mark.parametrize(("task", "direction"), [("copy", 1), ("reverse", -1)])
def test_a_small_model_learns_to_copy_and_to_reverse(runner, task, direction):
    draw = random.Random(0)
    sequences = list(dict.fromkeys(tuple(draw.choices("abcdefghij", k=draw.randint(3, 7))) for _ in range(6000)))
    examples = [(" ".join(letters), " ".join(letters[::direction])) for letters in sequences]
    runner.add_corpus(task, examples[200:])
    recipe = toys.recipe(task, max_updates=900, learning_rate=0.004, num_validations=1)
    run = runner(recipe | {"data": {"train": task}, "model": toys.MODEL | {"dropout": 0, "num_heads": 4}})

    sources = [source for source, _ in examples[:200]]
    hypotheses = open_translator(run.checkpoint(), "pytorch").translate(sources, SearchOptions())
    assert sum(best.text == target for (best,), (_, target) in zip(hypotheses, examples, strict=False)) >= 190


def test_fifty_pairs_train_under_a_ceiling_of_8000(runner):
    runner.add_corpus("fifty", pairs(50))
    run = runner(toys.brief("m") | {"data": {"train": "fifty"}, "tokenizer": {"vocabulary_size": 8000}})
    assert 400 < run.result["vocabulary_size"] == len(run.checkpoint().tokenizer()) < 1000
    assert (run.result["train_pairs"], run.result["valid_pairs"]) == (48, 2)


def test_held_out_pairs_are_not_learned_from(runner):
    runner.add_corpus("three", [(word, word) for word in ("xxxx", "yyyy", "zzzz")])
    run = runner(toys.brief("m") | {"data": {"train": "three"}})
    (sample,) = run.all(Sampled)[0].samples
    learned = {word for word in ("xxxx", "yyyy", "zzzz") if f"▁{word}" in run.checkpoint().tokenizer().pieces}
    assert learned == {"xxxx", "yyyy", "zzzz"} - {sample.source}


def test_epochs_are_whole(runner):
    result = runner(toys.brief("m", max_updates=None, max_epochs=2) | {"data": {"train": "val", "valid": "val"}}).result
    assert (result["epochs"], result["stop_reason"]) == (2, "max_epochs")


@pytest.fixture
def simulated_clock(monkeypatch):
    """An update takes one second, and a validation `validation_seconds`."""
    clock = SimpleNamespace(now=0.0, update_seconds=1, validation_seconds=5)
    monkeypatch.setattr(clock_module, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def taking(duration, function):
        def slow(*arguments):
            clock.now += getattr(clock, duration)
            return function(*arguments)

        return slow

    monkeypatch.setattr(Trainer, "update", taking("update_seconds", Trainer.update))
    monkeypatch.setattr(PairValidator, "__call__", taking("validation_seconds", PairValidator.__call__))
    return clock


def test_minutes_count_validation_and_earlier_attempts(runner, simulated_clock):
    recipe = toys.recipe("m", max_updates=None, max_minutes=1) | {"checkpoints": {"average_best": True}}
    first = runner(recipe)
    for run in (first, runner(recipe, after=Run(first.plan, first.all(Saved)[:1]))):  # the third scores the mean
        assert (run.result["updates"], run.result["minutes"], run.result["stop_reason"]) == (45, 1, "max_minutes")


def test_slow_validations_do_not_use_up_the_minutes(runner, simulated_clock):
    simulated_clock.validation_seconds = 15
    recipe = toys.recipe("m", max_updates=None, max_minutes=1, num_validations=10)
    result = runner(recipe | {"checkpoints": {"average_best": False}}).result
    assert (result["updates"], result["minutes"]) == (30, 1)


def test_a_checkpoint_comes_every_ten_minutes_by_default(runner, simulated_clock):
    simulated_clock.update_seconds = 200
    run = runner(toys.brief("m", max_updates=8))
    assert [saved.step for saved in run.all(Saved)] == [3, 6, 8]


def test_long_pairs_are_left_out_and_counted(runner):
    runner.add_corpus("uneven", [*pairs(20), ("a " * 300, "b"), ("a", "b " * 2000)])
    recipe = toys.brief("m") | {"data": {"train": "uneven", "valid": "uneven"}}
    result = runner(recipe).result
    assert (result["train_pairs"], result["long_train_pairs"], result["long_valid_pairs"]) == (20, 2, 1)
    assert "Every training pair of 'train' is longer" in runner(toys.brief("m", max_length=2)).events[-1].error


def test_a_crash_is_reported_with_its_reason(runner, monkeypatch):
    monkeypatch.setattr(Trainer, "update", lambda *_: 1 / 0)
    assert runner(toys.brief("m")).events[-1] == Failed(
        error="The job crashed with ZeroDivisionError: division by zero"
    )


@pytest.mark.parametrize(
    ("device", "has_bfloat16", "expected"),
    [("cpu", [True, True], "bf16"), ("cpu", [True, False], "fp32"), ("cuda", [False, False], "bf16")],
)
def test_a_process_group_computes_in_bfloat16_only_if_all_its_cpus_can(device, has_bfloat16, expected):
    process_group = SimpleNamespace(gather=lambda _: has_bfloat16)
    assert (
        with_shared_precision(TrainingSettings(precision="bf16"), torch.device(device), process_group).precision
        == expected
    )
