import math

import pytest
import torch
from torch.nn.functional import cross_entropy, one_hot

from tolmach.ml.data.tokenizers.special_ids import PAD
from tolmach.ml.training.objectives.cross_entropy import CHUNK_ROWS, projected_cross_entropy


@pytest.mark.parametrize("rows", [1, CHUNK_ROWS, 2 * CHUNK_ROWS + 7])
@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_loss_and_gradients_equal_the_plain_formula(rows, smoothing):
    inputs = states, weight = [torch.randn(n, 6, dtype=torch.float64, requires_grad=True) for n in (rows, 11)]
    labels = torch.randint(1, 11, (rows,))
    target = (1 - smoothing) * one_hot(labels, 11).double() + smoothing / 10
    target[:, PAD] = 0
    losses, shares = cross_entropy(states @ weight.T, target, reduction="none"), torch.rand(rows, dtype=torch.float64)
    expected = losses @ shares

    total, loss, nll = projected_cross_entropy(states, weight, labels, smoothing, shares)
    torch.testing.assert_close(loss, losses.sum())
    torch.testing.assert_close(total, expected)
    torch.testing.assert_close(nll, cross_entropy(states @ weight.T, labels, reduction="sum"))
    torch.testing.assert_close(torch.autograd.grad(total / 3, inputs), torch.autograd.grad(expected / 3, inputs))
    with torch.no_grad():
        torch.testing.assert_close(projected_cross_entropy(states, weight, labels, smoothing)[0], loss)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_under_autocast_the_sums_keep_full_precision(dtype):
    inputs = states, weight = [torch.randn(n, 6, requires_grad=True) for n in (2 * CHUNK_ROWS + 7, 11)]
    labels = torch.randint(1, 11, (len(states),))
    full = projected_cross_entropy(states, weight, labels, 0.1)
    with torch.autocast("cpu", dtype):
        half = projected_cross_entropy(states, weight, labels, 0.1)
    torch.testing.assert_close(half, full, rtol=2e-3, atol=0)
    for half_gradient, expected in zip(
        torch.autograd.grad(half[0], inputs), torch.autograd.grad(full[0], inputs), strict=True
    ):
        assert 0 < (half_gradient - expected).norm() < 0.02 * expected.norm()


def test_by_hand():
    weight = torch.tensor([[0.25], [0.25], [0.5]]).log()  # so these are the probabilities
    total, _, nll = projected_cross_entropy(torch.ones(1, 1), weight, torch.tensor([2]), 0.2)
    assert nll.item() == pytest.approx(math.log(2))
    assert total.item() == pytest.approx(0.9 * math.log(2) + 0.1 * math.log(4))
