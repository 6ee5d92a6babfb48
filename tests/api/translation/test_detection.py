"""Which language a text is taken for, and when it is refused."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tolmach.api.translation.detection import LanguageDetector
from tolmach.ml.core.errors import InputError
from tolmach.ml.data.languages.detection import clear_language

GERMAN = "Wir warten seit heute Morgen auf den Zug nach Hamburg."
ENGLISH = "We have been waiting for the train since this morning."
FRENCH = "Le chat dort sur le canapé depuis ce matin et il ne veut pas sortir."
RUSSIAN = "Мы ждём поезда с самого утра."
LOW_GERMAN = "Wi töövt al siet vanmorgen op den Tog, man he kümmt eenfach nich."


def languages(texts, sources, target="en"):
    return [
        language.tag for language in LanguageDetector(sources, target, "it translates only from").detect_each(texts)
    ]


@pytest.mark.parametrize(
    ("text", "language"),
    [
        (FRENCH, "fr"),
        (FRENCH.upper(), "fr"),
        (f'<style>p {{ color: red; font-weight: bold }}</style><p class="first-paragraph">{FRENCH}</p>', "fr"),
        ("Impossible d'ouvrir le fichier %s avec --force-with-lease : {error_message}", "fr"),
        ("No sé dónde está la estación de tren.", "es"),
        ("Ik heb vandaag geen tijd om te komen.", "nl"),
        ("El perro corre en el parque.", "es"),
        ("LE CHAT DORT SUR LE CANAPÉ DEPUIS CE MATIN.", "fr"),
        (RUSSIAN, "ru"),
        *((text, "ru") for text in ("Привет, как дела?", "Собака бежит по парку.", "Спасибо")),
        ("你好", "zh"),
        ("مرحبا بالعالم", "ar"),
        ("今日は天気がとても良いですね。", "ja"),
        ("เรารอรถไฟมาตั้งแต่เช้าแล้ว", "th"),
    ],
)
def test_a_sentence_in_another_language_is_clear(text, language):
    assert clear_language([text], ["de", "en-US"]) == language
    assert clear_language([text], ["de", language.upper()]) is None


@pytest.mark.parametrize(
    "text",
    [
        *("", "OK", "42", "😀", "Download starten", "fichier ouvert", "π", "5 μg"),
        *("Jean-Pierre de la Fontaine", "Banco Nacional de Desenvolvimento Econômico e Social", "CRÉDIT AGRICOLE S.A."),
        "%(user_name)s: {count} {{ total_price }} %s/%d",
        "{count, plural, one {# Datei} other {# Dateien}}",
        '<a href="https://example.com/the/best/of/the/week" title="read more about this">Mehr</a>',
        "<script>function update(the, value) { return this and that; }</script>Weiter",
        "Siehe `this is not the file that you want` oder --ignore-all-space /usr/share/common-licenses",
        "Aufruf: tool (start | stop | restart | reload | check-rules | disable | status) [<Optionen>]",
        GERMAN.upper(),
        f"{ENGLISH} {ENGLISH} {GERMAN}",
        "&#" + "9" * 5000,
    ],
    ids=lambda text: ascii(text)[:30],
)
def test_a_short_unclear_or_mixed_text_is_not_refused(text):
    assert languages([text], ["de"], "ja") == ["de"]


def test_a_short_german_sentence_is_clear_despite_its_capitals():
    assert clear_language(["Ein Mann spielt im Park."], ["en"]) == "de"


def test_code_with_a_word_of_the_expected_language_is_not_refused():
    assert clear_language(["git submodule--helper config --unset <имя>"], ["ru"]) is None


def test_a_name_in_another_script_is_refused_alone_and_copied_among_served_texts():
    with pytest.raises(InputError, match="Text 1 is in Russian"):
        languages(["Русский"], ["de"])
    assert languages([GERMAN, "Русский", "OK"], ["de"]) == ["de", "ru", "de"]


def test_labels_that_show_their_language_only_together_are_refused():
    labels = ["Ouvrir", "Fermer la fenêtre", "Fichier ouvert", "Enregistrer sous", "Mot de passe", "Aucun résultat"]
    with pytest.raises(InputError, match="The request is in French"):
        languages([label for label in labels if not clear_language([label], ["de"])], ["de"])


def test_a_close_language_is_not_refused():
    assert clear_language(["Vi har ventet på toget siden i morges, men det kommer ikke."], ["nn"]) is None
    assert clear_language(["Čekamo vlak od jutros, ali on nikako ne dolazi."], ["sr-Latn"]) is None


def test_a_language_that_the_identifier_lacks_is_refused_only_for_its_script():
    assert clear_language([LOW_GERMAN], ["nds"]) is clear_language([FRENCH], ["nds"]) is None
    assert clear_language([RUSSIAN], ["nds"]) == "ru"
    assert all(clear_language([RUSSIAN], [tag]) is None for tag in ("ab", "ipa", "x-legal", "az-Cyrl"))
    assert clear_language([ENGLISH], ["hi-Latn"]) is None
    assert languages([FRENCH, LOW_GERMAN], ["fr", "nds"]) == ["fr", "nds"]


@pytest.mark.parametrize("unclear", ["OK", "42", "", "%s", "Maria"])
def test_the_other_texts_decide_for_an_unclear_one(unclear):
    assert languages([unclear, GERMAN], ["fr", "de"]) == ["de", "de"]
    assert languages([unclear, FRENCH], ["de", "fr"]) == ["fr", "fr"]


def test_one_text_may_differ_from_all_the_others():
    assert languages([GERMAN] * 500 + ["Merci beaucoup", ENGLISH], ["de", "fr"])[-3:] == ["de", "fr", "en"]


def test_only_a_clear_text_makes_the_target_language_a_candidate():
    assert languages(["Save file"], ["de"]) == ["de"]
    assert languages(["Save file", ENGLISH], ["de"]) == ["en", "en"]


def test_a_refusal_names_the_text_and_the_languages():
    with pytest.raises(InputError, match=r"Text 3 is in Russian \(ru\), but it translates only from German \(de\)"):
        languages([GERMAN, "OK", RUSSIAN], ["de"])
    with pytest.raises(InputError, match="The source is in French"):
        LanguageDetector(["de"], "en", "it translates only from").detect_whole(["OK", FRENCH, FRENCH])


@given(st.lists(st.text() | st.text("<>{}%&#;`\\ \nabé猫1"), max_size=3))
def test_any_text_gets_a_language_or_a_refusal(texts):
    try:
        detected = languages(texts, ["de", "ru"], None)
    except InputError:
        assert any(clear_language(part, ["de", "ru"]) for part in [texts, *([text] for text in texts)])
    else:
        assert len(detected) == len(texts)
        assert all(
            tag in {"de", "ru", clear_language([text], ["de", "ru"])} for text, tag in zip(texts, detected, strict=True)
        )
