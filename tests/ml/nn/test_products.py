"""oneDNN's path, on any CPU, against the plain one."""

import pytest
import torch
from torch import nn

from tests.ml.training.trainers import PAIRS, small_trainer, update, weights
from tolmach.ml.nn import products
from tolmach.ml.nn.products import ROW_STEP, Linear
from tolmach.ml.training.objectives.cross_entropy import CHUNK_ROWS, projected_cross_entropy

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")


@pytest.fixture
def prefer(monkeypatch):
    return lambda onednn: monkeypatch.setattr(products, "prefers_onednn", lambda: onednn)


@pytest.mark.parametrize("rows", [3 * ROW_STEP, 3 * ROW_STEP + 1])
@pytest.mark.parametrize("shape", [(8, 24), (24, 8)])
@pytest.mark.parametrize("half", [False, True])
def test_a_layer_gives_the_plain_output_and_gradients(prefer, rows, shape, half):
    prefer(True)
    layer, states = Linear(*shape), torch.randn(rows, shape[0], requires_grad=True)
    with torch.autocast("cpu", torch.bfloat16, enabled=half):
        rounded = layer(states)
    assert "RoundedLinear" in rounded.grad_fn.name()
    plain, inputs = nn.functional.linear(states, layer.weight, layer.bias), (states, layer.weight, layer.bias)
    actual, expected = (
        [output.clone(), *torch.autograd.grad(output.mul_(2).square().sum(), inputs)] for output in (rounded, plain)
    )
    for tensor, reference in zip(actual, expected, strict=True):
        assert (tensor - reference).norm() < (0.02 if half else 1e-5) * reference.norm()


def test_a_frozen_layer_still_passes_its_gradient_on(prefer):
    prefer(True)
    layer, states = Linear(8, 4).requires_grad_(False), torch.randn(200, 8, requires_grad=True)
    layer(states).sum().backward()
    torch.testing.assert_close(states.grad, layer.weight.sum(0).expand(200, 8))


def test_the_rows_that_round_the_loss_up_add_nothing(prefer):
    inputs = states, weight = [torch.randn(n, 6, requires_grad=True) for n in (CHUNK_ROWS + 130, 11)]
    labels, results = torch.randint(1, 11, (len(states),)), []
    for onednn in (True, False):
        prefer(onednn)
        sums = projected_cross_entropy(states, weight, labels, 0.1)
        results.append([*sums, *torch.autograd.grad(sums[0], inputs)])
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("recompute", [False, True])
def test_a_whole_update_is_the_same(prefer, recompute):
    results = []
    for onednn in (True, False):
        prefer(onednn)
        update(
            trainer := small_trainer(dtype=torch.float32, dropout=0.1, activation_checkpointing=recompute), [PAIRS * 3]
        )
        results.append(weights(trainer))
    torch.testing.assert_close(*results)
