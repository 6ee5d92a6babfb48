"""The test sentences that no model has seen."""

import pytest

from tolmach.cli.demo.phrasebook import pairs
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora.corpus import Corpus, Example
from tolmach.ml.data.corpora.screening import Exposure, Screening, select_unseen, validation_half

PAIRS = pairs(200)


def examples(texts):
    return [Example(line, *pair) for line, pair in enumerate(texts, 1)]


@pytest.fixture
def corpus(tmp_path):
    return lambda name, texts: Corpus.write(tmp_path / name, examples(texts), LanguagePair(source="de", target="en"))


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
