import pytest
import torch
from torch import nn

from tolmach.ml.errors import InputError
from tolmach.ml.objectives.objective import Loss
from tolmach.ml.recipes.training import TrainingSettings
from tolmach.ml.training.batches import Position
from tolmach.ml.training.progress import Best, Progress
from tolmach.ml.training.schedule import learning_rate
from tolmach.ml.training.trainer import Trainer


def least_squares(**settings):
    model = nn.Linear(3, 1, bias=False).double()
    return Trainer(model, lambda rows: Loss(model(rows).square().sum(), len(rows), {}), TrainingSettings(**settings))


def test_updates_equal_plain_adamw_on_the_clipped_mean_gradient():
    trainer = least_squares(clip_norm=0.5, weight_decay=0.1)
    weight, mean, square = trainer.model.weight.detach()[0].clone(), 0, 0
    norms = []
    for step, scale in enumerate([5, 0.1, 3, 0.2], 1):
        rows = scale * torch.randn(step + 1, 3, dtype=torch.float64)
        gradient = 2 * rows.T @ (rows @ weight) / len(rows)
        norms.append(gradient.norm().item())
        gradient *= min(1, 0.5 / norms[-1])
        mean, square = 0.9 * mean + 0.1 * gradient, 0.98 * square + 0.02 * gradient**2
        direction = mean / (1 - 0.9**step) / ((square / (1 - 0.98**step)).sqrt() + 1e-8)
        weight -= 0.01 * step * (direction + 0.1 * weight)

        assert trainer.update(rows, step, 0.01 * step).gradient_norm == pytest.approx(norms[-1])
        torch.testing.assert_close(trainer.model.weight[0], weight)
    assert min(norms) < 0.5 < max(norms)


def test_a_gradient_that_is_not_finite_never_reaches_the_weights():
    trainer = least_squares()
    before = trainer.model.weight.clone()
    with pytest.raises(InputError, match="diverged at update 7"):
        trainer.update(torch.full((1, 3), torch.nan, dtype=torch.float64), 7, 0.01)
    assert trainer.model.weight.equal(before)


@pytest.mark.parametrize(("updates", "peak_at"), [(10_000, 300), (100, 21)])
def test_the_rate_rises_and_falls_within_any_budget(updates, peak_at):
    settings = TrainingSettings(learning_rate=1, warmup_updates=300)
    rates = [learning_rate(settings, n + 1, n / updates) for n in range(updates)]
    assert rates[0] == 1 / 300
    assert next(n for n, rate in enumerate(rates, 1) if rate > 0.9999) == peak_at
    assert rates[updates * 6 // 10] == pytest.approx(0.5)
    assert rates[-1] == pytest.approx(1 / (0.8 * updates))


def test_the_nearest_limit_is_the_budget():
    progress, budget = Progress(), TrainingSettings(max_updates=10, max_epochs=2, max_minutes=1)
    fractions = []
    for epochs, seconds in [(0.1, 1), (1.0, 2), (1.1, 45), (1.2, 99)]:
        progress.advance(Position(epochs_done=epochs), seconds, budget)
        fractions.append(progress.fraction)
    assert fractions == [0.1, 0.5, 0.75, 1]


@pytest.mark.parametrize(("metric", "best_step"), [("bleu", 3), ("loss", 4)])
def test_the_best_follows_the_metric_and_the_newer_wins_a_tie(metric, best_step):
    progress = Progress()
    for step, score in enumerate([5, 3, 5, 3, 4], 1):
        progress.offer(Best(step=step, metric=metric, score=score, metrics={}, signature=""))
    assert progress.best.step == best_step
