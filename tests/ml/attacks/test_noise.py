from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from tests.ml.attacks.victims import EXAMPLES, subwords
from tolmach.ml.attacks.noise import NoisePerturber
from tolmach.ml.attacks.settings import Noise


def noisy(kind, text, language="de", seed=0, **settings):
    return NoisePerturber(Noise(**settings), subwords().tokenizer, language).apply(kind, text, Random(seed))


@pytest.mark.parametrize(
    ("kind", "language", "text", "expected"),
    [
        ("all_capitals", "de", "Die Straße.", "DIE STRASSE."),
        ("all_capitals", "tr", "iki ılık", "İKİ ILIK"),
        ("no_capitals", "tr-TR", "İki Ilık", "iki ılık"),
        ("lost_accents", "fr", "Ärztin e\u0301té Łódź καλά ёж", "Arztin ete Lodz καλα еж"),
        ("lost_accents", "hi", "किताबें й 한국 が", "किताबें й 한국 が"),
        ("lost_punctuation", "en", "“Well, it's a 3.5 t-shirt/top – no?”", "Well it's a 3.5 t-shirt top no"),
        ("lost_punctuation", "en", "...", "..."),
    ],
)
def test_the_kinds_that_take_a_whole_sentence(kind, language, text, expected):
    assert noisy(kind, text, language) == expected


@pytest.mark.parametrize(
    ("language", "word", "keys"), [("de", "zz", "tughz"), ("en", "ZZ", "ASXZ"), ("ru", "яя", "фычя"), ("ka", "აა", "ა")]
)
def test_a_typo_hits_a_key_beside_the_right_one(language, word, keys):
    typed = {noisy("keyboard_typos", word, language, seed, rate=1) for seed in range(60)}
    assert word not in typed
    assert set("".join(typed)) == set(keys)


@pytest.mark.parametrize("kind", ["keyboard_typos", "swapped_letters", "dropped_letters"])
def test_a_share_of_the_words_gets_one_slip_each(kind):
    sources = NoisePerturber(Noise(kinds=[kind], rate=0.25), subwords().tokenizer, "de")(EXAMPLES, 1)
    words = [
        pair
        for e, p in zip(EXAMPLES, sources, strict=True)
        for pair in zip(e.source.split(), p.text.split(), strict=True)
    ]
    slips = [OSA.distance(*pair) for pair in words]
    assert (max(slips), sum(slips) / len(slips)) == (1, pytest.approx(0.25, abs=0.02))
    assert sum(perturbed.edits for perturbed in sources) == pytest.approx(sum(slips), rel=0.05)


def test_text_without_spaces_gets_slips_in_proportion():
    assert len(noisy("dropped_letters", "我们今天去学校看书吧", "zh", rate=0.4)) == 8


@given(st.text("aZéя猫ß1.-… \t\u0301\u200d😀"), st.sampled_from(Noise().kinds), st.integers(0, 9))
def test_no_text_is_lost_or_left_with_a_mark_that_has_no_letter(text, kind, seed):
    assert bool(noisy(kind, text, seed=seed, rate=1).strip()) == bool(text.strip())
    assert not noisy(kind, "e\u0301e\u0301 " + text, seed=seed, rate=1).startswith("\u0301")
