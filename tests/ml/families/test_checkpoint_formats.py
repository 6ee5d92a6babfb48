"""A checkpoint's config, and checkpoints of format 1, which have none."""

import hashlib
import json
import shutil
import tarfile
from pathlib import Path

import pytest

import tolmach
from scripts.keep_release import RELEASES
from tests.support import forms, shapes, toys
from tests.support.runner import stop_at
from tolmach.ml.core.events import RecipeResolved, Saved
from tolmach.ml.data.files.lines import TextFile
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.serving.export import export
from tolmach.ml.training.checkpoints.checkpoint import CONFIG, MANIFEST, RECIPE, TRAINER, WEIGHTS

# Format 1 listed all of these in the recipe of every model of text.
FLAT_MODEL_SECTION = {
    "family": "transformer", "preset": None, "num_encoder_layers": None, "num_decoder_layers": None, "width": None,
    "num_heads": None, "feed_forward_width": None, "dropout": None, "inner_dropout": None, "norm": "pre",
    "tie_embeddings": True, "cell": "lstm", "embedding_width": None, "input_feeding": True, "attention_alpha": 1.0,
    "combine": None, "gate_alpha": 1.0, "flow": None,
}  # fmt: skip
SMALL_DATA = {"data": {"train": "val", "valid": "test"}, "decoding": {"max_length_ratio": 0.5}}
RECIPES = {
    "transformer": toys.brief("m", placeholder_rate=0.1) | SMALL_DATA,
    "transformer_lm": toys.brief("m") | SMALL_DATA | {"model": {"family": "transformer_lm", "width": 16}},
    "recurrent_lm": toys.brief("m") | SMALL_DATA | {"model": {"family": "recurrent_lm", "width": 16, "cell": "gru"}},
    "flowseq": toys.brief("m") | SMALL_DATA | {"model": toys.FLOWSEQ},
    "recurrent": forms.recipe("m", max_updates=3)
    | {"multilingual": {}, "objective": {"likelihood": "entmax", "language": {}}},
    "wolf": shapes.recipe("m", shapes.WOLF | {"code": "label"}, max_updates=2, num_validations=1),
    "pixelcnn": shapes.recipe("m", shapes.PIXELCNN, max_updates=2, num_validations=1),
}


def with_flat_model_section(recipe):
    is_of_text = "decoding" in recipe and "model" in recipe
    if not is_of_text:
        return recipe
    settings = {name: value for name, value in recipe["model"].items() if value is not None}
    return recipe | {"model": FLAT_MODEL_SECTION | settings}


def rewrite_in_format_1(folder):
    """Turn a checkpoint into the one that release 0.1.0 would have written, and return it."""
    (folder / CONFIG).unlink()
    recipe = json.dumps(with_flat_model_section(json.loads((folder / RECIPE).read_bytes()))).encode()
    (folder / RECIPE).write_bytes(recipe)
    manifest = json.loads((folder / MANIFEST).read_bytes()) | {"format_version": 1}
    del manifest["sha256"][CONFIG]
    manifest["sha256"][RECIPE] = hashlib.sha256(recipe).hexdigest()
    (folder / MANIFEST).write_text(json.dumps(manifest))
    return ModelCheckpoint(folder)


def exported_and_imported(runner, checkpoint, archive):
    export(checkpoint, "m:1", {}, archive)
    run = runner({"kind": "import", "name": "copy", "file": "f"}, files={"f": TextFile(archive, "m.zip")})
    assert run.result["parameters"]
    return run.checkpoint()


def tuned(runner, base, data):
    recipe = {"kind": "tune", "name": "m", "base": "b", "data": data, "training": {"max_updates": 1}}
    run = runner(recipe | {"resources": {"device": "cpu"}}, checkpoints={"b": base.folder})
    assert run.result["updates"] == 1
    return run.checkpoint()


@pytest.mark.parametrize("family", RECIPES)
def test_a_model_of_format_1_has_the_same_config_and_can_be_imported_and_tuned(runner, tmp_path, family):
    new = runner(RECIPES[family]).checkpoint()
    old = rewrite_in_format_1(shutil.copytree(new.folder, tmp_path / "old"))
    assert (new.manifest.format_version, new.any_config.family.name) == (2, family)
    assert (old.any_config.model_dump(), old.signature()) == (new.any_config.model_dump(), new.signature())

    old_export = Path(shutil.make_archive(tmp_path / "old", "zip", old.folder))
    run = runner({"kind": "import", "name": "copy", "file": "f"}, files={"f": TextFile(old_export, "m.zip")})
    assert run.checkpoint().manifest.sha256[CONFIG] == new.manifest.sha256[CONFIG]

    if old.signature().modality == "text":
        assert tuned(runner, old, RECIPES[family]["data"]).config.model == new.config.model


def test_a_hugging_face_model_of_format_1_has_the_same_config_before_and_after_tuning(runner, tmp_path):
    from tests.ml.families.huggingface import hub_models

    hub_models.save(hub_models.marian, tmp_path / "marian")
    recipe = {"kind": "import", "name": "m", "folder": "marian", "source_language": "de", "target_language": "en"}
    imported = runner(recipe | {"decoding": {"max_length_ratio": 0.5}}, import_folder=tmp_path).checkpoint()
    old = rewrite_in_format_1(shutil.copytree(imported.folder, tmp_path / "old"))
    assert old.config == imported.config
    assert tolmach.load_translator(old.folder).translate("Hund")[0]["text"]

    runner.add_corpus("two", [("der Hund", "the dog"), ("die Katze", "the cat")])
    new = tuned(runner, old, {"train": "two"})
    assert rewrite_in_format_1(shutil.copytree(new.folder, tmp_path / "tuned")).config == new.config


def test_a_run_that_was_stopped_in_format_1_ends_as_an_unbroken_one(runner):
    recipe = toys.brief("m", max_updates=14) | SMALL_DATA
    unbroken, stopped = runner(recipe), runner(recipe, stop_at(10))
    for saved in stopped.all(Saved):
        rewrite_in_format_1(stopped.plan.folder / saved.path)
    resumed = runner(with_flat_model_section(stopped.all(RecipeResolved)[0].recipe), after=stopped)
    assert resumed.checkpoint().manifest.sha256[TRAINER] == unbroken.checkpoint().manifest.sha256[TRAINER]


def test_the_checkpoints_that_release_0_1_0_has_written_export_import_and_translate(runner, tmp_path):
    with tarfile.open(RELEASES / "0.1.0" / "home.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    checkpoints = [ModelCheckpoint(path.parent) for path in sorted(tmp_path.glob(f"**/checkpoints/*/{MANIFEST}"))]
    families = {checkpoint.any_config.family.name for checkpoint in checkpoints}
    assert families == {"transformer", "recurrent", "flowseq", "wolf", "pixelcnn"}
    for number, old in enumerate(checkpoints):
        new = exported_and_imported(runner, old, tmp_path / f"{number}.zip")
        assert (new.any_config, new.manifest.sha256[WEIGHTS]) == (old.any_config, old.manifest.sha256[WEIGHTS])
        if old.signature().translates:
            before, after = (tolmach.load_translator(checkpoint.folder) for checkpoint in (old, new))
            assert before.translate("ein Hund") == after.translate("ein Hund")


def test_a_folder_with_a_config_of_ours_is_not_taken_for_a_hugging_face_model(runner):
    checkpoint = runner(RECIPES["pixelcnn"]).checkpoint()
    run = runner(
        {"kind": "import", "name": "m", "folder": checkpoint.folder.name}, import_folder=checkpoint.folder.parent
    )
    assert run.checkpoint().any_config == checkpoint.any_config
