"""The languages that the names of files show."""

from itertools import product
from pathlib import PurePosixPath

import pytest

from tolmach.ml.data.formats.language_names import languages_of_files


def named(*names):
    return languages_of_files([PurePosixPath(name) for name in names])


@pytest.mark.parametrize(
    ("name", "language"),
    [
        ("train.is", "is"),
        ("train.no.txt", "no"),
        ("corpus.en-it.it", "it"),
        ("corpus.en-to.to", "to"),
        ("text_de.txt", "de"),
        ("de.txt", "de"),
        ("manual_pt_BR.txt", "pt-BR"),
        ("manual-it-IT.txt", "it-IT"),
        ("train.pt-br", "pt-BR"),
        ("train.zh-tw", "zh-TW"),
        ("train.en-us", "en-US"),
        ("flores.deu_Latn", "deu-Latn"),
        ("train.kab", "kab"),
        ("train-src.de.sgm", "de"),
    ],
)
def test_a_file_names_its_language(name, language):
    assert named(name) == [language]


def test_an_ordinary_word_in_a_file_name_is_no_language():
    words = "in to is it no my so be new dev src tgt out all old raw val ref tok run cat bak".split()
    names = [f"data{separator}{word}.txt" for separator, word in product("_- ", words)]
    names += [f"train.{word}" for word in "in to new dev src tgt out all tok bak".split()]
    names += ["it.txt", "en-de.txt", "news.de-it.txt", "news_en_de.txt", "de_test.txt", "what_is_in.txt", ".txt"]
    assert {name: named(name) for name in names} == {name: [""] for name in names}


def test_a_word_is_a_language_beside_a_file_that_differs_only_in_its_language():
    assert named("text_en.txt", "text_it.txt") == ["en", "it"]
    assert named("train.en", "train.to") == ["en", "to"]
    assert named("train.from", "train.to") == named("data_in.txt", "data_out.txt") == ["", ""]
    assert named("text_en.txt", "text_new.txt") == named("text_en.txt", "fix_it.txt") == ["en", ""]
