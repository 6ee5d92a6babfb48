"""Numbers come through with their currencies and units, and a right conversion is no fault."""

import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.ml.translation.models import Scripted, Wild
from tolmach.ml.translation.search.numbers import check_numbers


def lost(source, output, languages=("en", "de")):
    return [source[number.start : number.end] for number in check_numbers(source, output, *languages).lost]


@pytest.mark.parametrize(
    ("source", "output", "languages"),
    [
        ("1.000,50", "1,000.50", ("de", "en")),
        ("1 000 000", "1000000", ("fr", "en")),
        ("42", "٤٢", ("en", "ar")),
        ("03.10.2020", "10/3/2020", ("de", "en")),
        ("10/3/2020", "03.10.2020", ("en", "de")),
        ("am 03.10.2020", "on October 3, 2020", ("de", "en")),
        ("October 3, 2020", "03.10.2020", ("en", "de")),
        ("at 7 pm", "um 19 Uhr", ("en", "de")),
        ("at 7:30 p.m.", "um 19.30 Uhr", ("en", "de")),
        ("um 19:00 Uhr", "at 7pm", ("de", "en")),
        ("at 2∶35 pm", "um 14:35 Uhr", ("en", "de")),
        ("at 8 am", "à 8h00", ("en", "fr")),
        ("1.5 million", "1.500.000", ("en", "de")),
        ("150万", "1.5 million", ("zh", "en")),
        ("£25", "25 £", ("en", "de")),
        ("£25", "25 Pfund", ("en", "de")),
        ("$5", "5 USD", ("en", "de")),
        ("25 euros", "25 €", ("en", "de")),
        ("5 km", "5 Kilometer", ("en", "de")),
        ("5 km", "5 км", ("en", "ru")),
        ("50%", "50 Prozent", ("en", "de")),
        ("50%", "%50", ("en", "tr")),
        ("the 5th", "der 5.", ("en", "de")),
        ("5 km", "5 km", ("ipa", "xx")),
        ("from 2 to 6 pm", "von 14 bis 18 Uhr", ("en", "de")),
        ("9-5 pm", "9-17 Uhr", ("en", "de")),
        ("at 7 pm", "um 7 Uhr abends", ("en", "de")),
        ("at 7 pm", "um 7 pm", ("en", "de")),
        ("on 2021-03-04", "am 4. März 2021", ("en", "de")),
        (".5 kg", "0,5 kg", ("en", "de")),
        ("–5 °C", "-5 °C", ("en", "de")),
        ("900 square feet", "900 Quadratfuß", ("en", "de")),
        ("25 pounds", "25 Pfund", ("en", "de")),
        ("$5 million", "5 Millionen Dollar", ("en", "de")),
        ("2 billion", "2 Mrd.", ("en", "de")),
        ("5 min", "5 Minuten", ("en", "de")),
        ("3 days", "3 Tagen", ("en", "de")),
        ("a 5-year-old boy", "ein 5-jähriger Junge", ("en", "de")),
    ],
)
def test_a_right_conversion_is_no_fault(source, output, languages):
    check = check_numbers(source, output, *languages)
    assert (check.lost, check.added) == ([], [])


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        ("283.82", "82,283", ["283.82"]),
        ("283.82", "28382", ["283.82"]),
        ("5 and 5", "5 und 6", ["5"]),
        ("12", "120", ["12"]),
        ("2 dogs", "2 2 Hunde", ["2"]),
        ("-5, 3-4", "5, 3–4", ["-5"]),
        ("7 dogs", "19 Hunde", ["7"]),
        ("at 7 pm", "um 17 Uhr", ["7", "7 pm"]),
        ("£25", "25 USD", ["£25"]),
        ("£25", "25", ["£25"]),
        ("25 pounds", "25 USD", ["25 pounds"]),
        ("25 pounds", "25 Euro", ["25 pounds"]),
        ("900 square feet", "900 Quadratmeter", ["900 square feet"]),
        ("$5 million", "5 Dollar", ["$5 million"]),
        ("2 billion", "2 Billionen", ["2 billion"]),
        ("5 min", "5 Stunden", ["5 min"]),
        (".5", "5", [".5"]),
        ("–5", "5", ["–5"]),
        ("on 2021-03-04", "am 4. Mai 2021", ["2021-03-04"]),
        ("at 7 pm", "um 7 Uhr", ["7 pm"]),
        ("at 12 am", "um 12.00 Uhr", ["12 am"]),
        ("5 km", "5 Meilen", ["5 km"]),
        ("2 GB", "2 MB", ["2 GB"]),
        ("20 °F", "20 °C", ["20 °F"]),
    ],
)
def test_other_digits_another_currency_or_another_unit_lose_a_number(source, output, expected):
    assert lost(source, output) == expected


def test_misspelt_digits_are_corrected_in_their_place_without_another_search():
    (translation,) = (model := Scripted(lambda _: ["Vor 34 Leuten."]))("Before 347 people.")
    assert (translation.text, translation.warnings, model.searches) == ("Vor 347 Leuten.", [], 1)


@pytest.mark.parametrize(("number", "wrong"), [("£25", "25 USD"), ("5 km", "8 Meilen"), ("2", "2 2"), ("3", "viele")])
def test_a_lost_number_is_protected_in_a_second_search(number, wrong):
    model = Scripted(lambda source: [f"Es sind {'X1' if 'X1' in source else wrong} hier."])
    (translation,) = model(f"It is {number} here.")
    assert (translation.text, translation.warnings) == (f"Es sind {number} hier.", [])
    assert model.read[1] == "It is X1 here."


@pytest.mark.parametrize("verbatim", ["NASA", "MP3", "GitHub", "*", "=", "§"])
def test_a_lost_acronym_or_sign_is_protected_in_a_second_search(verbatim):
    model = Scripted(lambda source: [f"Es ist {'X1' if 'X1' in source else 'NAAS'} hier."])
    assert model.text(f"It is {verbatim} here.") == f"Es ist {verbatim} hier."


@pytest.mark.parametrize(
    "text", ["100", "2", "1.5 - 3,000", "25 €", "(3)", "12:30", "+49 30 1234", "…", "50 %", "x", "5 kg", "20 EUR"]
)
def test_text_without_letters_or_with_a_quantity_alone_is_copied(text):
    (translation,) = (model := Scripted(lambda _: ["100, 10000."]))(text)
    assert (translation.text, translation.warnings, model.searches) == (text, [], 0)


def test_a_number_that_the_model_adds_is_reported():
    (translation,) = Scripted(lambda _: ["2 Hunde und 19 Katzen"])("2 dogs and cats")
    assert [(warning.code, warning.subject) for warning in translation.warning_details] == [("number_added", "19")]


@pytest.mark.parametrize(("text", "codes"), [("Dogs bark.", ["number_added"]), ("Twelve dogs bark.", [])])
def test_a_number_added_to_a_sentence_without_digits_is_reported_unless_its_words_may_spell_it(text, codes):
    (translation,) = Scripted(lambda _: ["12 Hunde bellen."])(text)
    assert [warning.code for warning in translation.warning_details] == codes


def test_lost_brackets_and_quotation_marks_are_protected_in_pairs():
    model = Scripted(lambda source: ["Nimm X1 gut X2 heute." if "X1" in source else "Nimm gut) heute."])
    assert model.text("Take (good) today.") == "Nimm (gut) heute."
    assert model.text("Take “good” today.") == "Nimm “gut” heute."


NUMBERS = ["347", "86", "9.25", "£65", "53 km", "-98"]
PARTS = st.sampled_from([*NUMBERS, "dog", "Cats sit.", "%s", "runs,", "<b>to</b>", "\n"])


@given(st.lists(PARTS, max_size=12), st.integers(0, 10**6), st.booleans())
def test_numbers_survive_any_output(parts, seed, reserved):
    (translation,) = Wild(seed, reserved)(" and ".join(parts), n_best=3)
    for text in (translation.text, *(alternative.text for alternative in translation.alternatives)):
        written = Counter(re.findall(r"347|86|9\.25|£ ?65|53 ?km|-98", text))
        assert all(written[number] >= parts.count(number) for number in NUMBERS)
