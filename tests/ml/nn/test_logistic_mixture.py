import itertools

import pytest
import torch
from torch.testing import assert_close

from tolmach.ml.nn.flows.logistic_mixture import LogisticMixture, num_outputs


def mixture(channels, levels, size, count=6):
    outputs = size * torch.randn(count, 1, num_outputs(channels, 3), dtype=torch.float64)
    every = torch.tensor(list(itertools.product(range(levels), repeat=channels)))
    return outputs, LogisticMixture.of(outputs, channels, levels), every


@pytest.mark.parametrize("size", [1, 30])
@pytest.mark.parametrize(("channels", "levels"), [(1, 256), (3, 8), (1, 2)])
def test_probabilities_sum_to_one(channels, levels, size):
    _, distribution, every = mixture(channels, levels, size)
    assert distribution.log_probability(every).logsumexp(1).tolist() == pytest.approx([0] * 6, abs=1e-9)


def test_a_standard_logistic_gives_the_bin_at_its_centre_the_known_probability():
    distribution = LogisticMixture.of(torch.tensor([0, 2 * 100 / 255 - 1, 0], dtype=torch.float64), 1, 256)
    assert distribution.log_probability(torch.tensor([100])).item() == pytest.approx(-6.234412, abs=1e-6)


@pytest.mark.parametrize("channels", [1, 3])
def test_samples_come_as_often_as_their_probabilities_say(channels):
    outputs, distribution, every = mixture(channels, 4, 1, count=1)
    drawn = LogisticMixture.of(outputs.expand(40_000, 1, -1), channels, 4).sample()
    assert_close(
        (drawn == every).all(2).double().mean(0), distribution.log_probability(every)[0].exp(), atol=0.008, rtol=0
    )


@pytest.mark.parametrize(("level", "mean"), [(0, 50), (255, -50), (128, 50)])
def test_loss_and_gradient_are_finite_far_from_a_narrow_component(level, mean):
    outputs = torch.tensor([0.0, mean, -7], requires_grad=True)
    (log_probability := LogisticMixture.of(outputs, 1, 256).log_probability(torch.tensor([level]))).backward()
    assert log_probability.isfinite()
    assert outputs.grad.isfinite().all()


@pytest.mark.parametrize(("channels", "values"), [(2, [0, 0]), (1, [0, 0, 0]), (1, [256]), (1, [-1]), (1, [0.5])])
def test_other_channels_and_values_are_refused(channels, values):
    with pytest.raises(ValueError, match=r"channels|whole numbers"):
        LogisticMixture.of(torch.zeros(3), channels, 256).log_probability(torch.tensor(values))
