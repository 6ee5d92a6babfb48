"""Corpora and models of images over HTTP."""

import base64

import numpy as np
import pytest

from tests.api.problems import refusal
from tests.support import shapes, toys
from tests.support.service import only_on

pytestmark = [only_on("sqlite"), pytest.mark.usefixtures("trained", "image_models")]

PIXELS = shapes.images(2, seed=5)[0]
A, B = FILES = [shapes.file_of(pixels) for pixels in PIXELS]
NOISE = shapes.file_of(np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8))


def request_with(*files, model="wolf", **more):
    return {"model": model, "images": [{"image": base64.b64encode(file).decode()} for file in files], **more}


def test_a_corpus_has_no_languages_and_gives_its_images_back(service, tmp_path):
    (tmp_path / "a.zip").write_bytes(shapes.zipped({"x/1.png": A, "y/2.png": B}))
    assert (
        "2 images, 4x4 in colour, with 2 labels"
        in service.run("corpus", "add", "small", tmp_path / "a.zip", "--resize=4").stdout
    )
    assert [example["target"] for example in service.client.examples("bars", limit=2)] == shapes.LABELS
    assert (shapes.pixels_of(service.http.get("/corpora/bars/images/96").content) == shapes.images(96)[0][-1]).all()
    assert "from 1 to 96" in refusal(service.http.get("/corpora/bars/images/0"), 404)
    assert "holds images" in refusal(service.http.get("/corpora/bars/export"), 422)


@pytest.mark.parametrize("model", ["wolf", "pixels"])
def test_a_model_scores_each_image_by_itself_and_draws_by_its_seed(service, model):
    images = service.client.images
    like, noise = images.score(model, [A, NOISE], num_samples=2)["bits_per_dim"]
    assert like < 7.5 < 8 < noise
    assert images.score(model, [NOISE], num_samples=2)["bits_per_dim"] == [noise]
    first, again, unseeded = (images.synthesize(model, count=3, seed=seed)["images"] for seed in (1, 1, None))
    assert first == again != unseeded
    assert shapes.pixels_of(first[2]).shape == (8, 8, 3)


@pytest.mark.parametrize("model", ["wolf", "labelled"])
def test_codes_are_decoded_switched_and_interpolated(service, model):
    images, pair = service.client.images, list(zip(FILES, shapes.LABELS, strict=True))
    first, second = images.encode(model, pair)["codes"]
    assert ([shapes.pixels_of(file) for file in images.decode(model, [first, second])["images"]] == PIXELS).all()
    switched, rows = images.switch(model, *pair)["images"], images.interpolate(model, *pair, steps=3)["rows"]
    assert images.decode(model, [first | {"global_code": second["global_code"]}])["images"] == switched[:1]
    assert [rows[0][0], rows[2][2], rows[2][0], rows[0][2]] == [A, B, *switched]


def test_attention_maps_and_resizing(service):
    maps = service.client.images.attention("wolf", shapes.file_of(np.zeros((30, 50), np.uint8), "JPEG"), fit=True)[
        "maps"
    ]
    assert [np.sum(weights) for weights in maps] == pytest.approx([1] * 8, abs=1e-5)
    assert service.client.images.describe("pixels")["operations"] == ["score", "synthesize"]


def test_an_export_can_be_imported(service, tmp_path):
    service.client.export("labelled", tmp_path / "m.zip")
    recipe = {"kind": "import", "name": "labelled-again", "file": service.client.upload(tmp_path / "m.zip")["id"]}
    service.client.wait(service.client.submit(recipe)["id"])
    there, back = (
        service.client.images.synthesize(name, seed=1, label="standing") for name in ("labelled", "labelled-again")
    )
    assert there["images"] == back["images"]


@pytest.mark.parametrize(
    ("route", "body", "reason"),
    [
        (
            "images/score",
            request_with(shapes.file_of(PIXELS[0, :4])),
            "Image 1 is 8x4 in colour, but the model is for 8x8",
        ),
        ("images/score", request_with(A, b"text"), "Image 2 is not a PNG or JPEG"),
        ("images/score", {"model": "wolf", "images": [{"image": "é?"}]}, "in Base64"),
        ("images/score", request_with(A, model="labelled"), "needs one of the model's labels"),
        ("images/score", request_with(A, model="toy"), "is a model of text"),
        ("images/synthesize", {"model": "wolf", "label": "standing"}, "knows no labels"),
        ("images/encode", request_with(A, model="pixels"), "has no codes"),
        ("images/attention", request_with(A, model="labelled"), "has no attention"),
        ("images/decode", {"model": "wolf", "codes": [{"global_code": [0] * 4, "local_code": [[[0]], []]}]}, "Code 1"),
        ("translate", {"model": "wolf", "text": ["a"]}, "is a model of images"),
        ("language-models/sample", {"model": "wolf"}, "is a model of images"),
        ("jobs", {"kind": "evaluate", "models": ["wolf"], "data": {"test": "val"}}, "is a model of images"),
        ("jobs", {"kind": "evaluate", "models": ["toy"], "data": {"test": "bars"}}, "holds images"),
        ("jobs", {"kind": "tune", "name": "m", "base": "wolf", "data": {"train": "val"}}, "is a model of images"),
        ("jobs", toys.brief("m") | {"tokenizer": {"reuse": "wolf"}}, "is a model of images"),
        ("jobs", shapes.recipe("m") | {"data": {"train": "val"}}, "holds no images"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_work_is_refused_with_the_reason(service, route, body, reason):
    assert reason in refusal(service.http.post(f"/{route}", json=body), 422)


def test_an_empty_image_is_refused(service):
    for text in ("", " ", "data:image/png;base64,"):
        assert "mage 1" in refusal(
            service.http.post("/images/score", json={"model": "wolf", "images": [{"image": text}]}), 422
        )
