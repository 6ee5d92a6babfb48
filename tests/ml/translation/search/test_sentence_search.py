"""Which of its hypotheses a model's answer is, and what is said about it."""

import pytest

from tests.ml.translation.models import KeepsCase, Scripted, tokenizer

SOURCE = "Der kleine Hund sieht die alte Katze, und die alte Katze sieht heute den kleinen Hund für 283,82 €."
GOOD = "The small dog sees the old cat, and the cat sees the dog for €283.82."
FAULTY = {
    "repetition": f"{GOOD} {'the cat ' * 4}",
    "omission": "a €283.82",
    "incomplete": tokenizer().encode(GOOD + "!")[:-1],
}


@pytest.mark.parametrize("warning", FAULTY)
def test_a_faulty_hypothesis_gives_way_to_a_faultless_one_or_gets_a_warning(warning):
    (better,) = Scripted(lambda _: [FAULTY[warning], GOOD])(SOURCE)
    assert (better.text, better.warnings) == (GOOD, [])
    (only,) = Scripted(lambda _: [FAULTY[warning]])(SOURCE)
    assert [detail.code for detail in only.warning_details] == [warning]


def test_alternatives_are_distinct_and_the_score_is_the_best_ones():
    (translation,) = Scripted(lambda _: ["a dog", "a dog", "one dog", "the dog"])("Hund", n_best=3)
    assert [translation.text, *(alternative.text for alternative in translation.alternatives)] == [
        "a dog",
        "one dog",
        "the dog",
    ]
    assert translation.score == pytest.approx(-0.1)


def test_alignments_give_the_places_of_words_in_both_texts():
    text = "Oh!\n<b>b</b> {n} cats"
    (translation,) = Scripted(lambda source: ["Oha!" if "!" in source else "chats X1 bb"])(text, alignments=True)
    assert [
        (text[slice(*pair.source)], translation.text[slice(*pair.target)])
        for pair in translation.alignments
        if pair.source[0] > 2
    ] == [
        ("cats", "chats"),
        ("{n}", "{n}"),
        ("b", "bb"),
    ]


def test_a_costly_search_gets_shorter_sentences():
    costly = {"parallel": {"method": "importance_weighted", "num_lengths": 16, "num_samples": 8}}
    (model := Scripted(limit=1024))("Hund " * 300, **costly)
    assert max(len(sentence.split()) for sentence in model.read) < 256
    model("Hund " * 300)
    assert len(model.read[-1].split()) == 300


@pytest.mark.parametrize("output", ["", "...", "The dog barks loudly."])
def test_an_empty_output_or_an_unchanged_copy_is_reported(output):
    (translation,) = Scripted(lambda source: [output if "dog" in source else "Oh!"])("Ah! The dog barks loudly.")
    assert translation.text == "Oh! The dog barks loudly."
    assert [warning.model_dump() for warning in translation.warning_details] == [
        {
            "code": "untranslated",
            "message": "A sentence has been left untranslated.",
            "start": 4,
            "end": 25,
            "subject": "The dog barks loudly.",
        }
    ]


def test_a_translation_is_preferred_to_a_copy_but_a_name_may_stay():
    assert Scripted(lambda source: [source, "Er bellt laut."]).text("He barks loudly.") == "Er bellt laut."
    assert Scripted(lambda source: [source, "In Berlin"]).text("Berlin") == "Berlin"


def test_a_model_of_one_language_may_leave_a_sentence_as_it_is():
    (translation,) = Scripted(lambda source: [source, "He barks."], source="en", target="en-GB")("He barks loudly.")
    assert (translation.text, translation.warnings) == ("He barks loudly.", [])


def test_each_occurrence_of_a_fault_has_its_place_in_the_source():
    text = "<p>&amp;</p><p>It stays here.</p><p>It stays <b>here</b>.</p>"
    (translation,) = Scripted()(text, format="html")
    assert [text[w.start : w.end] for w in translation.warning_details] == ["It stays here.", "It stays <b>here</b>."]
    assert len(translation.warnings) == 1


@pytest.mark.parametrize(
    ("text", "translation"),
    [("Dog", "Hund"), ("Dog:", "Hund:"), ("Dog...", "Hund..."), ("Dog.", "Hund."), ("Dog?", "Hund.")],
)
def test_a_label_gains_no_full_stop_and_keeps_its_colon(text, translation):
    assert Scripted(lambda _: ["Hund."]).text(text) == translation


def test_a_label_gains_no_colon():
    assert Scripted(lambda _: ["Hund:"]).text("Dog") == "Hund"


class Lowers(KeepsCase):
    def truecase(self, words):
        return [word.lower() for word in words], "usual"


def test_a_copy_is_reported_also_if_the_model_read_it_in_another_case():
    (translation,) = Scripted(lambda _: ["Focus Widget"], truecaser=Lowers())("Focus Widget")
    assert [warning.code for warning in translation.warning_details] == ["untranslated"]


def test_a_loop_that_no_hypothesis_avoids_is_cut_to_one_round_and_reported():
    (translation,) = Scripted(lambda _: ["Er sieht die Katze die Katze die Katze die Katze heute."])("He sees it.")
    assert (translation.text, translation.warning_details[0].code) == ("Er sieht die Katze heute.", "repetition")


def test_a_sentence_that_is_too_much_for_the_model_is_tried_in_clauses():
    text = "When it rains all day and all night on the old house by the sea, the dog in the yard barks."
    (translation,) = Scripted(lambda source: [source if source == text else source.upper().replace(",", ".")])(text)
    assert translation.text == text.upper()
    assert [warning.code for warning in translation.warning_details] == ["cut_in_parts"]


def test_a_label_is_not_padded_with_its_own_words():
    assert Scripted(lambda _: ["Eine Frau ist Frau.", "Eine Frau."]).text("A woman") == "Eine Frau"
