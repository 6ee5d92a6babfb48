"""BPE dropout, and placeholders beside hints."""

from random import Random

from hypothesis import given
from hypothesis import strategies as st

from tests.support.toys import learn_subwords
from tolmach.ml.data.batches.augmentation import BpeDropout, PlaceholderAugmentation
from tolmach.ml.data.tokenizers.hints import HINTS, each_hint, split_hints
from tolmach.ml.data.tokenizers.special_ids import EOS, LEARNED_PLACEHOLDERS
from tolmach.ml.translation.hints import with_hints

SOURCE = "Der Hund, der Hündin folgt."
BPE = learn_subwords([SOURCE, "Die Hunde folgen den Hündinnen."] * 5, 512)


@given(st.text("Hunde Hündinnen folgt,猫\t", max_size=30), st.floats(0, 0.99), st.integers(0, 99))
def test_dropout_cuts_the_same_text_otherwise_and_none_cuts_it_as_usual(text, rate, seed):
    ids = BPE.encode(text)
    assert BpeDropout(BPE.pieces, 0)(ids, Random(seed)) == ids
    recut = BpeDropout(BPE.pieces, rate)(ids, Random(seed))
    assert (BPE.decode(recut), recut[-1]) == (BPE.decode(ids), EOS)


def test_more_dropout_gives_more_pieces():
    lengths = [len(BpeDropout(BPE.pieces, rate)(BPE.encode(SOURCE * 20), Random(0))) for rate in (0, 0.1, 0.5)]
    assert lengths == sorted(set(lengths))


def test_a_placeholder_goes_into_the_match_too_and_a_term_that_it_hides_is_dropped():
    sentence, match = "Der Hund folgt", "Hund folgen"
    terms = ["Der", "Hund", "folgt"]
    pair = with_hints(BPE, BPE.encode(sentence), HINTS, BPE.encode(match), terms, "Hund"), BPE.encode(sentence)
    outcomes = set()
    for seed in range(20):
        hinted, target = PlaceholderAugmentation(1, BPE.pieces, {})(pair, Random(seed))
        source, hint_ids = split_hints(hinted)
        match_ids, *term_ids, context_ids = each_hint(hint_ids)
        assert source == target
        assert [BPE.decode(ids) for ids in term_ids] == BPE.decode(target).split()
        assert BPE.decode(context_ids) == "Hund"
        is_replaced = "Hund" not in BPE.decode(target)
        assert (match_ids[1] in LEARNED_PLACEHOLDERS and match_ids[1] in target) == is_replaced
        outcomes.add(is_replaced)
    assert outcomes == {True, False}
