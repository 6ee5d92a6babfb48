from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora import lengths
from tolmach.ml.data.corpora.corpus import Corpus, Example


def corpus(folder, pairs, target="en"):
    examples = (Example(n, *pair) for n, pair in enumerate(pairs, 1))
    return Corpus.write(folder / "corpus", examples, LanguagePair(source="de", target=target))


def test_lengths_are_counted_on_both_sides(tmp_path):
    histograms = lengths.lengths(corpus(tmp_path, [("a b", "x"), ("a", "x y z"), ("aa b", "x")]))
    assert histograms.words.model_dump() == {"bin_width": 1, "source": [0, 1, 2, 0], "target": [0, 2, 0, 1]}
    assert histograms.characters.source == [0, 1, 0, 1, 1, 0]


def test_a_sample_spans_the_corpus_and_an_outlier_joins_the_last_bin(tmp_path, monkeypatch):
    monkeypatch.setattr(lengths, "MAX_SAMPLED", 2000)
    pairs = [("a " * 5000, ""), *[("a", "")] * 2999, *[("a b", "")] * 3000]
    histograms = lengths.lengths(corpus(tmp_path, pairs, target=""))
    assert (histograms.sampled, histograms.words.source, histograms.words.target) == (2000, [0, 999, 1001], None)
