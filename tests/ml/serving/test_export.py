import hashlib
import json
import re
import shutil
import textwrap
import zipfile

import pytest

import tolmach
from tests.support import toys
from tolmach.ml.core.events import Saved
from tolmach.ml.data.files.lines import TextFile
from tolmach.ml.serving.export import export

SENTENCE = "Heute sieht der kleine Hund die alte Katze."


@pytest.fixture(scope="module")
def checkpoint(runner):
    return runner(toys.recipe("m", max_updates=120, num_validations=1)).checkpoint()


@pytest.fixture(scope="module")
def archive(checkpoint, tmp_path_factory):
    export(checkpoint, "m:1", {"Notes": ["```\n# <b>"]}, path := tmp_path_factory.mktemp("export") / "m.zip")
    return path


@pytest.fixture
def bring_in(runner):
    def run(file=None, root=None, **recipe):
        files = {"f": TextFile(file, "m.zip")} if file else {}
        recipe = {"kind": "import", "name": "copy", **({"file": "f"} if file else {}), **recipe}
        return runner(recipe, files=files, import_folder=root)

    return run


def repacked(archive, path, change):
    with zipfile.ZipFile(archive) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name, content in change({name: old.read(name) for name in old.namelist()}).items():
            new.writestr(name, content)
    return path


def forged(name, edit):
    """Return a change that edits one file of an archive, and puts its new hash into the manifest."""

    def change(files):
        manifest, content = json.loads(files["manifest.json"]), edit(files[name])
        manifest["sha256"][name] = hashlib.sha256(content).hexdigest()
        return files | {name: content, "manifest.json": json.dumps(manifest)}

    return change


def test_an_export_translates_packed_unpacked_and_as_its_card_says_without_tolmach(
    archive, checkpoint, tmp_path, monkeypatch
):
    shutil.unpack_archive(archive, tmp_path)
    expected = tolmach.load_translator(checkpoint.folder).translate(SENTENCE)
    assert (
        tolmach.load_translator(archive).translate(SENTENCE)
        == tolmach.load_translator(tmp_path).translate(SENTENCE)
        == expected
    )
    card = (tmp_path / "README.md").read_text()
    assert re.findall(r"^\S.*", card, re.M)[:2] == ["# m:1", "Translates de to en."]
    assert all(line.startswith("## ") for line in re.findall(r"^\S.*", card, re.M)[2:])
    assert f"score: {checkpoint.metadata().score}" in card
    monkeypatch.chdir(tmp_path)
    *steps, last = textwrap.dedent(card.split("## Use without Tolmach")[1].split("##")[0]).strip().splitlines()
    exec("\n".join(steps).replace("...", SENTENCE), names := {})
    assert eval(last, names) == expected[0]["text"]


def test_an_archive_that_a_person_has_zipped_again_imports_the_same_weights(archive, checkpoint, bring_in, tmp_path):
    def in_a_folder(files):
        return {f"my model\\{name}": content for name, content in files.items()} | {
            "../escaped-from-model": "x",
            "__MACOSX/._manifest.json": "x",
        }

    (saved,) = bring_in(repacked(archive, tmp_path / "again.zip", in_a_folder)).all(Saved)
    assert (saved.weights_sha256, saved.score) == (
        checkpoint.manifest.sha256["model.safetensors"],
        checkpoint.metadata().score,
    )
    assert not list(tmp_path.parent.rglob("escaped-from-model"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda files: {"notes.txt": "x"}, "holds 0 checkpoints"),
        (lambda files: {k: v for k, v in files.items() if k != "tokenizer.model"}, "tokenizer.model is missing"),
        (lambda files: files | {"recipe.json": b"{}"}, "is damaged"),
        (lambda files: files | {"model.safetensors": bytes(10**8)}, "bytes when unpacked"),
        (forged("config.json", lambda old: old.replace(b'"width": 64', b'"width": 8192')), "should be [867, 8192]"),
        (forged("config.json", lambda old: old.replace(b'"transformer"', b'"own"')), "no model family 'own'"),
        (forged("config.json", lambda old: b"[]"), "do not make a model"),
        (forged("recipe.json", lambda old: b"[]"), "do not make a model"),
        (forged("tokenizer.model", lambda old: b"junk"), "do not make a model"),
        (forged("truecasing.json", lambda old: b"junk"), "does not hold truecasing tables"),
        (forged("model.safetensors", lambda old: b"junk"), "do not make a model"),
        (forged("model.safetensors", lambda old: old[:-4] + b"\xff\xff\xff\x7f"), "not finite"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_archive_is_refused_with_the_cause(archive, bring_in, tmp_path, change, message):
    run = bring_in(repacked(archive, tmp_path / "bad.zip", change))
    assert message in run.events[-1].error
    assert len(run.events) == 1


def test_other_languages_and_other_files_are_refused(archive, checkpoint, bring_in):
    assert "translates de to en" in bring_in(archive, source_language="fr").events[-1].error
    with pytest.raises(tolmach.TolmachError, match="not a zip archive"):
        tolmach.load_translator(checkpoint.folder / "recipe.json")


def test_a_folder_is_read_only_within_the_one_that_is_allowed(checkpoint, bring_in, tmp_path):
    shutil.copytree(checkpoint.folder, tmp_path / "run" / "step-1")
    (tmp_path / "run" / "run.json").touch()
    (tmp_path / "run" / "best").symlink_to("step-1")
    (tmp_path / "link").symlink_to(checkpoint.folder)
    assert bring_in(root=tmp_path, folder="run").result["best"]["step"] == 120
    for outside in ("link", str(checkpoint.folder), "../nowhere"):
        assert "within TOLMACH_IMPORT_FOLDER" in bring_in(root=tmp_path, folder=outside).events[-1].error
    assert "imports from no folder" in bring_in(folder=str(tmp_path / "run")).events[-1].error
