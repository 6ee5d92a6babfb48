"""The `model` section where families of text and of images meet."""

import pytest

from tolmach.ml.core.errors import InputError
from tolmach.ml.tasks.parsing import parse_recipe


@pytest.mark.parametrize("width", [32, 64])  # the latter is the default of pixelcnn
def test_a_family_of_images_refuses_the_settings_of_another(width):
    recipe = f"{{kind: train, name: m, data: {{train: c}}, model: {{family: wolf, width: {width}}}}}"
    with pytest.raises(InputError, match=r"Did you mean 'code\.width'"):
        parse_recipe(recipe.encode())


def test_a_sweep_does_not_offer_the_family_that_it_refuses():
    trial = "{kind: train, data: {train: c}, model: {family: wolf}}"
    recipe = f"{{kind: sweep, name: m, recipe: {trial}, search: {{training.learning_rate: {{low: 1, high: 2}}}}}}"
    with pytest.raises(InputError, match="one of transformer, ") as refusal:
        parse_recipe(recipe.encode())
    assert str(refusal.value).count("wolf") == 1
