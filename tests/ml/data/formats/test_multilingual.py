"""TMX and WMT's XML, in which each text names its language."""

import pytest

from tests.ml.data.sample_files import cases, tmx
from tolmach.ml.core.errors import InputError


@pytest.mark.parametrize("languages", ["en de", ""])
def test_each_unit_may_spell_its_languages_in_its_own_way(add, languages):
    imported = add(cases("regions.tmx"), languages)
    assert (imported.languages, imported.report.blank_pairs, imported.report.skipped) == ("en to de", 0, {})
    assert [target for _, target in imported.pairs] == ["Der Hund läuft.", "Die Katze schläft.", "Der Vogel singt."]


def test_a_variety_never_stands_for_another(add):
    american, british, plain = {"de": "a", "EN-us": "color"}, {"de": "b", "en-GB": "colour"}, {"de": "c", "en": "hue"}
    memory = {"a.tmx": tmx(american, british, plain, british | plain, {"de": "d"}, {"en": "e"})}
    assert [target for _, target in add(memory).pairs] == ["color", "colour", "hue", "hue"]
    imported = add(memory, "de en-GB")
    assert [target for _, target in imported.pairs] == ["colour", "hue", "colour"]
    assert imported.report.skipped == {"other_languages": 1, "without_target": 1, "without_source": 1}
    assert add({"a.tmx": tmx({"en": "color", "en-GB": "colour"})}, "en-GB en").pairs == [("colour", "color")]
    for units in ([american | british], [plain, american | british]):
        with pytest.raises(InputError, match="no en, but en-US and en-GB"):
            add({"a.tmx": tmx(*units)})
    with pytest.raises(InputError, match=r"no text in en-GB\. Its languages are de and en-US"):
        add({"a.tmx": tmx(american)}, "de en-GB")
    with pytest.raises(InputError, match=r"has de, en-US and en-GB\. Choose two"):
        add({"a.tmx": tmx(american, british)}, "")


def test_examples_on_one_line_of_xml_get_numbers_of_their_own(add):
    imported = add({"a.tmx": tmx({"de": "a", "en": "b"}, {"de": "c", "en": "d"}).replace("\n", "")})
    assert [example.line for example in imported.corpus] == [1, 2]


def test_wmt_xml_has_several_references_and_systems_are_none(add):
    sides = [("src", "de", "a"), ("hyp", "en", "machine"), ("ref", "en", "b"), ("ref", "en", "c")]
    body = "".join(f'<{tag} lang="{language}"><p><seg id="1">{text}</seg></p></{tag}>' for tag, language, text in sides)
    assert add({"a.xml": f"<dataset><doc>{body}</doc></dataset>"}, "").pairs == [("a", "b", "c")]
