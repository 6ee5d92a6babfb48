"""Models of images within whole jobs."""

import subprocess
import sys

import pytest
import yaml

from tests.support import shapes, toys
from tests.support.runner import stop_at
from tests.support.service import ROOT
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.events import RecipeResolved
from tolmach.ml.tasks.parsing import parse_recipe
from tolmach.ml.training.checkpoints.checkpoint import TRAINER

LEVEL = {"steps": 1, "hidden_channels": 4}
MODELS = {
    "pixelcnn": shapes.PIXELCNN | {"dropout": 0.1},
    "wolf": shapes.WOLF | {"code": shapes.WOLF["code"] | {"prior": "flow"}, "dequantizer": "flow", "attention": True},
    "labels": shapes.WOLF | {"code": "label"},
}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_learns_draws_and_resumes_exactly(runner, name):
    recipe = shapes.recipe("m", MODELS[name]) | {"objective": {"variational": {"num_samples": 1 + (name == "wolf")}}}
    unbroken, stopped = runner(recipe), runner(recipe, stop_at(30))
    first, last = unbroken.curve("valid/bits_per_dim")
    assert 4 < last < min(first, 7), "the noise alone takes 4 bits"
    assert unbroken.curve("train/loss")[-1] == pytest.approx(last, abs=0.5)
    assert (unbroken.result["train_images"], unbroken.curve("train/images")[-1]) == (80, 640)
    sheets = sorted(path.name for path in (unbroken.plan.folder / "artifacts").glob("*-40.png"))
    assert sheets == ["samples-40.png", "switches-40.png"][: 1 + (name != "pixelcnn")]
    resumed = runner(stopped.all(RecipeResolved)[0].recipe, after=stopped)
    assert resumed.checkpoint().manifest.sha256[TRAINER] == unbroken.checkpoint().manifest.sha256[TRAINER]


def test_free_bits_keep_the_code_in_use_and_the_curves_stay_those_of_the_bound(runner):
    plain, free = (runner(shapes.recipe("m") | {"objective": {"variational": {"free_bits": n}}}) for n in (0, 99))
    assert free.curve("diagnostics/kl")[-1] > 2 * plain.curve("diagnostics/kl")[-1]
    assert free.curve("train/loss")[-1] == pytest.approx(
        free.curve("train/likelihood")[-1] + free.curve("train/kl")[-1]
    )


@pytest.mark.parametrize("example", ["wolf", "pixelcnn"])
def test_an_example_runs(runner, example):
    recipe = yaml.safe_load((ROOT / "examples" / f"{example}.yaml").read_bytes()) | {"data": {"train": "bars"}}
    recipe["training"] |= {"max_updates": 2, "num_validations": 1}
    assert runner(recipe).result["best"]["metric"] == "bits_per_dim"


@pytest.mark.parametrize(
    ("recipe", "reason"),
    [
        (shapes.recipe("m") | {"data": {"train": "val"}}, "holds no images"),
        (toys.brief("m") | {"data": {"train": "bars"}}, "'bars' holds images"),
        (toys.brief("m") | {"data": {"train": "bars"}, "model": {"family": "recurrent_lm"}}, "'bars' holds images"),
        (
            shapes.recipe("m") | {"data": {"train": "bars", "valid": "grey"}},
            "8x8 in grey, but the job's are 8x8 in colour",
        ),
        (shapes.recipe("m") | {"data": {"train": "bars", "held_out_images": 96}}, "too few images"),
        (shapes.recipe("m", MODELS["labels"]) | {"data": {"train": "grey"}}, "3 of the images of 'grey' have none"),
        (shapes.recipe("m", shapes.WOLF | {"levels": [LEVEL] * 5}), "sides that 16 divides"),
        (shapes.recipe("m", shapes.WOLF | {"levels": [LEVEL, LEVEL | {"groups": 2}, LEVEL]}), "so that some remain"),
    ],
)
def test_a_recipe_that_does_not_fit_its_data_is_refused(runner, recipe, reason):
    if "grey" not in runner.corpora:
        runner.add_images("grey", shapes.npz(images=shapes.images(3, channels=1)[0]))
    assert reason in runner(recipe).events[-1].error


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("model: {family: wolf, code: none, attention: true}", "the global code that attends"),
        ("model: {family: wolf, levels: [{groups: 2}]}", "No channel leaves"),
        ("model: {family: pixelcnn, n_bits: 9}", "model.n_bits"),
        ("model: {family: pixelcnn}\ntraining: {selection_metric: bleu}", "Use the metric bits_per_dim"),
        ("model: {family: pixelcnn}\ntokenizer: {}", "Unknown key 'tokenizer'"),
    ],
)
def test_what_makes_no_sense_is_refused(text, reason):
    with pytest.raises(InputError, match=reason):
        parse_recipe(f"kind: train\nname: m\ndata: {{train: a}}\n{text}".encode())


def test_those_who_only_translate_load_no_code_of_images():
    modules = "tolmach.api.app, tolmach.cli.main, tolmach.workers.imports, tolmach.ml.tasks.runner"
    of_images = ("PIL", "tolmach.ml.families.images.network")
    check = f"import sys, {modules}; print([name for name in sys.modules if name.startswith({of_images})])"
    assert subprocess.run([sys.executable, "-c", check], capture_output=True, text=True, check=True).stdout == "[]\n"
