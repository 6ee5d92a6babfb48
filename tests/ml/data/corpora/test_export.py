import csv
import io
import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora.corpus import Corpus, Example
from tolmach.ml.data.corpora.export import export
from tolmach.ml.data.files.lines import composed

# What each format cannot hold.
BEYOND = {
    "jsonl": "\0",
    "tsv": "\0\t\r\n\ufeff",
    "tmx": "".join(set(map(chr, range(32))) - set("\t\r\n")) + "\ufffe\uffff",
}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    root, numbers = tmp_path_factory.mktemp("exports"), itertools.count()

    def run(rows, format, source="de", target="en"):
        examples = (Example(n, a, b, tuple(others)) for n, (a, b, *others) in enumerate(rows, 1))
        corpus = Corpus.write(root / str(next(numbers)), examples, LanguagePair(source=source, target=target))
        return b"".join(export(corpus, format))

    return run


@pytest.mark.parametrize("format", BEYOND)
@settings(max_examples=25)
@given(st.data())
def test_a_download_imports_as_the_same_corpus(add, exported, format, data):
    awkward = st.sampled_from([c for c in "'\"=+-@ <&>\\\t\r\n\u2028\x85;," if c not in BEYOND[format]])
    letters = awkward | st.characters(codec="utf-8", exclude_characters=BEYOND[format])
    texts = st.lists(letters, min_size=1, max_size=8).map("".join).map(composed).filter(str.strip)
    rows = data.draw(st.lists(st.lists(texts, min_size=2, max_size=4).map(tuple), min_size=1, max_size=5))
    imported = add({f"a.{format}": exported(rows, format)}, "")
    assert (imported.languages, imported.pairs) == ("de to en", rows)


@pytest.mark.parametrize("format", BEYOND)
def test_monolingual_text_labels_and_late_references_come_back(add, exported, format):
    for source, target, rows in [
        ("de", "", [("eins, zwei", ""), ("drei, vier", "")]),
        ("ko", "ipa", [("a", "b")] * 300 + [("c", "d", "e")]),
        ("en", "en", [("teh", "the")]),
    ]:
        imported = add({f"a.{format}": exported(rows, format, source, target)}, "")
        assert (imported.corpus.languages, imported.pairs) == (LanguagePair(source=source, target=target), rows)


def test_a_spreadsheet_finds_no_formula_in_tsv(exported):
    rows = [("=1+1", "+1"), ("-1", "@SUM(A1)"), ('"=1+1"', " =1"), ("a\t=1", "b\r=1\n=2")]
    text = exported(rows, "tsv").decode("utf-8-sig")
    assert list(csv.reader(io.StringIO(text, newline=None), "excel-tab"))[1:] == [
        ["'=1+1", "'+1"],
        ["'-1", "'@SUM(A1)"],
        ['\'"=1+1"', "' =1"],
        ["a =1", "b =1 =2"],
    ]


@pytest.mark.parametrize(
    "dialect", [{"delimiter": "\t"}, {"delimiter": "\t", "quoting": csv.QUOTE_ALL}, {"delimiter": ";"}]
)
def test_tsv_survives_being_opened_and_saved_by_a_spreadsheet(add, exported, dialect):
    rows = [('"Halt', 'He said "stop'), ('"Ja", sagte er', '"Yes"'), ("-1", '24"'), ("Hund", "dog")]
    download = exported(rows, "tsv")
    cells = list(csv.reader(io.StringIO(download.decode("utf-8-sig")), "excel-tab"))
    assert cells[1:] == [list(rows[0]), list(rows[1]), ["'-1", '24"'], list(rows[3])]
    csv.writer(saved := io.StringIO(), **dialect).writerows(cells)
    assert add({"a.txt": saved.getvalue().encode("utf-16")}, "").pairs == rows
    assert add({"a.tsv": download}, format="tsv").pairs == rows


def test_a_download_without_quoting_still_reads_as_it_was(add):
    for rows in ([('"Ja"', '"Yes"')], [('"Halt', "Stop"), ('sagte er"', "he said")]):
        content = "\ufeffsource:de\ttarget:en\n" + "".join(f"{a}\t{b}\n" for a, b in rows)
        assert add({"a.tsv": content}).pairs == rows


def test_tmx_stays_well_formed_whatever_the_text(add, exported):
    assert add({"a.tmx": exported([("a\x07b", "]]>")], "tmx")}).pairs == [("a b", "]]>")]
