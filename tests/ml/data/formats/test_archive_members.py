"""Which members of a zip archive are read."""

import pytest

from tests.ml.data.sample_files import zipped
from tolmach.ml.core.errors import InputError


def test_a_zip_from_opus(add):
    notes = {"README": "Books", "LICENSE": "free", "Books.de-en.xml": "<cesAlign/>", "Books.de-en.ids": "1\n"}
    archive = {"de-en.txt.zip": zipped({"Books.de-en.en": "one\n", "Books.de-en.de": "eins\n", **notes})}
    imported = add(archive, "")
    assert (imported.languages, imported.pairs) == ("de to en", [("eins", "one")])
    assert add(archive, "en de").pairs == [("one", "eins")]
    with pytest.raises(InputError, match=r"no text in fr\. Its languages are en and de"):
        add(archive, "de fr")


def test_a_zip_of_several_corpora_asks_which(add):
    archive = {"a.zip": zipped({"train.tsv": "a\tb\n", "dev.tsv": "c\td\n", "__MACOSX/._dev.tsv": "\0"})}
    with pytest.raises(InputError, match=r"has train\.tsv and dev\.tsv\. Say in `members`"):
        add(archive)
    assert add(archive, members=["dev.tsv"]).pairs == [("c", "d")]
