import json
import shutil
from collections import Counter

import pytest

from tests.support import toys
from tolmach import TolmachError, load_translator
from tolmach.ml.core.events import Saved
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.files.lines import TextFile
from tolmach.ml.data.languages import case_tables
from tolmach.ml.data.languages.case_tables import learn_case_tables
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.serving.export import export
from tolmach.ml.training.checkpoints.checkpoint import CASE_TABLES, MANIFEST

SENTENCE = "Heute sieht der kleine Hund die alte Katze."


def learned(*sources):
    return learn_case_tables(
        (LanguagePair(source="de-AT", target="en"), Example(1, text, "So it is.")) for text in sources
    )


@pytest.fixture(scope="module")
def run(runner):
    return runner(toys.recipe("m", max_updates=120, num_validations=2))


@pytest.fixture
def without_tables(run, tmp_path):
    folder = shutil.copytree(run.checkpoint().folder, tmp_path / "old")
    (folder / CASE_TABLES).unlink()
    manifest = json.loads((folder / MANIFEST).read_text())
    del manifest["sha256"][CASE_TABLES]
    (folder / MANIFEST).write_text(json.dumps(manifest))
    return ModelCheckpoint(folder)


def test_only_capitals_that_say_something_are_counted():
    tables = learned(
        "Heute läuft der Hund. Dann sagt er: „Nein“", "DER HUND LÄUFT", "der hund läuft", "Der Hund Läuft", "42", "猫 a"
    )
    assert tables["de"].counts() == Counter(["läuft", "der", "Hund", "sagt", "er", "a"])
    assert tables["de"].sources == {"usual": 2, "upper": 1, "lower": 1, "title": 1}
    assert (tables["en"].counts(), tables["en"].sources) == ({"it": 6, "is": 6}, {})


def test_a_table_keeps_the_commonest_words(monkeypatch):
    monkeypatch.setattr(case_tables, "MAX_FORMS", 2)
    assert learned(*(f"Da läuft Wort{n} weg" for n in range(100)))["de"].counts() == {"läuft": 100, "weg": 100}


def test_every_checkpoint_of_a_run_has_the_tables(run):
    folders = [run.plan.folder / saved.path for saved in run.all(Saved)]
    tables = [ModelCheckpoint(folder).case_tables() for folder in folders if folder.exists()]
    assert len(tables) > 1
    assert all({"Hund", "sieht"} <= table["de"].counts().keys() and "dog" in table["en"].counts() for table in tables)


def test_a_model_translates_capitals_with_or_without_them(run, without_tables):
    for checkpoint in (run.checkpoint(), without_tables):
        texts = [SENTENCE, SENTENCE.upper(), SENTENCE.lower(), SENTENCE.title()]
        usual, *odd = (translation["text"] for translation in load_translator(checkpoint.folder).translate(texts))
        assert odd == [usual.upper(), usual.lower(), usual.title()]


def test_they_go_through_an_export_and_an_import(run, runner, tmp_path):
    export(run.checkpoint(), "m", {}, archive := tmp_path / "m.zip")
    imported = runner({"kind": "import", "name": "copy", "file": "f"}, files={"f": TextFile(archive, "m.zip")})
    assert imported.checkpoint().case_tables() == run.checkpoint().case_tables() != {}


def test_tuning_adds_to_the_tables_of_its_base(run, runner, without_tables):
    runner.add_corpus("gadgets", [(f"Der Hund sieht {n} iPhones.", f"The dog sees {n} iPhones.") for n in range(40)])
    training = {"max_updates": 1, "num_validations": 1, "selection_metric": "loss"}
    recipe = {"kind": "tune", "name": "m", "base": "m", "data": {"train": "gadgets"}, "training": training}
    added, begun = (
        runner(recipe | {"resources": {"device": "cpu"}}, checkpoints={"m": base.folder}).checkpoint().case_tables()
        for base in (run.checkpoint(), without_tables)
    )
    assert "iPhones" in begun["de"].counts()
    assert added["de"].counts() == run.checkpoint().case_tables()["de"].counts() + begun["de"].counts()
    assert (added["de"].is_partial, begun["de"].is_partial) == (False, True)


def test_a_multilingual_model_has_one_for_each_language(runner):
    runner.add_corpus(
        "french", [(f"Le chien voit Paris {n}.", f"The dog sees Paris {n}.") for n in range(40)], "en", "fr"
    )
    recipe = toys.brief("m") | {"data": {"train": ["train", "french"]}, "multilingual": {}}
    tables = runner(recipe).checkpoint().case_tables()
    assert tables.keys() == {"de", "en", "fr"}
    assert tables["fr"].counts().keys() == {"chien", "voit", "Paris"}


def test_a_raw_model_has_none(runner):
    assert runner(toys.brief("m") | {"decoding": {"raw": True}}).checkpoint().case_tables() == {}


def test_a_changed_table_is_named(run, tmp_path):
    folder = shutil.copytree(run.checkpoint().folder, tmp_path / "changed")
    (folder / CASE_TABLES).write_text("{}")
    with pytest.raises(TolmachError, match=r"truecasing\.json is missing or has changed"):
        load_translator(folder).translate(SENTENCE)
