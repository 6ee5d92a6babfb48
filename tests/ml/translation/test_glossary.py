"""A glossary's terms are used, and do no harm."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.ml.translation.models import Scripted, Wild
from tolmach.ml.core.errors import InputError

DOG = {"Dog": "Köter"}


def by_source(**outputs):
    """A model that answers by what stands for the term: the word, its translation, or a placeholder token."""
    return Scripted(lambda source: [outputs["inline" if "Köter" in source else "token" if "X1" in source else "free"]])


def test_a_hypothesis_that_has_the_term_is_preferred():
    model = Scripted(lambda _: ["Der Hund bellt.", "Der Köter bellt."])
    assert (model.text("Each dog barks.", glossary=DOG), model.searches) == ("Der Köter bellt.", 1)


@pytest.mark.parametrize("output", ["Den Kötern geht es gut.", "Der Hofköter bellt."])
def test_a_term_with_an_ending_or_in_a_compound_is_not_written_again(output):
    (translation,) = Scripted(lambda _: [output])("Each dog barks.", glossary=DOG)
    assert (translation.text, translation.warnings) == (output, [])


def test_for_a_missing_term_the_model_reads_the_translation_and_then_a_placeholder_token():
    assert by_source(free="Ein Hund.", inline="Ein Köter!").text("A dog.", glossary=DOG) == "Ein Köter!"
    assert by_source(free="Ein Hund.", inline="Ein Kö.", token="Ein X1?").text("A dog.", glossary=DOG) == "Ein Köter?"


@pytest.mark.parametrize("forced", ["Er bellt.", "Ein {0} Köter bellt.", "Ein {0} bellt bellt bellt bellt bellt."])
def test_a_term_that_would_be_appended_doubled_or_harmful_is_reported_and_the_sentence_kept(forced):
    model = by_source(free="Ein Hund bellt.", inline=forced.format("Köter"), token=forced.format("X1"))
    (translation,) = model("Oh. The dog barks.", glossary=DOG)
    assert translation.text.endswith(" Ein Hund bellt.")
    assert [(w.code, w.start, w.end, w.subject) for w in translation.warning_details] == [
        ("term_missing", 8, 11, "dog")
    ]


def test_last_of_all_a_term_takes_the_place_of_a_word_that_clearly_stands_for_it():
    (translation,) = Scripted(lambda _: ["Bellt ein Dackel."])("Each dog barks.", glossary=DOG)
    assert (translation.text, translation.warnings) == ("Bellt ein Köter.", [])


def test_the_longest_whole_term_counts_and_capitals_match_only_capitals():
    glossary = {"hot dog": "Wurst", "dog": "Hund", "IT": "EDV", "cat": "Katze"}
    text = "Say it: hot dog, dog, IT, category."
    assert Scripted().text(text, glossary=glossary) == "Say it: Wurst, Hund, EDV, category."


def test_a_term_may_have_punctuation_or_be_a_whole_identifier_or_an_unreadable_name():
    glossary = {"C++": "Cpp", "U.S.": "USA", "terms & conditions": "AGB", ".NET": "Dotnet", "田中": "Tanaka"}
    text = "Use C++ or .NET under U.S. terms & conditions with 田中 now."
    assert Scripted().text(text, glossary=glossary) == "Use Cpp or Dotnet under USA AGB with Tanaka now."


@pytest.mark.parametrize(
    "span", ["--show-origin", "/srv/origin", "origin/next", "up/origin", "origin_url", "remote.origin.url", "{origin}"]
)
def test_no_term_applies_within_an_option_a_path_or_an_identifier(span):
    (translation,) = Scripted(lambda source: [source.replace("Use", "Nimm")])(
        f"Use {span}", glossary={"origin": "Ursprung"}
    )
    assert translation.text == f"Nimm {span}"
    assert "term_missing" not in [warning.code for warning in translation.warning_details]


def test_no_term_applies_to_a_word_that_only_folds_to_the_same_letters():
    assert Scripted().text("Eine Masse hat Maße.", glossary={"Maße": "dimensions"}) == "Eine Masse hat dimensions."


def test_a_german_noun_does_not_apply_to_a_word_in_small_letters():
    model = Scripted(source="de", target="en")
    assert model.text("Der junge Junge.", glossary={"Junge": "lad"}) == "Der junge lad."


def test_a_term_gets_the_capitals_of_the_glossary():
    assert (
        Scripted(lambda _: ["Nimm Postgis."]).text("Use postgis.", glossary={"postgis": "PostGIS"}) == "Nimm PostGIS."
    )


def test_a_raw_text_takes_no_glossary():
    with pytest.raises(InputError, match="cannot be applied to a raw text"):
        Scripted()("dog", raw=True, glossary=DOG)


@given(st.lists(st.sampled_from(["dog", "cat", "%s", "12", "sits."]), max_size=9), st.integers(0, 10**6), st.booleans())
def test_whatever_the_model_writes_each_term_is_there_once_or_reported(parts, seed, reserved):
    (translation,) = Wild(seed, reserved)(" ".join(parts), glossary=DOG)
    reported = sum(warning.code == "term_missing" for warning in translation.warning_details)
    assert translation.text.count("Köter") + reported == parts.count("dog")
