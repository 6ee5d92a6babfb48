"""A glossary's terms are used, and do no harm."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.ml.translation.models import Scripted, Wild
from tolmach.ml.core.errors import InputError
from tolmach.ml.inference.options import TokenHypothesis
from tolmach.ml.translation import morphology
from tolmach.ml.translation.glossary import Glossary
from tolmach.ml.translation.options import TextOptions
from tolmach.ml.translation.words import split_words

DOG = {"Dog": "Köter"}


def by_source(**outputs):
    """A model that answers by what stands for the term: the word or a placeholder token."""
    return Scripted(lambda source: [outputs["token" if "X1" in source else "free"]])


class Steerable(Scripted):
    """A model that writes `steered` when it has a guide, which it keeps in `guides`."""

    def __init__(self, free, steered, token=""):
        super().__init__(lambda source: [token if "X1" in source else free])
        self.steered, self.guides = steered, []
        self.pipeline = replace(self.pipeline, steerable_engine=lambda: self)

    def search(self, sources, bounds, options, guides=()):
        if not any(guides):
            return super().search(sources, bounds, options)
        self.guides += guides
        return [[TokenHypothesis(self.ids(output), -1) for output in self.steered] for _ in sources]

    def spelt(self, spellings):
        return {self.placeholders.decode(spelling) for spelling in spellings}


def terms_in(text, entries, language="en"):
    """Return each term that a glossary finds in a text, as (its spelling there, its translation)."""
    words = split_words(text)
    matches = Glossary(entries.items()).find(words, [word.text for word in words], language)
    return [(text[match.start : match.end], match.target) for match in matches]


def forbidding(model, text, forbidden, entries=()):
    (translation,) = model.pipeline.translate([text], TextOptions(), Glossary(entries, forbidden))
    return translation.text, [(w.code, text[w.start : w.end], w.subject) for w in translation.warning_details]


def test_a_hypothesis_that_has_the_term_is_preferred():
    model = Scripted(lambda _: ["Der Hund bellt.", "Der Köter bellt."])
    assert (model.text("Each dog barks.", glossary=DOG), model.searches) == ("Der Köter bellt.", 1)


@pytest.mark.parametrize("output", ["Den Kötern geht es gut.", "Der Hofköter bellt."])
def test_a_term_with_an_ending_or_in_a_compound_is_not_written_again(output):
    (translation,) = Scripted(lambda _: [output])("Each dog barks.", glossary=DOG)
    assert (translation.text, translation.warnings) == (output, [])


def test_for_a_missing_term_the_model_reads_a_placeholder_token_if_it_cannot_be_steered():
    assert by_source(free="Ein Hund.", token="Ein X1?").text("A dog.", glossary=DOG) == "Ein Köter?"


@pytest.mark.parametrize("forced", ["Er bellt.", "Ein {0} Köter bellt.", "Ein {0} bellt bellt bellt bellt bellt."])
def test_a_term_that_would_be_appended_doubled_or_harmful_is_reported_and_the_sentence_kept(forced):
    model = by_source(free="Ein Hund bellt.", token=forced.format("X1"))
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


@pytest.mark.parametrize(
    ("text", "entries", "expected"),
    [
        ("Two mice ate entries", {"mouse": "Maus", "entry": "Eintrag"}, [("mice", "Maus"), ("entries", "Eintrag")]),
        ("It was shared", {"share": "teilen"}, [("shared", "teilen")]),
        ("One setting", {"settings": "Optionen"}, [("setting", "Optionen")]),
        ("Open data sources", {"data source": "Quelle", "source": "Code"}, [("data sources", "Quelle")]),
        ("Two APIs", {"API": "Schnittstelle"}, [("APIs", "Schnittstelle")]),
        ("The goods and a good", {"goods": "Waren", "good": "gut"}, [("goods", "Waren"), ("good", "gut")]),
        ("She filed it", {"file": "Datei"}, []),
        ("He builds and leaves", {"building": "Gebäude", "left": "links"}, []),
        ("AIDS and its category", {"aid": "Hilfe", "IT": "EDV", "cat": "Katze"}, []),
    ],
)
def test_a_source_has_a_term_in_any_form_but_no_other_word(text, entries, expected):
    assert terms_in(text, entries) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("in den Warenkörben", [("Warenkörben", "basket")]),
        ("die Warenkorbseite", [("Warenkorb", "basket")]),
        ("die Benutzerkonten", [("konten", "account")]),
        ("das Warenkorbkonto", [("Warenkorb", "basket"), ("konto", "account")]),
        ("die Kontrolle im Kontor mit Worten", []),
    ],
)
def test_a_german_source_has_a_term_within_a_compound(text, expected):
    assert (
        terms_in(text, {"Warenkorb": "basket", "Konto": "account", "Rolle": "role", "Ort": "place"}, "de") == expected
    )


def test_a_language_without_a_dictionary_has_terms_as_they_are_spelt():
    assert terms_in("inja nezinja", {"inja": "dog"}, "zu") == [("inja", "dog")]


def test_nothing_takes_the_place_of_a_part_of_a_compound():
    model = Scripted(lambda _: ["The cart page."], source="de", target="en")
    (translation,) = model("Die Warenkorbseite.", glossary={"Warenkorb": "basket"})
    assert (translation.text, model.searches) == ("The cart page.", 1)
    assert [(w.code, w.subject) for w in translation.warning_details] == [("term_missing", "Warenkorb")]


def test_the_search_is_steered_towards_the_forms_of_a_missing_term_and_only_then():
    model = Steerable("Die Ordner.", ["Die Dateien."])
    assert model.text("The documents.", glossary={"document": "Ordner"}) == "Die Ordner."
    assert model.guides == []
    assert model.text("The documents.", glossary={"document": "Datei"}) == "Die Dateien."
    ((spellings,),) = [guide.terms for guide in model.guides]
    assert {"Datei", "Dateien"} <= model.spelt(spellings)


def test_a_steered_term_in_the_place_of_another_word_gives_way_to_a_placeholder_token():
    # Attention is on words of the same first letter, so `Datei` stands for `dies`.
    model = Steerable("Eine Information stirbt.", ["Eine Information Datei."], token="Eine X1 stirbt.")
    assert model.text("Each item dies.", glossary={"item": "Datei"}) == "Eine Datei stirbt."


def test_the_next_steered_hypothesis_is_served_if_the_best_has_gone_astray():
    model = Steerable("Eine Sache bricht.", ["Eine Datei bricht, und so weiter und so fort.", "Eine Datei bricht ab."])
    assert model.text("Each doc breaks.", glossary={"doc": "Datei"}) == "Eine Datei bricht ab."


@pytest.mark.parametrize("source", ["dog", ""])
@pytest.mark.parametrize("output", ["Der Hund.", "Den Hunden.", "Der Wachhund."])
def test_a_forbidden_term_is_avoided_in_any_form_or_else_reported(source, output):
    forbidden = [(source, "Hund")]
    assert forbidding(Scripted(lambda _: [output, "Der Köter."]), "The dogs.", forbidden) == ("Der Köter.", [])
    warning = ("term_forbidden", "dogs" if source else "The dogs.", "Hund")
    assert forbidding(Scripted(lambda _: [output]), "The dogs.", forbidden) == (output, [warning])

    model = Steerable(output, ["Der Köter."])
    assert forbidding(model, "The dogs.", forbidden) == ("Der Köter.", [])
    assert {"Hund", "Hunden"} <= model.spelt(model.guides[0].forbidden)


def test_a_term_is_forbidden_only_with_its_source_and_not_within_a_required_one():
    assert forbidding(Scripted(lambda _: ["Der Hund."]), "The hound.", [("dog", "Hund")]) == ("Der Hund.", [])
    model = Scripted(lambda _: ["Der Wachhund."])
    assert forbidding(model, "The dog.", [("", "Hund")], [("dog", "Wachhund")]) == ("Der Wachhund.", [])


def test_one_form_of_a_required_term_may_be_forbidden():
    model = Scripted(lambda _: ["Die Kontos.", "Die Konten."])
    assert forbidding(model, "The accounts.", [("account", "Kontos")], [("account", "Konto")]) == ("Die Konten.", [])


def test_no_dictionary_is_loaded_without_a_glossary(monkeypatch):
    loaded = []
    monkeypatch.setattr(morphology, "_load", loaded.append)
    assert (Scripted().text("The dogs bark."), loaded) == ("The dogs bark.", [])
