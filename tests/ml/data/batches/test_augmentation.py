"""BPE dropout."""

from random import Random

from hypothesis import given
from hypothesis import strategies as st

from tests.support.toys import learn_subwords
from tolmach.ml.data.batches.augmentation import BpeDropout
from tolmach.ml.data.tokenizers.special_ids import EOS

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
