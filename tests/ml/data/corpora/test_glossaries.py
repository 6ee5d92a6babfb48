import gzip

import pytest

from tests.ml.data.sample_files import PAIRS, cases, in_every_text_format, tmx, workbook
from tolmach.api.protocols.deepl.glossary_entries import read_terms
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora.glossaries import MAX_ENTRIES, read_glossary
from tolmach.ml.data.corpora.options import ReadingOptions


def read(content, name="terms.csv", languages="en de", **options):
    source, target = languages.split()
    content = content.encode() if isinstance(content, str) else content
    return read_glossary(content, name, LanguagePair(source=source, target=target), ReadingOptions(**options))


@pytest.mark.parametrize(
    ("name", "languages", "terms"),
    [
        ("glossary-id.csv", "en de", {"chair": "Sessel", "lamp": "Leuchte"}),
        ("glossary-turned.csv", "en de", {"chair": "Sessel", "lamp": "Leuchte"}),
        ("glossary-quoted.txt", "en de", {"dog": "Hund", "screen": 'Bildschirm, 24"'}),
        (
            "glossary-1251.csv",
            "en ru",
            {"dog": "собака", "red chair": "красное кресло", "open the door": "открыть дверь"},
        ),
    ],
)
def test_a_glossary_is_read_as_a_corpus_is(name, languages, terms):
    assert read(cases(name)[name], name, languages).terms == terms


@pytest.mark.parametrize("format", ["tsv", "csv", "jsonl", "tmx", "xliff", "po"])
def test_any_format_with_both_languages_will_do(format):
    ((name, content),) = in_every_text_format(PAIRS)[format].items()
    assert read(content, name, "de en").terms == dict(PAIRS)


@pytest.mark.parametrize("content", ["dog,Hund", "dog; Hund\n\n", " dog \t Hund ", "dog|Hund"])
def test_text_is_a_table_whatever_its_name(content):
    assert read(content, "terms.txt") == ({"dog": "Hund"}, [])


def test_a_termbase_of_several_languages_may_have_gaps():
    rows = [["ID", "French", "German", "English", "Note"], [1, "chien", "Hund", "dog"], [2, "chat", None, "cat", "new"]]
    assert read(workbook(Terms=rows), "terms.xlsx") == ({"dog": "Hund"}, ["Left out: 1 with a blank side."])


def test_a_third_column_of_words_is_never_guessed_at():
    with pytest.raises(InputError, match="Say in `columns`"):
        read("noun,dog,Hund\n")
    assert read("noun,dog,Hund\n", columns=[2, 3]).terms == {"dog": "Hund"}


def test_all_faults_are_reported_at_once():
    with pytest.raises(InputError) as refusal:
        read('en,de\ndog,Hund\ncat,Katze\ndog,Köter\nbird,\nyes, sir,ja\ncat,Mieze\ndog,Hund\n"a\nb",c\n')
    lines = str(refusal.value).splitlines()
    assert [line.split()[1] for line in lines] == ["4", "5", "6", "7", "9"]
    assert "gives 'dog' a second translation, 'Köter', after 'Hund' in line 2" in lines[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("en,fr\ndog,chien\n", "no text in de"),
        ("Term,French\ndog,chien\n", "has terms in fr"),
        ("dog\ncat\n", "only one column"),
        ("".join(f"a{n},b\n" for n in range(MAX_ENTRIES + 1)), "at most 50,000 entries"),
        (gzip.compress(b"a" * 60_000_000), "more than 50,000,000 bytes"),
        (tmx({f"label{n}": "a" for n in range(501)}), "more than 500 languages"),
        (workbook(Terms=[{"XFD": "a"}] * 150), "more than 2,000,000 cells"),
    ],
    ids=["header", "one heading", "one column", "entries", "bytes", "languages", "cells"],
)
def test_what_is_no_such_glossary_is_refused(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_deepls_formats_have_no_header_and_may_name_each_entrys_languages():
    assert read_terms('de\ten\n"a"\t"b"', ("de", "en"), "tsv") == {"de": "en", '"a"': '"b"'}
    assert read_terms('Hund,"dog, old"\nMaus,mouse,DE,EN\nMaus,souris,de,fr', ("de", "en"), "csv") == {
        "Hund": "dog, old",
        "Maus": "mouse",
    }
    with pytest.raises(InputError, match=r"Line 1 .* more cells"):
        read_terms("Ja, gut,Fine", ("de", "en"), "csv")


def test_a_formula_without_a_result_is_named_as_such():
    with pytest.raises(InputError, match="Line 3 of the glossary has a formula without a result"):
        read(workbook(Terms=[["en", "de"], ["dog", "Hund"], ["cat", "=B2"]]), "terms.xlsx")
