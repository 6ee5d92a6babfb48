import pytest
import torch

from tests.api.problems import refusal
from tests.store.rows import add_worker, do
from tests.support import toys
from tolmach.api.jobs.memory_check import check_memory
from tolmach.ml.core.errors import InputError
from tolmach.ml.data.images.shape import ImageShape
from tolmach.ml.families import footprint
from tolmach.ml.families.flowseq.network import FlowSeq
from tolmach.ml.families.images.pixelcnn import PixelCnn
from tolmach.ml.families.images.wolf import Wolf
from tolmach.ml.families.recurrent.network import Recurrent
from tolmach.ml.families.transformer.network import Transformer
from tolmach.ml.nn.encoder_decoder import Sides
from tolmach.ml.tasks.table import RECIPE


def recipe(model, **more):
    return RECIPE.validate_python({"kind": "train", "name": "m", "data": {"train": "c"}, "model": model, **more})


def built(settings):
    if images := {"wolf": Wolf, "pixelcnn": PixelCnn}.get(settings.family):
        return images(settings, ImageShape(height=32, width=32, channels=3))
    settings, sides = settings.filled(), Sides(num_encoders=settings.num_encoders(0))
    if settings.recurrent:
        return Recurrent(settings, 512, sides)
    return (FlowSeq if settings.family == "flowseq" else Transformer)(settings, 512, False, sides)


@pytest.mark.parametrize(
    "model",
    [
        *({"family": own, "preset": "big"} for own in ("transformer", "transformer_lm", "recurrent", "recurrent_lm")),
        {"family": "recurrent", "preset": "big", "cell": "gru", "input_feeding": False, "embedding_width": 64},
        {"family": "flowseq", "preset": "big"},
        {"family": "pixelcnn", "width": 1024},
        {"family": "wolf", "levels": [{"hidden_channels": 2048}] * 3},
    ],
    ids=lambda model: model["family"],
)
def test_the_estimate_is_never_above_the_real_model_and_not_far_below(model):
    with torch.device("meta"):
        real = sum(own.numel() for own in built(recipe(model).model).parameters())
    assert 0.8 * real < footprint.parameters(recipe(model)) <= real


def test_the_largest_device_that_the_job_could_get_decides(store):
    def fits(**resources):
        try:
            do(store, check_memory, recipe({}, resources=resources), 10**8)  # 1.6 GB
        except InputError:
            return False
        return True

    assert fits()
    add_worker(store, "small", memory_mb=1000)
    assert (fits(), fits(device="cuda")) == (False, True)
    add_worker(store, "large", memory_mb=2000)
    assert (fits(), fits(processes=2)) == (True, False)
    add_worker(store, "unknown", gpus=["0"], cpu_slots=0)
    assert (fits(processes=2), fits(processes=2, device="cpu")) == (True, False)


def test_a_model_too_large_for_any_worker_is_refused_with_its_estimate(service):
    model = {"width": 8192, "feed_forward_width": 32768, "num_encoder_layers": 64, "num_decoder_layers": 64}
    resources = {"device": "cpu", "processes": 64}
    refused = service.http.post("/jobs", json=toys.brief("giant") | {"model": model, "resources": resources})
    assert "120,259 million parameters, and training them takes at least 1,924.1 GB" in refusal(refused, 422)
