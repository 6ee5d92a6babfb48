import itertools

import pytest
import torch
from torch.testing import assert_close

from tests.ml.families.flow_checks import randomized
from tests.support import shapes
from tolmach.ml.data.images.batches import ImageBatch
from tolmach.ml.data.images.shape import ImageShape
from tolmach.ml.families.images.pixelcnn import PixelCnn
from tolmach.ml.families.images.settings import PixelCnnSettings


def pixelcnn(height, width, channels, **changes):
    settings = PixelCnnSettings(**shapes.PIXELCNN | {"num_layers": 2, "width": 6} | changes)
    return randomized(PixelCnn(settings, ImageShape(height=height, width=width, channels=channels)), 0.05)


@pytest.mark.parametrize("channels", [1, 3])
def test_no_output_depends_on_its_own_or_a_later_pixel(channels):
    model = pixelcnn(4, 5, channels)

    def outputs(x):
        mixture = model.mixture(x)
        parts = [mixture.logits[..., None, :], mixture.means, mixture.log_scales, mixture.coefficients]
        return torch.cat(parts, dim=-2).reshape(20, -1)

    jacobian = torch.autograd.functional.jacobian(outputs, torch.rand(1, channels, 4, 5).double(), vectorize=True)
    depends = jacobian.reshape(20, -1, 20).abs().sum(1) > 0  # [of this pixel, on that]
    assert not depends.triu().any()
    assert depends[19, :19].all()


@pytest.mark.parametrize(("height", "width", "channels"), [(2, 2, 1), (1, 2, 3)])
def test_all_images_sum_to_one_and_are_drawn_that_often(height, width, channels):
    model = pixelcnn(height, width, channels, n_bits=1)
    every = torch.tensor(list(itertools.product([0, 128], repeat=height * width * channels)), dtype=torch.uint8)
    with torch.no_grad():
        probabilities = (-model.nats(ImageBatch(every.view(-1, channels, height, width), None))["likelihood"]).exp()
        drawn = model.synthesize(20_000, 1, torch.Generator().manual_seed(0), None, lambda: None)
    assert probabilities.sum().item() == pytest.approx(1)
    assert_close((drawn.reshape(20_000, 1, -1) == every).all(2).double().mean(0), probabilities, atol=0.012, rtol=0)


@torch.no_grad()
def test_drawing_pixel_by_pixel_sees_what_the_whole_pass_does():
    model = pixelcnn(5, 6, 3)
    drawn = model.synthesize(2, 0, torch.Generator(), None, lambda: None)
    assert_close(model.mixture(drawn.double() / 127.5 - 1).sample(temperature=0).movedim(-1, 1), drawn.long())
    assert len(drawn.unique()) > 10
