"""The pipeline with a real model, which has been taught to copy placeholder tokens."""

import math
import re
from collections import Counter

import pytest

import tolmach
from tests.support import toys
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.serving.served_checkpoint import ServedCheckpoint

SENTENCE = "Heute sieht der kleine Hund die alte Katze."


@pytest.fixture(scope="module")
def folder(runner):
    return (
        runner(toys.recipe("placeholders", max_updates=600, placeholder_rate=0.4, num_validations=1))
        .checkpoint()
        .folder
    )


@pytest.fixture(scope="module")
def translator(folder):
    return tolmach.load_translator(folder)


@pytest.mark.parametrize("length_penalty", ["average", "gnmt"], ids=["ctranslate2", "pytorch"])
def test_it_moves_placeholders_as_it_would_their_words(translator, length_penalty):
    (translation,) = translator.translate("Heute sieht der kleine {animal} die alte %s.", length_penalty=length_penalty)
    assert translation["text"] == "Today the small {animal} sees the old %s."
    assert translation["confidence"] > 0.7


def test_tags_and_terms_are_put_in_by_a_real_models_attention(translator):
    (translation,) = translator.translate(
        SENTENCE.replace("sieht", "<b>sieht</b>"), format="html", glossary={"Hund": "hound"}
    )
    # Where they go is for the benchmark to judge: a toy's attention is only loosely on the words that it translates.
    assert re.fullmatch(r"Today [^<]*<b>[\w ]+</b>[^<]*", translation["text"])
    assert translation["text"].count("hound") == 1


@pytest.mark.parametrize(
    ("glossary", "expected"),
    [
        ({"Hund": "mutt"}, "Today the small mutt sees the old cat."),
        ({"Hund": "hound", "Katze": "tabby"}, "Today the small hound sees the old tabby."),
    ],
)
def test_terms_that_the_model_has_never_written_land_in_their_places(translator, glossary, expected):
    assert translator.translate(SENTENCE, glossary=glossary)[0]["text"] == expected


def test_a_sentence_is_the_same_alone_and_among_others(translator, phrasebook):
    sources = [f"{line} %s" if n % 3 == 0 else line for n, line in enumerate(toys.lines(phrasebook["test"][0])[:60])]
    for options in ({}, {"temperature": 1.2, "seed": 5}):
        together = [translation["text"] for translation in translator.translate(sources, **options)]
        assert together == [translator.translate(source, **options)[0]["text"] for source in sources]


def test_draws_follow_the_seed_and_the_models_probabilities(translator, folder):
    def draws(**options):
        return [translator.translate(SENTENCE, raw=True, seed=seed, **options)[0] for seed in range(60)]

    best = translator.translate(SENTENCE, beam_size=1)[0]["text"]
    free = draws(temperature=1)
    assert free[:3] == draws(temperature=1)[:3]
    unseeded = translator.translate([SENTENCE] * 30, raw=True, temperature=1)
    assert len({translation["text"] for translation in unseeded}) > 1
    (scored,) = ServedCheckpoint(folder).score([Example(1, SENTENCE, best)])
    counts = Counter(translation["text"] for translation in free)
    assert counts[best] / 60 == pytest.approx(math.exp(scored.log_probability), abs=0.2)
    assert len(counts) > 5
    assert next(translation["score"] for translation in free if translation["text"] == best) == pytest.approx(
        scored.score, abs=0.05
    )
    for narrow in ({"top_k": 1, "temperature": 9}, {"top_p": 0.01}, {"temperature": 0.01}):
        assert translator.translate(SENTENCE, n_best=8, **narrow)[0] | {"score": 0, "confidence": 0} == {
            **dict.fromkeys(["score", "confidence"], 0),
            "origin": "model",
            "matches": [],
            **{"text": best, "alternatives": [], "warnings": [], "warning_details": [], "alignments": None},
        }


def test_one_correction_carries_over_to_a_similar_sentence_but_its_other_words_do_not(translator):
    memory = {SENTENCE: "Today the old dog sees the old cat."}  # a team for which "klein" is "old"
    similar = SENTENCE.replace("Katze", "Frau")
    assert translator.translate(similar)[0]["text"] == "Today the small dog sees the old woman."
    (translation,) = translator.translate(similar, memory=memory)
    assert (translation["text"], translation["origin"]) == ("Today the old dog sees the old woman.", "model")
