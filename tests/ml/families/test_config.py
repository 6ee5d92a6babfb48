"""A checkpoint's config as untrusted input."""

from typing import Any

import pytest
from pydantic import RootModel

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.training.checkpoints.checkpoint import CheckpointMetadata, new_checkpoint

TEXT = {"model": {"family": "transformer"}, "fields": ["tags"], "tags": ["news"]}
IMAGE = {"model": {"family": "wolf"}, "shape": {"height": 8, "width": 8, "channels": 1}, "labels": ["a cat"]}


def read_config(folder, document):
    languages, metadata = LanguagePair(source="de", target="en"), CheckpointMetadata(step=0)
    with new_checkpoint(folder, RootModel[Any]({}), None, languages, metadata, config=RootModel[Any](document)):
        pass
    return ModelCheckpoint(folder).any_config


def test_a_config_within_the_bounds_is_read(tmp_path):
    assert read_config(tmp_path / "text", TEXT).fields == ["tags"]
    assert read_config(tmp_path / "image", IMAGE).labels == ["a cat"]


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (TEXT | {"fields": ["a\0"]}, "fields.0: Name a field"),
        (TEXT | {"fields": ["source"]}, "fields.0: Every example has a source"),
        (TEXT | {"fields": list("abcdefgh")}, "fields: List should have at most 7"),
        (TEXT | {"fields": ["a", "a"]}, "named twice"),
        (TEXT | {"tags": ["a b"]}, "tags.0: Use up to 64"),
        (TEXT | {"tags": ["a"] * 33}, "tags: List should have at most 32"),
        (TEXT | {"output_alpha": "nan"}, "output_alpha: "),
        (TEXT | {"alpha": 2}, "alpha: Extra inputs"),
        (IMAGE | {"labels": ["a" * 201]}, "labels.0: "),
        (IMAGE | {"labels": ["a"] * 1001}, "labels: List should have at most 1000"),
        ([], "describe no model"),
        ({}, "describe no model"),
        ({"model": {"family": []}}, "describe no model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_config_that_no_recipe_could_have_made_is_refused(tmp_path, document, message):
    with pytest.raises(InputError, match=message):
        read_config(tmp_path / "forged", document)
