import json
import random
import signal
from types import SimpleNamespace

import pytest

from tests.support import toys
from tolmach.cli.demo.phrasebook import pairs
from tolmach.ml.events import Failed, Measured, Resolved, Sampled, Saved
from tolmach.ml.search.options import SearchOptions
from tolmach.ml.serving.loading import open_translator
from tolmach.ml.training import loop
from tolmach.ml.training.trainer import Trainer
from tolmach.ml.training.validation import TranslationValidator


@pytest.mark.parametrize(("task", "direction"), [("copy", 1), ("reverse", -1)])
def test_a_small_model_learns_to_copy_and_to_reverse(runner, task, direction):
    draw = random.Random(0)
    sequences = list(dict.fromkeys(tuple(draw.choices("abcdefghij", k=draw.randint(3, 7))) for _ in range(6000)))
    examples = [(" ".join(letters), " ".join(letters[::direction])) for letters in sequences]
    runner.add_corpus(task, examples[200:])
    recipe = toys.recipe(task, max_updates=900, learning_rate=0.004, num_validations=1)
    run = runner(recipe | {"data": {"train": task}, "model": toys.MODEL | {"dropout": 0, "num_heads": 4}})

    found = open_translator(run.checkpoint(), "pytorch").translate([s for s, _ in examples[:200]], SearchOptions())
    assert sum(best.text == target for (best,), (_, target) in zip(found, examples, strict=False)) >= 190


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


def test_validations_and_checkpoints_keep_their_rhythm(runner):
    run = runner(toys.recipe("m", max_updates=25, num_validations=None, validate_every=10, checkpoint_every=8))
    assert [(s.step, s.score is not None) for s in run.all(Saved)] == [
        (8, False), (10, True), (16, False), (20, True), (24, False), (25, True),
    ]  # fmt: skip
    assert [s.step for s in run.all(Saved) if s.best][-1] == run.result["best"]["step"]
    assert run.result["best"]["signature"].startswith("nrefs:1|case:mixed|eff:no|tok:13a")
    assert [(s.step, len(s.samples)) for s in run.all(Sampled)] == [(10, 5), (20, 5), (25, 5)]
    assert [m.step for m in run.all(Measured) if "train/tokens_per_second" in m.values] == [10, 20, 25]


def test_a_worse_validation_does_not_become_the_best(runner, monkeypatch):
    scores, validate = iter([10.0, 30.0, 20.0]), TranslationValidator.__call__

    def scripted(*arguments):
        validation = validate(*arguments)
        validation.metrics["bleu"] = next(scores)
        return validation

    monkeypatch.setattr(TranslationValidator, "__call__", scripted)
    run = runner(toys.brief("m", num_validations=3))
    assert [(s.score, s.best) for s in run.all(Saved)] == [(10, True), (30, True), (20, False)]
    assert run.result["best"]["step"] == 2


def test_epochs_are_whole(runner):
    result = runner(toys.brief("m", max_updates=None, max_epochs=2) | {"data": {"train": "val", "valid": "val"}}).result
    assert (result["epochs"], result["stop_reason"]) == (2, "max_epochs")


@pytest.fixture
def simulated_clock(monkeypatch):
    """An update takes one second, and a validation `validation_seconds`."""
    clock = SimpleNamespace(now=0.0, update_seconds=1, validation_seconds=5)
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def taking(duration, function):
        def slow(*arguments):
            clock.now += getattr(clock, duration)
            return function(*arguments)

        return slow

    monkeypatch.setattr(Trainer, "update", taking("update_seconds", Trainer.update))
    monkeypatch.setattr(TranslationValidator, "__call__", taking("validation_seconds", TranslationValidator.__call__))
    return clock


def test_minutes_count_validation_and_earlier_attempts(runner, simulated_clock):
    recipe = toys.recipe("m", max_updates=None, max_minutes=1)
    first = runner(recipe)
    for run in (first, runner(recipe, resume_from=first.checkpoint(0).folder)):
        assert (run.result["updates"], run.result["minutes"], run.result["stop_reason"]) == (50, 1, "max_minutes")


def test_slow_validations_do_not_use_up_the_minutes(runner, simulated_clock):
    simulated_clock.validation_seconds = 15
    result = runner(toys.recipe("m", max_updates=None, max_minutes=1, num_validations=10)).result
    assert (result["updates"], result["minutes"]) == (30, 1)


def test_a_stop_during_the_last_validation_saves_the_work_and_the_next_attempt_scores_it(runner):
    def stop(event):
        if isinstance(event, Measured):
            signal.raise_signal(signal.SIGTERM)

    stopped = runner(toys.brief("m"), stop)
    unscored = stopped.events[-1]
    assert (unscored.step, unscored.score, unscored.best) == (3, None, False)
    resumed = runner(toys.brief("m"), resume_from=stopped.checkpoint().folder)
    (scored,) = resumed.all(Saved)
    assert (scored.step, scored.metric, scored.best, scored.weights_sha256) == (
        3,
        "bleu",
        True,
        unscored.weights_sha256,
    )
    assert resumed.result["updates"] == 3


def test_a_stopped_run_resumes_to_the_weights_of_an_unbroken_one(runner):
    def stop_at_20(event):
        if isinstance(event, Measured) and event.step == 20:
            signal.raise_signal(signal.SIGTERM)

    recipe = toys.recipe("m", max_updates=30) | {"data": {"train": "val"}}  # several epochs, with dropout
    unbroken, stopped = runner(recipe), runner(recipe, stop_at_20)
    assert (stopped.events[-1].type, stopped.events[-1].step) == ("saved", 20)
    resumed = runner(stopped.all(Resolved)[0].recipe, resume_from=stopped.checkpoint().folder)
    assert resumed.all(Saved)[-1].weights_sha256 == unbroken.all(Saved)[-1].weights_sha256
    assert resumed.result["best"] == unbroken.result["best"]
    other_seed = runner(recipe | {"training": recipe["training"] | {"seed": 2}})
    assert other_seed.all(Saved)[-1].weights_sha256 != unbroken.all(Saved)[-1].weights_sha256


def test_long_pairs_are_left_out_and_counted(runner):
    runner.add_corpus("uneven", [*pairs(20), ("a " * 300, "b"), ("a", "b " * 2000)])
    recipe = toys.brief("m") | {"data": {"train": "uneven", "valid": "uneven"}}
    result = runner(recipe).result
    assert (result["train_pairs"], result["long_train_pairs"], result["long_valid_pairs"]) == (20, 2, 1)
    assert "Every training pair is longer" in runner(toys.brief("m", max_length=2)).events[-1].error


def test_validation_output_is_an_artifact(runner, phrasebook):
    run = runner(toys.brief("m"))
    records = map(json.loads, (run.plan.folder / "artifacts" / "validation-3.jsonl").read_bytes().splitlines())
    assert [record["reference"] for record in records] == toys.lines(phrasebook["val"][1])


def test_a_crash_is_reported_with_its_reason(runner, monkeypatch):
    monkeypatch.setattr(Trainer, "update", lambda *_: 1 / 0)
    assert runner(toys.brief("m")).events[-1] == Failed(
        error="The job crashed with ZeroDivisionError: division by zero"
    )
