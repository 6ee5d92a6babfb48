import subprocess
import sys

import langcodes
import pytest

from tolmach.ml.core.language_tags import Closeness, closeness, closest, english_name, fits, primary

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
