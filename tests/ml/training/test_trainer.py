import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from tests.ml.training.trainers import ALONE, OUT_OF_MEMORY, PAIRS, UNEQUAL, small_trainer, update, weights
from tolmach.ml.data.batches.pairs import PairBatch
from tolmach.ml.training.micro_batches import to_device
from tolmach.ml.training.objectives.objective import Loss
from tolmach.ml.training.optimization import loss_scale
from tolmach.ml.training.settings import TrainingSettings
from tolmach.ml.training.trainer import Trainer


class LeastSquares:
    """A row is an example of two tokens."""

    term_names = ("loss",)

    def __init__(self):
        self.model = nn.Linear(3, 1, bias=False).double()

    def __call__(self, rows):
        total = self.model(rows).square().sum()
        return Loss(total, 2 * len(rows), len(rows), {"loss": total})


def least_squares(**settings):
    objective, plain = LeastSquares(), {"optimizer": "adamw", "weight_decay": 0}
    return Trainer(objective.model, objective, TrainingSettings(**plain | settings), ALONE)


def test_updates_equal_plain_adamw_on_the_clipped_mean_gradient():
    trainer = least_squares(clip_norm=0.5, weight_decay=0.1)
    weight, mean, square = trainer.model.weight.detach()[0].clone(), 0, 0
    norms = []
    for step, scale in enumerate([5, 0.1, 3, 0.2], 1):
        rows = scale * torch.randn(step + 1, 3, dtype=torch.float64)
        gradient = rows.T @ (rows @ weight) / len(rows)
        norms.append(gradient.norm().item())
        gradient *= min(1, 0.5 / norms[-1])
        mean, square = 0.9 * mean + 0.1 * gradient, 0.98 * square + 0.02 * gradient**2
        direction = mean / (1 - 0.9**step) / ((square / (1 - 0.98**step)).sqrt() + 1e-8)
        weight -= 0.01 * step * (direction + 0.1 * weight)

        assert trainer.update([rows], [0], 0.01 * step).gradient_norm == pytest.approx(norms[-1])
        torch.testing.assert_close(trainer.model.weight[0], weight)
    assert min(norms) < 0.5 < max(norms)


@pytest.mark.parametrize(
    ("settings", "step"),
    [
        ({"normalization": "none"}, [2, 8, 32]),
        ({"normalization": "sentences"}, [2 / 3, 8 / 3, 32 / 3]),
        ({"normalization": "tokens"}, [1 / 3, 4 / 3, 16 / 3]),
        ({"clip_value": 2}, [1 / 3, 4 / 3, 2]),
    ],
)
def test_the_whole_update_is_divided_once_and_then_clipped(settings, step):
    trainer = least_squares(optimizer="sgd", **settings)
    nn.init.ones_(trainer.model.weight)
    rows = torch.tensor([1, 2, 4], dtype=torch.float64).diag()
    assert trainer.update([rows[:1], rows[1:]], [0, 0], 1).sums == {"loss": 21}
    assert (1 - trainer.model.weight[0]).tolist() == pytest.approx(step)


def test_sentence_means_weigh_every_sentence_alike():
    singles = [small_trainer() for _ in range(3)]
    for trainer, pair in zip(singles, PAIRS, strict=False):
        update(trainer, [[pair]])
    update(together := small_trainer(normalization="sentence_means"), [PAIRS[:3]])
    torch.testing.assert_close(weights(together), sum(map(weights, singles)) / 3)


@pytest.mark.parametrize(
    ("optimizer", "kind", "settings"),
    [
        ({"kind": "adam", "beta1": 0.5, "beta2": 0.6, "epsilon": 0.1}, "Adam", {"betas": (0.5, 0.6), "eps": 0.1}),
        ("adafactor", "Adafactor", {}),
        ({"kind": "sgd", "momentum": 0.5}, "SGD", {"momentum": 0.5}),
        ({"kind": "adagrad", "initial_accumulator": 0.1}, "Adagrad", {"initial_accumulator_value": 0.1}),
        ({"kind": "rmsprop", "beta2": 0.5, "momentum": 0.2}, "RMSprop", {"alpha": 0.5, "momentum": 0.2}),
    ],
)
def test_an_optimizer_is_torchs_own_with_the_recipes_settings(optimizer, kind, settings):
    trainer = least_squares(optimizer=optimizer, weight_decay=0.1, normalization="none")
    weight = nn.Parameter(trainer.model.weight.detach().clone())
    stock = getattr(torch.optim, kind)([weight], lr=0.05, weight_decay=0.1, **settings)
    for rows in torch.randn(3, 4, 3, dtype=torch.float64):
        trainer.update([rows], [0], 0.05)
        stock.zero_grad()
        (rows @ weight.T).square().sum().backward()
        stock.step()
    torch.testing.assert_close(trainer.model.weight, weight)


@pytest.mark.parametrize("fault", [*OUT_OF_MEMORY, "nan"])
def test_a_fault_leaves_the_weights_alone_and_the_next_update_is_clean(fault):
    trainer, clean = small_trainer(), small_trainer()
    trainer.objective.faults = (None, fault)
    assert update(trainer, UNEQUAL) == ("not_finite" if fault == "nan" else "out_of_memory")
    assert weights(trainer).equal(weights(clean))
    assert update(trainer, UNEQUAL) == update(clean, UNEQUAL)
    assert weights(trainer).equal(weights(clean))


def test_any_other_error_is_not_taken_for_a_lack_of_memory():
    with pytest.raises(RuntimeError, match="shapes"):
        least_squares().update([torch.ones(2, 2, dtype=torch.float64)], [0], 1)


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_half_precision_follows_the_gradient_of_full_precision(precision):
    full, half = (small_trainer(dtype=torch.float32, precision=p) for p in ("fp32", precision))
    start, products = weights(full), set()
    half.model.encoder.layers[0].feed_forward.block.register_forward_hook(lambda *seen: products.add(seen[2].dtype))
    assert update(half, UNEQUAL).sums == pytest.approx(update(full, UNEQUAL).sums, rel=0.01)
    assert products == {{"bf16": torch.bfloat16, "fp16": torch.float16}[precision]}
    assert 0 < (weights(half) - weights(full)).norm() < 0.1 * (start - weights(full)).norm()


def test_the_loss_scale_falls_until_fp16_holds_the_gradient_and_grows_again(monkeypatch):
    monkeypatch.setattr(loss_scale, "GROWTH_UPDATES", 2)
    trainer = small_trainer(dtype=torch.float32, precision="fp16")
    trainer.loss_scale.value, overflows = 2.0**18, 0
    while update(trainer, [PAIRS], rate=1e-9) == "overflow":
        overflows += 1
    assert trainer.loss_scale.value == 2.0 ** (18 - overflows) < 2.0**18
    update(trainer, [PAIRS], rate=1e-9)
    assert trainer.loss_scale.value == 2.0 ** (19 - overflows)


def test_a_gradient_that_no_loss_scale_mends_is_a_fault():
    trainer = small_trainer(dtype=torch.float32, precision="fp16")
    trainer.loss_scale.value, trainer.objective.faults = 2 * loss_scale.SMALLEST, ("nan", "nan")
    assert [update(trainer, UNEQUAL[:1]) for _ in range(2)] == ["overflow", "not_finite"]


def test_activation_checkpointing_keeps_less_and_changes_nothing():
    kept, results = [], []
    for recompute in (False, True):
        trainer, sizes = small_trainer(dropout=0.3, activation_checkpointing=recompute), []
        with torch.autograd.graph.saved_tensors_hooks(lambda t, sizes=sizes: sizes.append(t.numel()) or t, lambda t: t):
            update(trainer, [PAIRS])
        kept.append(len(sizes))
        results.append(weights(trainer))
    assert kept[1] < kept[0] / 2
    assert results[0].equal(results[1])


class StrayTensors(TorchDispatchMode):
    """Operations that mix devices. Many would pass on `meta`, and fail or copy on a GPU."""

    def __init__(self):
        super().__init__()
        self.mixed, self.seen = [], 0

    def __torch_dispatch__(self, operation, _types, arguments=(), options=None):
        tensors = [leaf for leaf in tree_leaves((arguments, options)) if isinstance(leaf, torch.Tensor) and leaf.dim()]
        self.seen += 1
        if len({tensor.device for tensor in tensors}) > 1:
            self.mixed.append(operation)
        return operation(*arguments, **options or {})


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"optimizer": "rmsprop", "activation_checkpointing": True},
        {"optimizer": "adagrad", "normalization": "sentence_means"},
    ],
)
def test_an_update_stays_on_its_device_and_reads_nothing_back_but_its_statistics(settings):
    """A tensor on `meta` has no values, so whatever would make the host wait for a GPU raises here."""
    trainer = small_trainer(device="meta", dtype=torch.float32, dropout=0.1, clip_value=1, **settings)
    batches = [to_device(PairBatch.of(pairs), trainer.device) for pairs in UNEQUAL[:2]]
    with StrayTensors() as strays:
        statistics = trainer.accumulate_gradients(batches, [0, 1])
        trainer._step(divisor=10, norm=2, learning_rate=0.1)
    assert (statistics.device.type, strays.mixed) == ("meta", [])
    assert strays.seen > 500
