"""The terms that training draws from a target."""

from random import Random

from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.training.hints import TermSampler


def drawn(sampler, target):
    return {term for seed in range(60) for term in sampler.draw(target, Random(seed))}


def test_terms_are_lemmas_and_neither_common_words_nor_code():
    sampler = TermSampler([Example(1, "", "Die Probe")] * 20, "de-AT")
    target = "Die Dateien, %lld mit_Strich --force die kaputten Zweige"
    assert drawn(sampler, target) == {"Datei", "kaputt", "Zweig", "kaputt Zweig"}


def test_a_language_without_a_dictionary_or_spaces_has_terms_too():
    assert drawn(TermSampler([], "zh"), "打开文件。分支") == {"打开文件", "分支"}
    assert drawn(TermSampler([], "zh"), "42 %s") == set()
