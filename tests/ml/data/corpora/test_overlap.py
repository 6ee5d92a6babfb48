"""Near duplicates, and the sentences that are left to judge on."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Indel

from tolmach.cli.demo.phrasebook import pairs
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora.corpus import Corpus, Example
from tolmach.ml.data.corpora.overlap import OverlapIndex
from tolmach.ml.data.corpora.screening import Exposure, Screening, select_unseen, validation_half

LONG = "Ein Mann in einem blauen Hemd steht auf einer Leiter."
PAIRS = pairs(200)


def examples(texts):
    return [Example(line, *pair) for line, pair in enumerate(texts, 1)]


def overlap(test, train):
    return OverlapIndex(examples(test), lambda: None).search(examples(train))


@pytest.fixture
def corpus(tmp_path):
    return lambda name, texts: Corpus.write(tmp_path / name, examples(texts), LanguagePair(source="de", target="en"))


@pytest.mark.parametrize(
    ("tested", "trained", "kind"),
    [
        (LONG.upper().rstrip("."), LONG, "exact"),
        (LONG.replace("blauen", "roten"), LONG, "near"),
        (LONG.replace("steht", "steht heute"), LONG, "near"),
        ("Die Datei wurde nicht gefudnen", "Die Datei wurde nicht gefunden", "near"),
        ("3 Dateien gelöscht", "12 Dateien gelöscht", "near"),
        (LONG, f"Es regnet schon den ganzen Tag. {LONG}", "near"),
        (f"{LONG} Es regnet schon den ganzen Tag.", LONG, "near"),
        ("一个穿着红色衬衫的男人站在梯子上。", "一个穿着蓝色衬衫的男人站在梯子上。", "near"),
        (LONG.replace("blauen Hemd", "roten Mantel"), LONG, None),
        ("Datei öffnen", "Datei schließen", None),
        ("3 1 4 1", "2 7 1 8", None),
        ("Ja. Das Wetter ist heute schön.", "Ja. Ich komme morgen zu dir.", None),
    ],
)
def test_what_counts_as_seen_on_either_side(tested, trained, kind):
    for pair in [(trained, "y"), ("y", trained)]:
        found = overlap([(tested, "x")], [pair])
        assert (bool(found.exact), bool(found.near)) == (kind == "exact", kind == "near")


def test_a_reference_that_was_learned_from_a_back_translation_counts_unless_it_is_short():
    test = [("eins", "A man stands on a ladder."), ("zwei", "Thank you.")]
    assert overlap(test, [("drei", "A man stands on a ladder."), ("vier", "Thank you.")]).near == {0}


@given(st.lists(st.sampled_from("abcdef"), min_size=5, max_size=60), st.data())
def test_the_index_misses_no_sentence_that_shares_nine_tenths_of_its_words(words, data):
    edited = list(words)
    for _ in range(data.draw(st.integers(0, len(words) // 4))):
        start = data.draw(st.integers(0, len(edited)))
        edited[start : start + data.draw(st.integers(0, 1))] = data.draw(st.sampled_from([[], ["z"], ["a"]]))
    found = overlap([(" ".join(words), "x")], [(" ".join(edited), "y")])
    assert found.exact or found.near or Indel.normalized_similarity(words, edited) < 0.9


def test_the_validation_half_depends_on_nothing_but_the_text(corpus):
    half = {example.source for example in validation_half(corpus("plain", PAIRS))}
    turned = corpus("turned", [(target.upper(), source) for source, target in reversed(PAIRS)])
    assert {example.target for example in validation_half(turned)} == half
    assert 80 < len(half) < 120


def test_each_sentence_is_left_out_for_its_first_cause_and_too_few_are_refused(corpus):
    train = corpus("train", [*PAIRS[:10], *((f"{source} Wirklich", "x") for source, _ in PAIRS[10:30])])
    exposure = Exposure(trained_on=[train.folder], validated_on=[corpus("valid", PAIRS[25:70]).folder])
    test = examples(PAIRS + PAIRS[-5:])
    selection = select_unseen("test", test, Screening(exposure=exposure, min_sentences=130), lambda: None)
    assert selection.left_out == {"trained_on": 10, "near_duplicate": 20, "validated_on": 40, "repeated": 5}
    assert selection.examples == test[70:200]
    with pytest.raises(InputError, match=r"has 130 of them among its 205, and needs 131\. Left out: 10 in the"):
        select_unseen("test", test, Screening(exposure=exposure, min_sentences=131), lambda: None)
