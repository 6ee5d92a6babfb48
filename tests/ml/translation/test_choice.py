"""Which of its hypotheses a model's answer is, and what is said about it."""

import math

import pytest

from tests.ml.translation.models import Scripted, tokenizer
from tolmach.ml.errors import InputError

SOURCE = "Der kleine Hund sieht die alte Katze, und die alte Katze sieht heute den kleinen Hund für 283,82 €."
GOOD = "The small dog sees the old cat, and the cat sees the dog for €283.82."
FAULTY = {
    "repetition": f"{GOOD} {'the cat ' * 4}",
    "omission": "a €283.82",
    "incomplete": tokenizer().encode(GOOD + "!")[:-1],
}


@pytest.mark.parametrize("warning", FAULTY)
def test_a_faulty_hypothesis_gives_way_to_a_sound_one_or_gets_a_warning(warning):
    (better,) = Scripted(lambda _: [FAULTY[warning], GOOD])(SOURCE)
    assert (better.text, better.warnings) == (GOOD, [])
    (only,) = Scripted(lambda _: [FAULTY[warning]])(SOURCE)
    assert [own.code for own in only.warning_details] == [warning]


def test_a_bare_number_is_not_made_into_a_sentence_and_an_empty_output_is_not_silent():
    assert Scripted(lambda _: ["42 dogs."]).text("42") == "42"
    (found,) = Scripted(lambda _: [""])("Hund")
    assert (found.text, found.warnings) == ("Hund", ["A sentence has been left untranslated."])


def test_alternatives_are_distinct_and_confidence_is_the_mean_probability():
    (found,) = Scripted(lambda _: ["a dog", "a dog", "one dog", "the dog"])("Hund", n_best=3)
    assert [found.text, *(own.text for own in found.alternatives)] == ["a dog", "one dog", "the dog"]
    assert found.confidence == pytest.approx(math.exp(-0.1))


def test_alignments_give_the_places_of_words_in_both_texts():
    text = "Oh!\n<b>b</b> {n} cats"
    (found,) = Scripted(lambda source: ["Oha!" if "!" in source else "chats X1 bb"])(text, alignments=True)
    assert [
        (text[slice(*own.source)], found.text[slice(*own.target)]) for own in found.alignments if own.source[0] > 2
    ] == [
        ("cats", "chats"),
        ("{n}", "{n}"),
        ("b", "bb"),
    ]


@pytest.mark.parametrize(
    ("hypotheses", "expected"),
    [
        (["Der Hund bellt.", "Der Köter bellt."], "Der Köter bellt."),  # it has written the term by itself
        (["Ein bellt."], "Ein bellt."),  # it cannot be placed, and is not appended
    ],
)
def test_a_glossary_is_obeyed(hypotheses, expected):
    assert Scripted(lambda _: hypotheses).text("Each dog barks.", glossary={"Dog": "Köter"}) == expected


def test_the_longest_whole_term_counts_and_capitals_match_only_capitals():
    glossary = {"hot dog": "Wurst", "dog": "Hund", "IT": "EDV", "cat": "Katze"}
    assert (
        Scripted().text("Say it: hot dog, dog, IT, category.", glossary=glossary)
        == "Say it: Wurst, Hund, EDV, category."
    )


def test_a_term_with_punctuation_is_replaced_whole():
    glossary = {"C++": "Cpp", "U.S.": "USA", "terms & conditions": "AGB", ".NET": "Dotnet"}
    text = "Use C++ or .NET under U.S. terms & conditions now."
    assert Scripted().text(text, glossary=glossary) == "Use Cpp or Dotnet under USA AGB now."


def test_a_raw_text_takes_no_glossary():
    with pytest.raises(InputError, match="goes round the glossary"):
        Scripted()("dog", raw=True, glossary={"dog": "Hund"})


def test_a_costly_search_gets_shorter_sentences():
    costly = {"parallel": {"method": "importance_weighted", "num_lengths": 16, "num_samples": 8}}
    (model := Scripted(limit=1024))("Hund " * 300, **costly)
    assert max(len(own.split()) for own in model.read) < 256
    model("Hund " * 300)
    assert len(model.read[-1].split()) == 300
