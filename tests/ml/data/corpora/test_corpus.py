import json

import pytest

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora.corpus import Corpus, Example


def test_a_stored_corpus_is_read_from_any_place(tmp_path):
    examples = [Example(n, f"ü\n{n}", "\u2028") for n in range(9)]
    corpus = Corpus.write(tmp_path / "c", examples, LanguagePair(source="de", target="en"))
    for start in range(11):
        assert list(corpus.read(start, 3)) == examples[start : start + 3]


def test_a_corpus_from_a_newer_release_is_refused(tmp_path):
    (tmp_path / "corpus.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="newer release"):
        Corpus(tmp_path)
