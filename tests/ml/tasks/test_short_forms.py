"""Each short form of the docs means the same as its long form, in YAML and in JSON."""

import json
import re

import pytest
import yaml

from tests.support.service import ROOT
from tolmach.cli.run_inputs import import_corpora
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora.corpus import Corpus
from tolmach.ml.tasks.parsing import parse_recipe

TRAIN = "kind: train\nname: m\ndata: {train: a}\n"
DATA = "kind: train\nname: m\ndata: "
ATTACK = "kind: attack\nmodel: m\ndata: {test: a}\n"
IMAGES = "kind: train\nname: m\ndata: {train: a}\nmodel: "


@pytest.mark.parametrize(
    ("recipe", "short", "long"),
    [
        *((DATA + "{train: a, cleaning: %s}", off, "{enabled: false}") for off in ("false", "False", "no", "off")),
        (DATA + "{train: a, cleaning: %s}", "true", "{enabled: true}"),
        (DATA + "{train: %s}", "[a, {corpus: b}]", "[{corpus: a}, {corpus: b}]"),
        (TRAIN + "training: {optimizer: %s}", "sgd", "{kind: sgd}"),
        (TRAIN + "training: {schedule: %s}", "cosine", "{kind: cosine}"),
        (TRAIN + "training: {moving_average: %s}", "simple", "{kind: simple}"),
        (TRAIN + "tokenizer: {source: %s}", "character", "{kind: character}"),
        (TRAIN + "objective: {likelihood: %s}", "sparsemax", "{kind: sparsemax}"),
        (TRAIN + "objective: {smoothing: %s}", "szegedy", "{kind: szegedy}"),
        (ATTACK + "method: %s", "noise", "{kind: noise}"),
        (IMAGES + "{family: wolf, code: %s}", "label", "{kind: label}"),
    ],
)
def test_a_short_form_means_its_long_form(recipe, short, long):
    expected = parse_recipe((recipe % long).encode())
    assert parse_recipe((recipe % short).encode()) == expected
    assert parse_recipe(json.dumps(yaml.safe_load(recipe % short)).encode()) == expected


def test_a_switch_is_true_or_false():
    with pytest.raises(InputError, match=r"data\.cleaning.*boolean.*'sometimes'"):
        parse_recipe(f"{DATA}{{train: a, cleaning: sometimes}}".encode())


def test_a_run_finds_files_by_their_languages_and_reads_their_options_as_a_recipe_is_read(tmp_path):
    for name, text in {"a.de": "Hund", "a.no": "hund", "a.options.yaml": "target_language: no"}.items():
        (tmp_path / name).write_text(text)
    recipe = parse_recipe(f"{DATA}{{train: '{tmp_path / 'a'}'}}".encode())
    (folder,) = import_corpora(recipe, LanguagePair(source="de-DE", target=""), tmp_path / "out").values()
    assert (str(Corpus(folder).languages), len(Corpus(folder))) == ("de-DE to no", 1)


def completed(keys):
    """Return a whole recipe as it is, and some sections with the rest of a recipe that can hold them."""
    if "kind" in keys:
        return keys
    if "method" in keys:
        return {"kind": "attack", "name": "m", "model": "a", "data": {"train": "a", "test": "b"}} | keys
    if keys.keys() & {"tuning", "harden"}:
        return {"kind": "tune", "name": "m", "base": "a", "data": {"train": "a"}} | keys
    return yaml.safe_load(TRAIN) | keys


def test_every_recipe_and_section_in_the_docs_is_valid():
    pages = [page.read_text(encoding="utf-8") for page in (ROOT / "README.md", *(ROOT / "docs").rglob("*.md"))]
    blocks = [block for page in pages for block in re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)]
    recipes = [block for block in blocks if not block.startswith("scrape_configs")]
    assert len(recipes) > 10
    for recipe in recipes:
        keys = yaml.safe_load(recipe)
        whole = completed(keys)
        assert parse_recipe(yaml.safe_dump(whole).encode()).kind == whole["kind"]
