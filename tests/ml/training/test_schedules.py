"""Rates, budgets and the rules that end a run."""

import math

import pytest

from tolmach.ml.training.micro_batches import DataPosition
from tolmach.ml.training.optimization.schedule import Schedule
from tolmach.ml.training.progress import ModelProgress
from tolmach.ml.training.settings import TrainingSettings


def rate(update, total=10**6, **settings):
    schedule = Schedule(TrainingSettings(**{"learning_rate": 1, "warmup_updates": 100} | settings), width=512)
    return schedule.rate(ModelProgress(step=update - 1, fraction=(update - 1) / total))


@pytest.mark.parametrize(("updates", "peak_at"), [(10_000, 300), (100, 21)])
def test_the_linear_rate_rises_and_falls_within_any_budget(updates, peak_at):
    rates = [rate(n, updates, warmup_updates=300) for n in range(1, updates + 1)]
    assert rates[0] == 1 / 300
    assert next(n for n, rate in enumerate(rates, 1) if rate > 0.9999) == peak_at
    assert rates[updates * 6 // 10] == pytest.approx(0.5)
    assert rates[-1] == pytest.approx(1 / (0.8 * updates))


def test_noam_peaks_at_the_end_of_its_warm_up():
    rates = [rate(n, schedule="noam", learning_rate=2, warmup_updates=8000) for n in (1, 7999, 8000, 8001, 32_000)]
    assert max(rates) == rates[2] == pytest.approx(9.8821e-4, rel=1e-4)
    assert (rates[0], rates[4]) == pytest.approx((rates[2] / 8000, rates[2] / 2))


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        ("rsqrt", {1: 0.1, 100: 0.1, 400: 0.05}),
        ("inverse_sqrt", {1: 0.01, 100: 1, 400: 0.5}),
        ({"kind": "exponential", "factor": 0.5}, {50: 0.5, 100: 1, 103: 0.125}),
        ("cosine", {50: 0.5, 100: 1, 200: (1 + math.sqrt(0.5)) / 2, 300: 0.5, 500: 0, 600: 0}),
        ({"kind": "cosine", "cycles": 2}, {200: 0.5, 299: 6.1684e-5, 300: 1, 400: 0.5, 500: 0}),
    ],
)
def test_by_hand(schedule, rates):
    assert {n: rate(n, 500, schedule=schedule) for n in rates} == pytest.approx(rates, rel=1e-4)


@pytest.mark.parametrize(("metric", "sign"), [("loss", 1), ("chrf", -1)])
def test_a_plateau_lowers_the_rate_once_per_validation(metric, sign):
    plateau = {"kind": "plateau", "patience": 1, "metric": metric}
    settings = TrainingSettings(schedule=plateau, learning_rate=1, warmup_updates=1, selection_metric="bleu")
    progress, rates = ModelProgress(), []
    for score in (3, 2, 2.5, 2.4, 2.6, 2.7):
        progress.step += 7
        progress.record_validation({metric: sign * score, "bleu": progress.step}, 0, settings)
        progress = ModelProgress.model_validate_json(progress.model_dump_json())
        rates.append(Schedule(settings, 512).rate(progress))
    assert rates == [1, 1, 1, 0.5, 0.5, 0.25]


def test_early_stopping_wants_strict_improvement_but_waits_for_the_first_epoch():
    settings = TrainingSettings(early_stopping={"patience": 2, "metric": "wer"}, selection_metric="loss")
    progress, reasons = ModelProgress(), []
    for epochs, score in [(0.2, 9), (0.4, 9), (0.6, 9), (1.2, 8), (1.4, 8), (1.6, 8)]:
        progress.position = DataPosition(epochs_done=epochs)
        progress.record_validation({"wer": score}, 0, settings)
        reasons.append(progress.stop_reason)
    assert reasons == [None] * 5 + ["early_stopping"]


def test_the_nearest_limit_is_the_budget():
    progress, budget = ModelProgress(), TrainingSettings(max_updates=10, max_epochs=2, max_minutes=1)
    fractions = []
    for progress.step, (epochs, seconds) in enumerate([(0.1, 1), (1.0, 2), (1.1, 45), (1.2, 99)], 1):
        progress.advance(DataPosition(epochs_done=epochs), seconds, budget)
        fractions.append(progress.fraction)
    assert (fractions, progress.stop_reason) == ([0.1, 0.5, 0.75, 1], "max_minutes")
