"""Unnumbered arguments keep their meaning: they stay in order, or are numbered."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.ml.translation.models import Scripted, Wild, shouting
from tolmach.ml.translation.options import MessageSyntax

C, PYTHON = (MessageSyntax(formats=frozenset([name])) for name in ("c", "python"))


def swapping(source):
    """Writes two placeholder tokens the other way round."""
    if "X2" in source:
        return ["Er hat X2 in X1 gelegt."]
    return [source.upper()]


def test_a_hypothesis_that_keeps_the_order_is_preferred():
    model = Scripted(lambda _: ["Er hat X2 in X1.", "In X1 hat er X2."])
    assert model.text("In %s he has %d.", syntax=C) == "In %s hat er %d."


@pytest.mark.parametrize(
    ("text", "translation"),
    [
        ("In %s he put %d.", "Er hat %2$d in %1$s gelegt."),
        ("In %s he put %s.", "Er hat %2$s in %1$s gelegt."),
        ("%c: In %.*s he put %<PRIu64>. %m %% %5d", "%1$c: Er hat %4$<PRIu64> in %3$.*2$s gelegt. %m %% %5$5d"),
        ("In %s he put %d.<br>%x", "Er hat %2$d in %1$s gelegt.<br>%3$x"),
    ],
)
def test_where_the_format_allows_it_all_arguments_of_the_message_are_numbered(text, translation):
    assert Scripted(swapping).text(text, syntax=C) == translation


@pytest.mark.parametrize("syntax", [PYTHON, None], ids=["python", "unknown"])
@pytest.mark.parametrize("arguments", [("%s", "%d"), ("%s", "%s")])
def test_elsewhere_the_sentence_is_translated_in_parts_and_says_so(syntax, arguments):
    text = "In {} he put {}.".format(*arguments)
    (translation,) = Scripted(swapping)(text, syntax=syntax)
    assert translation.text == "IN {} HE PUT {}.".format(*arguments)
    assert [(warning.code, warning.subject) for warning in translation.warning_details] == [("cut_in_parts", text)]


@pytest.mark.parametrize("arguments", [("%1$s", "%2$d"), ("%1", "%2"), ("{0}", "{1}"), ("%(a)s", "%(b)s")])
def test_numbered_and_named_arguments_move_freely(arguments):
    assert Scripted(swapping).text("In {} he put {}.".format(*arguments)) == "Er hat {1} in {0} gelegt.".format(
        *arguments
    )


def test_an_argument_within_a_tag_counts_too():
    model, text = Scripted(lambda _: ["Für X1 mehr"]), '<a href="%s">more</a> for %d'
    assert model.text(text, syntax=C) == 'Für %2$d <a href="%1$s">mehr</a>'
    assert re.findall("%.", model.text(text, syntax=PYTHON)) == ["%s", "%d"]


@pytest.mark.parametrize(
    ("text", "formats", "translation"),
    [
        ("It is 5% done", ["c"], "IT IS 5% dONE"),  # to printf, that is a directive
        ("It is 5% done", [], "IT IS 5% DONE"),
        ("The %1st and %sfoo", ["qt"], "THE %1ST AND %sfoo"),
        ("Wrote %sbytes", ["c"], "WROTE %sBYTES"),
        ("Found ~a of ~D", ["lisp"], "FOUND ~a OF ~D"),
    ],
)
def test_a_messages_own_format_says_what_an_argument_is(text, formats, translation):
    assert shouting().text(text, syntax=MessageSyntax(formats=frozenset(formats))) == translation


def test_what_the_model_writes_is_escaped_for_the_format():
    assert Scripted(lambda _: ["X1 hat 5 % mehr"]).text("%s has 5 percent more", syntax=C) == "%s hat 5 %% mehr"
    java = MessageSyntax(formats=frozenset(["java"]))
    model = Scripted(lambda _: ["C'est X1"])
    assert (model.text("It''s {0}", syntax=java), model.read) == ("C''est {0}", ["It's X1"])


def test_a_plural_form_is_read_with_its_number():
    model = Scripted(lambda source: [source.replace("files", "Dateien")])
    assert model.text("%d files in %s", syntax=MessageSyntax(C.formats, count=21)) == "%d Dateien in %s"
    assert model.read == ["21 files in X1"]


def test_a_model_that_spells_the_number_is_asked_again_with_a_placeholder_token():
    model = Scripted(lambda source: [source.replace("1 file", "eine Datei") if source[0] == "1" else "X1 Datei"])
    assert model.text("%d file", syntax=MessageSyntax(C.formats, count=1)) == "%d Datei"


PARTS = st.sampled_from(["%s", "%d", "%.1f", "%%", "dog", "Cats.", "sits,", "7", "\n", "<b>big %x</b>", "'%s'", ":"])
VALUES = {"s": "s{}s", "d": 1000, "f": 2000.5, "x": 0xA00}


def formatted(template, values):
    """As printf would, with numbered arguments or without."""
    numbers = [int(number) - 1 for number in re.findall(r"%%|%(\d+)\$", template) if number]
    return re.sub(r"%%|%\d+\$", lambda match: match[0] if match[0] == "%%" else "%", template) % tuple(
        [values[number] for number in numbers] if numbers else values
    )


@given(st.lists(PARTS, max_size=12).map(" ".join), st.integers(0, 10**6), st.booleans(), st.sampled_from([C, PYTHON]))
def test_any_output_formats_with_the_same_arguments(text, seed, reserved, syntax):
    kinds = [directive[-1] for directive in re.findall(r"%[.\d]*[a-z%]", text) if directive != "%%"]
    values = [VALUES[kind].format(n) if kind == "s" else VALUES[kind] + n for n, kind in enumerate(kinds)]
    shown = [f"{value:x}" if kind == "x" else str(value) for kind, value in zip(kinds, values, strict=True)]
    (translation,) = Wild(seed, reserved)(text, syntax=syntax, n_best=2)
    for template in (translation.text, *(alternative.text for alternative in translation.alternatives)):
        assert syntax is C or "$" not in re.sub(r"(?<!%\d)(?<!%\d\d)\$", "", template)
        assert all(value in formatted(template, values) for value in shown)
