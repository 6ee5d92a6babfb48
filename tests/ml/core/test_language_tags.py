import subprocess
import sys
from itertools import product
from pathlib import PurePosixPath

import langcodes
import pytest

from tolmach.ml.core.language_tags import Closeness, closeness, closest, english_name, fits, primary
from tolmach.ml.data.formats.language_names import languages_of_files

MATCHES = {
    Closeness.EXACT: "pt-BR:PT_br graphemes:Graphemes src:SRC",
    Closeness.SYNONYM: "de:deu_Latn ger:de iw:he no:nb zh:cmn_Hans zt:zh-Hant pob:pt-BR ko:kor_Hang en-UK:en-GB tl:fil",
    Closeness.BROADER: "de:de-DE deu_Latn:de-AT zh-Hant:zh-TW zh:zh-CN sr-Latn:sr-ME de:de-1996 no-NO:nb",
    Closeness.OTHER_VARIETY: "en-US:en-GB pt-PT:pt-BR zh-TW:zh-HK de-formal:de-informal",
    Closeness.NONE: "de:nl nb:nn zh-Hans:zh-Hant zh:zh-TW sr-Latn:sr-Cyrl sr:sr-Latn hi:hi-Latn src:sc src:src-DE "
    "en:en_ipa en:und mul:en lemma_de:lemma_en lemma:lemma-DE x-a:x-b de: 1:2",
}


@pytest.mark.parametrize("expected", MATCHES)
def test_tags_match_alike_in_either_order(expected):
    for pair in MATCHES[expected].split():
        one, other = pair.split(":")
        assert closeness(one, other) == closeness(other, one) == expected, pair
        assert fits(one, other) == (expected >= Closeness.BROADER), pair


def test_an_exact_tag_beats_a_near_one_and_equals_are_all_returned():
    assert closest("de", ["de-DE", "deu", "DE", "nl"]) == ["DE"]
    assert closest("de-AT", ["de-CH", "de"]) == ["de"]
    assert closest("en", ["en-GB", "en-US"]) == ["en-GB", "en-US"]
    assert closest("en-AU", ["en-GB", "en-US"]) == []


def test_a_language_has_a_code_and_a_name_and_a_label_stays_as_it_is():
    assert [primary(tag) for tag in ("deu_Latn", "DE-at", "arb", "graphemes")] == ["de", "de", "ar", "graphemes"]
    assert [english_name(tag) for tag in ("de_CH", "src", "ipa")] == ["German (CH)", "src", "ipa"]


def test_the_tags_of_requests_do_not_pile_up_in_the_library():
    closeness("de-DE", "de")
    before = len(langcodes.Language._PARSE_CACHE), len(langcodes.Language._INSTANCES)
    assert all(closeness(f"de-DE-x-{number}", "de") for number in range(200))
    assert (len(langcodes.Language._PARSE_CACHE), len(langcodes.Language._INSTANCES)) == before


def test_matching_loads_no_numerical_library():
    code = "import sys, tolmach.ml.core.language_tags; assert not {'numpy', 'torch', 'py3langid'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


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
