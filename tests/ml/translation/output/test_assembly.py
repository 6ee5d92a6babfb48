"""Where tags go in a translation. The scripted model's attention is on words of the same first letter."""

import pytest

from tests.ml.translation.models import Scripted, shouting


@pytest.mark.parametrize("format_name", ["html", "xml", "text"])
def test_a_sentence_is_translated_whole_and_its_tags_follow_their_words(format_name):
    model = Scripted(lambda _: ["Katze groß morgen zeigen."])
    output = model.text('Zap <a href="x">my <b>good</b> kitten</a>.', format=format_name)
    assert (output, model.read) == ('<a href="x">Katze <b>groß</b> morgen</a> zeigen.', ["Zap my good kitten."])


def test_an_element_may_hold_several_sentences():
    assert (
        shouting().text("A <i>big one. Then two. And</i> so.", format="html") == "A <i>BIG ONE. THEN TWO. AND</i> SO."
    )


@pytest.mark.parametrize(
    ("source", "output", "merged"),
    [
        ("<x/>Red house.", "Haus rot.", "<x/>Haus rot."),
        ("Red house.<x/>", "Haus rot.", "Haus rot.<x/>"),
        ("Good air<x/>, keep it.", "Ist gute Atemluft, klar.", "Ist gute Atemluft<x/>, klar."),
        ("My <x/>house is red.", "Rot ist mein Haus.", "Rot ist mein <x/>Haus."),
        ("My mail<x/> came.", "Die Mail-Post kam.", "Die Mail-Post<x/> kam."),
        ("red<x/>house", "rotes X1 Haus", "rotes<x/>Haus"),
        ("See <b>the - mail</b>.", "Sieh E-Mail.", "Sieh <b>E-Mail</b>."),
        ("See <b><x/>red house</b>.", "Sieh Haus rot.", "Sieh <b><x/>Haus rot</b>."),
        ("See <b>red </b>house.", "Sieh rotes Haus.", "Sieh <b>rotes </b>Haus."),
        ("See red<b> </b>house.", "Sieh rotes Haus.", "Sieh rotes<b> </b>Haus."),
        ("See <b>r</b>ed houses.", "Sieh rote Häuser.", "Sieh <b>rote</b> Häuser."),
        ("<b>House</b> <i>red</i>", "Haus", "<b>Haus</b> <i>red</i>"),
        ("See Ł<b>ódź</b> now.", "X1 nun sehen.", "Ł<b>ódź</b> nun sehen."),
        ("<b>{a} red {b}</b> or {c}", "X1 rot X3 X2 oder", "<b>{a} rot {b}</b> {c} oder"),
    ],
)
def test_a_tag_keeps_its_place_and_its_spaces(source, output, merged):
    assert Scripted(lambda _: [output]).text(source, format="html") == merged


def test_an_unchanged_sentence_has_its_tags_exactly_where_they_were():
    text = "<b>G</b>oo<wbr>gle <i> Maps</i>"
    assert Scripted().text(text, format="html") == text
