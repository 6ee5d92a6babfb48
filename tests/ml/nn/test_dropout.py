import pytest
import torch

from tolmach.ml.nn.dropout import Dropout


@pytest.mark.parametrize("inplace", [False, True])
@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_it_is_the_plain_formula_forward_and_back(rate, inplace):
    states = (torch.rand(999, 501) + 1).requires_grad_()
    output = Dropout(rate, inplace)(states.clone())
    output.sum().backward()
    kept = output != 0
    assert kept.float().mean().item() == pytest.approx(1 - rate, abs=0.003)
    torch.testing.assert_close(output, states * kept / (1 - rate))
    torch.testing.assert_close(states.grad, kept / (1 - rate))


def test_elements_are_dropped_equally_often_and_independently():
    masks = torch.stack([Dropout(0.3)(torch.ones(16)) == 0 for _ in range(5000)]).float()  # [calls, elements]
    assert (masks.mean(0) - 0.3).abs().max() < 0.03
    within_and_between_calls = torch.cat([masks[:-1], masks[1:]], dim=1).T.corrcoef()
    assert (within_and_between_calls - torch.eye(32)).abs().max() < 0.06


def test_the_seed_decides_the_mask_of_any_size():
    def mask(seed):
        torch.manual_seed(seed)
        return Dropout(0.1)(torch.ones(2**22 + 1))

    assert mask(1).equal(mask(1))
    assert not mask(1).equal(mask(2))


def test_evaluation_drops_nothing():
    assert Dropout(0.5).eval()(torch.ones(100)).equal(torch.ones(100))
