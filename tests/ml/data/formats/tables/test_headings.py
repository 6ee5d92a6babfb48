"""Telling a header from a pair."""

import pytest

from tests.ml.data.sample_files import cases


def test_an_ordinary_header_is_no_pair(add):
    imported = add(cases("header.csv"), "en de")
    assert [source for source, _ in imported.pairs] == ["red chair", "small lamp", "open the door"]
    assert add(cases("header.csv"), "de en").pairs[0] == ("roter Sessel", "red chair")


@pytest.mark.parametrize(
    "header",
    [
        "Begriff;Übersetzung",
        "Term;English",
        "Word;Meaning",
        "From;To",
        "Quellsatz;Zielsatz",
        "Исходный текст;Перевод",
        "原文;译文",
        "Source term;Target term",
        "sourceText;targetText",
        "Source language;Target language",
        "Ausgangssprache;Zielsprache",
        "Deutscher Begriff;Englischer Begriff",
        "German copy;English copy (final)",
        "Titel DE;Titel EN",
        "de_term;en_term",
        "sentence1;sentence2",
        "Column1;Column2",
        "Front;Back",
        "Vorderseite;Ru\u0308ckseite",
        "prompt;completion",
        "Question ; Answer",
        "0;1",
        '"V1";"V2"',
        "Source;Target\nGerman;English",
    ],
)
def test_headers_as_people_word_them(add, header):
    assert add({"a.csv": f"{header}\nHund;dog\nKatze;cat\n"}).pairs == [("Hund", "dog"), ("Katze", "cat")]


@pytest.mark.parametrize(
    "row",
    [
        "Wort;word",
        "Übersetzung;translation",
        "Zielsprache;target language",
        "Ich lerne Englisch;I learn English",
        "von;of",
        "Frage;question",
        "alt;old",
        "Front;front",
        "1;1",
    ],
)
def test_a_pair_of_words_that_headers_have_is_still_a_pair(add, row):
    assert add({"a.csv": f"{row}\nHund;dog\n"}).pairs == [tuple(row.split(";")), ("Hund", "dog")]


def test_the_header_and_the_index_that_pandas_writes_are_no_text(add):
    pairs = [("Hund", "dog"), ("Katze", "cat")]
    assert add({"a.csv": ",0,1\n0,Hund,dog\n1,Katze,cat\n"}).pairs == pairs
    assert add({"a.csv": "0,1,Hund,dog\n1,1,Katze,cat\n"}).pairs == pairs


def test_a_generic_header_is_no_pair_when_columns_are_given(add):
    assert add({"a.csv": "Front,Back,Tags\nHund,dog,animals\n"}, columns=[1, 2]).pairs == [("Hund", "dog")]


def test_a_note_beside_a_pair_makes_no_header_of_it(add):
    imported = add({"a.csv": "Hund,dog,\nlinks,left,right\nKatze,cat,\n"}, columns=[1, 2])
    assert imported.pairs == [("Hund", "dog"), ("links", "left"), ("Katze", "cat")]


def test_a_header_shows_above_numbers_and_is_no_pair_where_it_is_repeated(add):
    imported = add({"a.csv": "Nr;Links;Rechts\n1;Hund;dog\n2;Katze;cat\n"})
    assert imported.pairs == [("Hund", "dog"), ("Katze", "cat")]
    joined = add({"a.csv": "de,en\nHund,dog\n\nde,en\nKatze,cat\n"})
    assert (joined.pairs, joined.report.skipped) == (imported.pairs, {"empty_row": 1, "header": 1})


def test_words_that_are_language_codes_make_no_header_further_down(add):
    assert len(add({"a.tsv": "Hund\tdog\nes\tit\nKatze\tcat\n"}).corpus) == 3
