"""What is invisible changes no translation, and what the model cannot read or write is not lost."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.ml.translation.models import Scripted, shouting, tokenizer
from tolmach.ml.data.tokenizers.special_ids import EOS, UNKNOWN
from tolmach.ml.translation.word_lists import accented_initial
from tolmach.ml.translation.words import _LATIN, _SPACE_AND_LATIN_WORD, _SPACE_AND_WORD

TEXT = "Ein Mädchen zahlt 25 € an %s. Dr. Lee nimmt --all."


@given(st.data())
def test_soft_hyphens_zero_width_and_no_break_spaces_change_nothing_that_the_model_reads(data):
    spaces, invisible = st.sampled_from(" \xa0\u202f\u2009"), st.text("\xad\u200b\u2060\ufeff\u200e", max_size=1)
    marred = "".join(
        (data.draw(spaces) if character == " " else character) + data.draw(invisible) for character in TEXT
    )
    clean, model = Scripted(source="de"), Scripted(source="de")
    clean(TEXT), model(marred)
    assert model.read == clean.read


def test_invisible_characters_stay_in_what_is_copied():
    assert shouting().text("1\xa0000\u200b\n\u200e%s: Was\xadser") == "1\xa0000\u200b\n\u200e%s: WASSER"


def test_entities_for_invisible_characters_are_read_alike():
    model = shouting()
    assert model.text("<p>Ein&nbsp;Mäd&shy;chen</p>", format="html") == "<p>EIN MÄDCHEN</p>"


def test_a_joiner_stays_where_it_is_part_of_the_spelling():
    assert shouting().text("Auf\u200clage می\u200cروم") == "AUFLAGE می\u200cروم"


@pytest.mark.parametrize(("text", "read"), [("scho\u0308n", "schön"), ("ﬁne – it’s", "fine - it's"), ("Été", "été")])
def test_the_model_reads_the_nearest_characters_that_it_has(text, read):
    (model := Scripted())(text)
    assert model.read == [read]


@pytest.mark.parametrize("word", ["田中", "Łukasz Dvořák", "İzmir", "½", "1½", "m²", "≤", "Ω"])
def test_a_character_that_the_model_cannot_read_is_copied_with_its_word(word):
    model = shouting()
    assert (model.text(f"Take {word} home."), model.read) == (f"TAKE {word} HOME.", ["Take X1 home."])


def test_a_sentence_that_it_cannot_read_at_all_is_copied_and_reported():
    (translation,) = shouting()("Good. Привет, мир!")
    assert translation.text == "GOOD. Привет, мир!"
    assert [(warning.code, warning.start) for warning in translation.warning_details] == [("untranslated", 6)]


def with_unknown_token(before, after):
    """The ids of a text with the unknown token in it, which touches what follows."""
    return [*tokenizer().encode(before)[:-1], UNKNOWN, *tokenizer().encode(f"\n{after}")[2:-1], EOS]


def test_a_hypothesis_whose_word_lacks_a_letter_gives_way_to_another():
    assert Scripted(lambda _: [with_unknown_token("Das T", "r."), "Die Pforte."]).text("The door.") == "Die Pforte."


def test_a_word_that_no_hypothesis_can_spell_is_left_as_it_was_and_reported():
    (translation,) = Scripted(lambda _: [with_unknown_token("Alle D", "rfer wachsen.")])("All districts widen.")
    assert translation.text == "Alle districts wachsen."
    assert [(warning.code, warning.subject) for warning in translation.warning_details] == [
        ("unwritable_word", "districts")
    ]


def test_the_quick_way_to_cut_latin_text_into_words_agrees_with_the_general_one():
    latin = [character for character in map(chr, range(0x3000)) if _LATIN.fullmatch(character)]
    text = " ".join(f"a{character}b {character}" for character in latin)
    assert len(latin) > 500
    assert _SPACE_AND_LATIN_WORD.findall(text) == _SPACE_AND_WORD.findall(text)


@pytest.mark.parametrize(
    ("word", "language"),
    [*((word, "de") for word in ("Äpfel", "Öl", "Öltank", "Ältere", "Äste", "Österreich")), ("À", "fr"), ("Ça", "fr")],
)
def test_the_rest_of_a_word_shows_its_accented_capital(word, language):
    assert accented_initial(word[1:], language).upper() == word[0]
    assert accented_initial(word[1:], "fi") == ""
