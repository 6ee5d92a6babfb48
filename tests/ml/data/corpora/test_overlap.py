"""Test sentences that another corpus has, exactly or nearly."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Indel

from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.corpora.overlap import OverlapIndex

LONG = "Ein Mann in einem blauen Hemd steht auf einer Leiter."


def examples(texts):
    return [Example(line, *pair) for line, pair in enumerate(texts, 1)]


def overlap(test, train):
    return OverlapIndex(examples(test), lambda: None).search(examples(train))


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
        seen = overlap([(tested, "x")], [pair])
        assert (bool(seen.exact), bool(seen.near)) == (kind == "exact", kind == "near")


def test_a_reference_that_was_learned_from_a_back_translation_counts_unless_it_is_short():
    test = [("eins", "A man stands on a ladder."), ("zwei", "Thank you.")]
    assert overlap(test, [("drei", "A man stands on a ladder."), ("vier", "Thank you.")]).near == {0}


@given(st.lists(st.sampled_from("abcdef"), min_size=5, max_size=60), st.data())
def test_the_index_misses_no_sentence_that_shares_nine_tenths_of_its_words(words, data):
    edited = list(words)
    for _ in range(data.draw(st.integers(0, len(words) // 4))):
        start = data.draw(st.integers(0, len(edited)))
        edited[start : start + data.draw(st.integers(0, 1))] = data.draw(st.sampled_from([[], ["z"], ["a"]]))
    seen = overlap([(" ".join(words), "x")], [(" ".join(edited), "y")])
    assert seen.exact or seen.near or Indel.normalized_similarity(words, edited) < 0.9
