"""Data under a regional tag goes with its language in jobs, and varieties stay apart."""

import pytest

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.signature import ModelSignature
from tolmach.ml.data.batches.settings import MultilingualSettings, with_shared_tags
from tolmach.ml.data.corpora.corpus import Corpus, CorpusManifest, Example
from tolmach.ml.tasks.checks import choose_test_direction
from tolmach.ml.tasks.train.checks import validate_recipe
from tolmach.ml.tasks.train.data_settings import DataSettings
from tolmach.ml.tasks.train.recipe import TrainRecipe


def pair(text):
    source, target = text.split(">")
    return LanguagePair(source=source, target=target)


def pairs(text):
    return [pair(direction) for direction in text.split()]


def manifest(text):
    return CorpusManifest(languages=pair(text), size=100)


@pytest.fixture
def corpus(tmp_path):
    return lambda text: Corpus.write(tmp_path / "corpus", [Example(1, "first", "second")], pair(text))


@pytest.mark.parametrize(
    ("stored", "job", "source"),
    [
        ("de-DE>en-US", "de>en", "first"),
        ("de>en", "en-GB>de-AT", "second"),
        ("deu_Latn>eng_Latn", "en>de", "second"),
        ("en-US>en-GB", "en-GB>en-US", "second"),
        ("pt-PT>pt-BR", "pt>pt-BR", "first"),
        ("en>en-GB", "en-GB>en", "second"),
        ("de-DE>de-DE", "de>de", "first"),
        ("sr-Cyrl>sr-Latn", "sr-Latn>sr", "second"),
        ("graphemes>ipa", "IPA>graphemes", "second"),
    ],
)
def test_a_corpus_is_read_in_the_jobs_direction_and_under_its_tags(corpus, stored, job, source):
    view = corpus(stored).with_direction(pair(job), "c")
    assert (next(iter(view)).source, view.languages) == (source, pair(job))


@pytest.mark.parametrize(
    ("stored", "job"),
    [("en>pt-PT", "en>pt-BR"), ("en>zh-Hant", "en>zh"), ("en-US>en-GB", "en>en"), ("en>en", "en-US>en-GB")],
)
def test_a_corpus_of_another_variety_or_of_no_clear_direction_is_refused(corpus, stored, job):
    with pytest.raises(InputError, match=f"is {pair(stored)}, but the job is {pair(job)}"):
        corpus(stored).with_direction(pair(job), "c")


def test_one_side_of_a_corpus_is_the_closest_one(corpus):
    stored = corpus("en>en-GB")
    assert [next(iter(stored.starting_in(tag, "c"))).source for tag in ("en-GB", "en-US")] == ["second", "first"]
    assert [next(iter(stored.as_targets(tag))).target for tag in ("en-GB", "en")] == ["second", "first"]


def test_training_takes_regional_corpora_for_training_and_validation():
    data = {"train": [{"corpus": "a"}, {"corpus": "b"}], "valid": "c"}
    recipe = TrainRecipe.model_validate({"kind": "train", "name": "m", "data": data})
    validated = validate_recipe(
        recipe, {"a": manifest("de>en"), "b": manifest("en-US>de-DE"), "c": manifest("de-AT>en")}, {}
    )
    assert (validated.directions, validated.valid) == (pairs("de>en de>en"), [("c", pair("de>en"))])


@pytest.mark.parametrize(
    ("first", "base", "settings", "expected"),
    [
        ("en-US>de-DE", "de>en", {}, "de>en"),
        ("en>pt-BR", "en>pt", {"target_language": "pt-BR"}, "en>pt-BR"),
        ("en>pt-BR", "en>pt-PT", {}, "en>pt-BR"),
        ("de-DE>en", None, {"target_language": "de"}, "en>de"),
        ("en>en-GB", None, {"source_language": "EN-gb"}, "en-GB>en"),
    ],
)
def test_a_job_has_the_tags_of_its_recipe_or_its_base_or_its_first_corpus(first, base, settings, expected):
    assert DataSettings(train="a", **settings).choose_direction(pair(first), base and pair(base)) == pair(expected)


@pytest.mark.parametrize(
    ("corpora", "listed", "expected"),
    [
        ("en-US>de-DE en>de en>fr", "", "en>de en>de en>fr"),
        ("en>fr en>fr-CA", "", "en>fr en>fr-CA"),
        ("en>pt en>pt-BR en>pt-PT", "", "en>pt en>pt-BR en>pt-PT"),
        ("en>en-US en>de", "", "en>en-US en>de"),
        ("en>zh-Hans en>zh-Hant", "", "en>zh-Hans en>zh-Hant"),
        ("en-GB>de-AT", "en>de en>fr", "en>de"),
        ("en>de en>de-DE", "en>de en>de-DE", "en>de en>de-DE"),
    ],
)
def test_a_multilingual_model_has_one_token_for_a_language_and_one_for_each_variety(corpora, listed, expected):
    assert with_shared_tags(pairs(corpora), pairs(listed)) == pairs(expected)


def test_a_multilingual_model_is_tested_in_its_closest_direction():
    signature = ModelSignature.of_translator(pairs("en>pt-BR en>pt-PT en>de de>en"))
    settings = MultilingualSettings(
        by="target", directions=[direction.model_dump() for direction in signature.directions]
    )
    assert choose_test_direction("t", manifest("pt-PT>en-US"), {"m": signature}) == pair("en>pt-PT")
    assert choose_test_direction("t", manifest("de-DE>en"), {"m": signature}) == pair("de>en")
    assert settings.token(pair("en-US>de-DE")) == settings.token(pair("en>de")) != settings.token(pair("en>pt-PT"))
    with pytest.raises(InputError, match="is en to pt, but the model translates en to pt-BR, en to pt-PT"):
        choose_test_direction("t", manifest("en>pt"), {"m": signature})


def test_a_new_version_takes_the_tags_that_its_model_has():
    assert ModelSignature.of_translator(pairs("de-DE>en fr>en")).spelled_like([["de", "en"]]).directions == pairs(
        "de>en fr>en"
    )
    varieties = ModelSignature.of_translator(pairs("en>pt-BR en>pt-PT"))
    assert varieties.spelled_like([["en", "pt"]]) == varieties
