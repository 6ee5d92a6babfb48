"""What validation measures, and what follows from it."""

import json
import math
import signal
import time
from types import SimpleNamespace

import pytest
import torch
from sacrebleu.metrics.ter import TER
from safetensors.torch import load_file

from tests.ml.training.trainers import cross_entropy
from tests.support import toys
from tolmach.cli.demo.phrasebook import pairs
from tolmach.ml.core import events
from tolmach.ml.core.events import Measured, RecipeResolved, Sampled, Saved
from tolmach.ml.data.batches.pairs import PairBatch
from tolmach.ml.families.checkpoint import load_network
from tolmach.ml.training.checkpoints.weights import load_mean_weights
from tolmach.ml.training.validation.pairs import PairValidator

SMALL = {"data": {"train": "val"}}


@pytest.fixture
def scripted(monkeypatch):
    def script(*scores):
        remaining, validate = iter(scores), PairValidator.__call__

        def with_score(*arguments):
            validation = validate(*arguments)
            validation.metrics["chrf"] = next(remaining)
            return validation

        monkeypatch.setattr(PairValidator, "__call__", with_score)

    return script


def validations(run):
    points = [(m.step, {name.removeprefix("valid/"): v for name, v in m.values.items()}) for m in run.all(Measured)]
    return {step: values for step, values in points if "loss" in values}


def test_validations_and_checkpoints_keep_their_intervals(runner):
    run = runner(toys.recipe("m", max_updates=25, num_validations=None, validate_every=10, checkpoint_every=8))
    assert [(s.step, s.score is not None) for s in run.all(Saved) if not s.averaged] == [
        (8, False), (10, True), (16, False), (20, True), (24, False), (25, True),
    ]  # fmt: skip
    assert [s.step for s in run.all(Saved) if s.best][-1] == run.result["best"]["step"]
    assert run.result["best"]["signatures"]["bleu"].startswith("nrefs:1|case:mixed|eff:no|tok:13a")
    assert [(s.step, len(s.samples)) for s in run.all(Sampled)] == [(10, 5), (20, 5), (25, 5)]
    assert [m.step for m in run.all(Measured) if "train/tokens_per_second" in m.values] == [10, 20, 25]


def test_validation_output_is_an_artifact(runner, phrasebook):
    run = runner(toys.brief("m"))
    records = map(json.loads, (run.plan.folder / "artifacts" / "validation-3.jsonl").read_bytes().splitlines())
    assert [record["reference"] for record in records] == toys.lines(phrasebook["val"][1])


def test_a_mean_that_only_ties_is_not_kept_and_a_worse_validation_is_not_the_best(runner, scripted):
    scripted(10, 30, 20, 30)
    run = runner(toys.brief("m", num_validations=3) | SMALL)
    assert [(s.score, s.best) for s in run.all(Saved)] == [(10, True), (30, True), (20, False)]
    assert (run.result["best"]["step"], run.all(Measured)[-1].values["average/chrf"]) == (2, 30)


def test_the_mean_of_the_best_is_kept_if_it_scores_higher(runner, scripted):
    scripted(10, 30, 5, 20, 31)
    run = runner(toys.brief("m", max_updates=4, num_validations=4) | SMALL | {"checkpoints": {"keep_best": 3}})
    assert (run.all(Saved)[-1].best, run.result["best"]["averaged"], run.result["best"]["score"]) == (True, True, 31)
    files = [run.checkpoint(step=step).folder / "model.safetensors" for step in (1, 2, 4)]
    model = load_network(run.checkpoint())
    for name, weight in model.named_parameters():
        torch.testing.assert_close(weight, sum(load_file(file)[name] for file in files) / 3)
    load_mean_weights(model, files[:1] * 3)
    assert all(weight.equal(load_file(files[0])[name]) for name, weight in model.named_parameters())


def test_a_checkpoint_holds_the_moving_average_that_was_scored(runner):
    runner.add_corpus("ten", pairs(10))
    recipe = toys.recipe("m", max_updates=6, num_validations=1) | {"data": {"train": "val", "valid": "ten"}}
    plain, averaged = (runner(recipe | {"training": recipe["training"] | {"moving_average": m}}) for m in (None, {}))
    checkpoint = averaged.checkpoint()
    batch = PairBatch.of([tuple(map(checkpoint.tokenizer().encode, pair)) for pair in pairs(10)])
    loss = cross_entropy(load_network(checkpoint), 0)(batch)
    assert loss.total.item() / loss.count == pytest.approx(validations(averaged)[6]["loss"], rel=1e-5)
    assert validations(averaged)[6]["loss"] > validations(plain)[6]["loss"]
    trained = load_file(checkpoint.folder / "trainer.safetensors")
    assert all(trained[f"weights/{name}"].equal(w) for name, w in load_network(plain.checkpoint()).named_parameters())


def test_all_that_is_asked_for_or_watched_is_measured_once_decoding_has_begun(runner):
    recipe = toys.brief("m", num_validations=3, selection_metric="cer", early_stopping={"metric": "ter"})
    run = runner(recipe | SMALL | {"validation": {"metrics": ["wer"], "decode_after": 2, "batch_sentences": 3}})
    by_step = validations(run)
    assert [list(by_step[step]) for step in (1, 2)] == [
        ["loss", "perplexity"],
        ["loss", "perplexity", "wer", "cer", "ter"],
    ]
    assert by_step[1]["perplexity"] == pytest.approx(math.exp(by_step[1]["loss"]))
    assert [saved.score for saved in run.all(Saved)][:3] == [None, by_step[2]["cer"], by_step[3]["cer"]]
    assert run.all(RecipeResolved)[0].recipe["validation"]["batch_tokens"] is None


@pytest.mark.parametrize("metric", ["bleu", "loss"])
def test_a_run_that_stops_early_before_its_first_decoding_still_decodes_once(runner, metric):
    stalled = {"learning_rate": 1e-30, "early_stopping": {"metric": "loss", "patience": 1}, "batch_tokens": 10**4}
    recipe = toys.recipe("m", **stalled, num_validations=None, validate_every=1, selection_metric=metric) | SMALL
    run = runner(recipe | {"validation": {"decode_after": 99}})
    assert (run.result["stop_reason"], run.result["best"]["step"]) == ("early_stopping", 2)
    assert [(m.step, "valid/bleu" in m.values) for m in run.all(Measured) if "valid/loss" in m.values] == [
        (1, False),
        (2, True),
    ]


def test_a_batch_that_is_too_large_for_validation_is_halved(runner, monkeypatch):
    whole, measure = runner(toys.brief("m") | SMALL), PairValidator._measure
    for room in (3, 0):

        def cramped(validator, group, decode, room=room):
            if len(group) > room:
                raise torch.OutOfMemoryError
            return measure(validator, group, decode)

        monkeypatch.setattr(PairValidator, "_measure", cramped)
        run = runner(toys.brief("m") | SMALL)
        if room:
            assert validations(run)[3] == pytest.approx(validations(whole)[3])
    assert "out of memory on the one pair of line" in run.events[-1].error


def test_slow_scoring_shows_life_and_can_be_stopped(runner, monkeypatch):
    scored, statistics = [], TER._compute_segment_statistics

    def slow(*arguments):
        scored.append(None)
        monkeypatch.setattr(events, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 2 * len(scored)))
        if len(scored) == 4:
            signal.raise_signal(signal.SIGTERM)
        return statistics(*arguments)

    monkeypatch.setattr(TER, "_compute_segment_statistics", slow)
    run = runner(toys.brief("m", selection_metric="ter") | SMALL)
    assert [event.type for event in run.events[-6:]] == ["working"] * 4 + ["saved", "stopped"]
    assert len(scored) == 4


@pytest.mark.parametrize(
    ("settings", "updates"),
    [
        ({"schedule": {"kind": "exponential", "factor": 0.5}, "learning_rate": 0.01, "min_learning_rate": 0.002}, 12),
        ({"schedule": {"kind": "plateau", "patience": 0, "factor": 0.1, "metric": "sequence_accuracy"}}, 24),
    ],
)
def test_a_rate_below_its_floor_ends_the_run_but_not_in_the_warm_up(runner, settings, updates):
    intervals = {"learning_rate": 5e-7, "warmup_updates": 10, "num_validations": None, "validate_every": 8}
    result = runner(toys.recipe("m", **intervals | settings) | SMALL).result
    assert (result["stop_reason"], result["updates"]) == ("min_learning_rate", updates)


def test_further_references_and_the_target_language_reach_the_score(runner):
    runner.add_corpus("two", [(source, target, ("另一个",)) for source, target in pairs(6)], target_language="zh")
    run = runner(toys.brief("m") | {"data": {"train": "two", "valid": "two"}})
    assert run.result["best"]["signatures"]["bleu"].startswith("nrefs:2|case:mixed|eff:no|tok:zh")
