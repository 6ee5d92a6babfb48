import math

import pytest
import torch
from torch.nn.functional import cross_entropy, one_hot

from tolmach.ml.objectives.cross_entropy import CHUNK_ROWS, projected_cross_entropy
from tolmach.ml.text.symbols import PAD


@pytest.mark.parametrize("rows", [1, CHUNK_ROWS, 2 * CHUNK_ROWS + 7])
@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_loss_and_gradients_equal_the_plain_formula(rows, smoothing):
    inputs = states, weight = [torch.randn(n, 6, dtype=torch.float64, requires_grad=True) for n in (rows, 11)]
    labels = torch.randint(1, 11, (rows,))
    target = (1 - smoothing) * one_hot(labels, 11).double() + smoothing / 10
    target[:, PAD] = 0
    plain = cross_entropy(states @ weight.T, target, reduction="sum")

    total, nll = projected_cross_entropy(states, weight, labels, smoothing)
    torch.testing.assert_close(total, plain)
    torch.testing.assert_close(nll, cross_entropy(states @ weight.T, labels, reduction="sum"))
    torch.testing.assert_close(torch.autograd.grad(total / 3, inputs), torch.autograd.grad(plain / 3, inputs))
    with torch.no_grad():
        torch.testing.assert_close(projected_cross_entropy(states, weight, labels, smoothing)[0], plain)


def test_by_hand():
    weight = torch.tensor([[0.25], [0.25], [0.5]]).log()  # so these are the probabilities
    total, nll = projected_cross_entropy(torch.ones(1, 1), weight, torch.tensor([2]), 0.2)
    assert nll.item() == pytest.approx(math.log(2))
    assert total.item() == pytest.approx(0.9 * math.log(2) + 0.1 * math.log(4))
