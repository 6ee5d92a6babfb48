from unittest.mock import patch

import pytest
import torch
from torch import nn

from tolmach.ml.training.optimization.moving_average import Interpolation, MovingAverage
from tolmach.ml.training.settings import TrainingSettings


def averages(settings, values, epochs=None):
    """After each of these weights. The initial one, 1000, must never show."""
    weight = nn.Parameter(torch.tensor(1000, dtype=torch.float64))
    average, averaged = MovingAverage([weight], TrainingSettings(moving_average=settings).moving_average), []
    for update, value in enumerate(values, 1):
        weight.data.fill_(value)
        average.update(update, epochs[update - 1] if epochs else 1)
        with average.swapped_in():
            averaged.append(weight.item())
        assert weight.item() == value
    return averaged


def test_the_simple_average_is_the_mean():
    assert averages("simple", [2, 4, 9, 1]) == pytest.approx([2, 3, 5, 4])


def test_the_exponential_average_closes_a_fixed_share_of_the_gap():
    assert averages({"rate": 0.25}, [1, 0, 0, 0]) == pytest.approx([0.75**n for n in range(4)])


def test_two_phases_switch_at_their_update():
    settings = {"kind": "two_phase", "rate": 0.5, "late_rate": 0.1, "switch_update": 4}
    assert averages(settings, [8, 0, 0, 0, 0]) == pytest.approx([8, 4, 2, 1.8, 1.62])


def test_a_late_average_knows_nothing_of_earlier_weights():
    assert averages({"kind": "simple", "start_epoch": 2}, [50, 70, 2, 4], epochs=[1, 1, 2, 3]) == [50, 70, 2, 3]


def test_the_weights_come_back_even_if_validation_raises():
    weight = nn.Parameter(torch.zeros(3))
    average = MovingAverage([weight], TrainingSettings(moving_average="simple").moving_average)
    average.update(1, 1)
    weight.data += 0.1
    with pytest.raises(ZeroDivisionError), average.swapped_in():
        1 / weight.sum().item()
    assert weight.equal(torch.full((3,), 0.1))


def test_an_interpolation_is_computed_only_when_it_is_read_and_then_once():
    model = nn.ParameterList([torch.tensor(0.0)])
    interpolation = Interpolation(model, initial_share=0.25)
    average = MovingAverage(list(model), None, interpolation)
    with patch.object(interpolation, "weights", wraps=interpolation.weights) as computed:
        for update in (1, 2, 3, 4):
            model[0].data.fill_(update)
            average.update(update, epoch=1)
        assert (computed.call_count, average.replaces_weights) == (0, True)
        for _ in ("validation", "checkpoint"):
            with average.swapped_in():
                assert model[0].item() == 3
    assert (computed.call_count, model[0].item()) == (1, 4)
