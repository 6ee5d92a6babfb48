"""Files that could be read as the wrong pairs without anyone noticing."""

import io

import openpyxl
import pytest

from tolmach.ml.core.errors import InputError
from tolmach.ml.data.corpora.overlap import sentence_key

HOUSE = [("Haus", "house")]


def tmx(german, encoding="utf-8"):
    units = f'<tu><tuv xml:lang="de"><seg>{german}</seg></tuv><tuv xml:lang="en"><seg>x</seg></tuv></tu>'
    return f'<?xml version="1.0" encoding="{encoding}"?><tmx><header srclang="de"/><body>{units}</body></tmx>'


@pytest.mark.parametrize(("languages", "pairs"), [("en de", [("house", "Haus")]), ("de en", HOUSE), ("", HOUSE)])
def test_json_lines_that_name_their_languages_twice_are_turned_once(add, languages, pairs):
    assert (
        add({"a.jsonl": '{"src_lang": "de", "tgt_lang": "en", "en": "house", "de": "Haus"}'}, languages).pairs == pairs
    )


@pytest.mark.parametrize(
    "table",
    ["German,English,Source,Reference\nHaus,house,Duden,page", "English (United States),German (Germany)\nhouse,Haus"],
)
def test_headings_that_name_the_languages_decide(add, table):
    assert add({"a.csv": table}).pairs == HOUSE


@pytest.mark.parametrize(
    ("files", "warning"),
    [
        ({"a.csv": "German,English,Reference\nHaus,house,ticket"}, "Column 3 was taken for further translations"),
        ({"a.tsv": "Los\tGo\nDeutsch\tEnglish\nHaus\thouse"}, "Line 2 was taken for the header"),
        ({"a.en": "OK", "a.de": "OK"}, "By its name, the source file is in en"),
    ],
)
def test_a_doubtful_reading_gets_a_warning(add, files, warning):
    assert any(text.startswith(warning) for text in add(files).report.warnings)


def test_keys_are_not_taken_for_sources_where_most_translations_are_missing(add):
    book = openpyxl.Workbook()
    for row in (["save", "Speichern", "Save"], ["open", "Öffnen"], ["close", "Schließen"]):
        book.active.append(row)
    book.save(content := io.BytesIO())
    for files in ({"a.xlsx": content.getvalue()}, {"a.csv": "Key,German,Translation\n" + "key,Haus,\n" * 250}):
        with pytest.raises(InputError, match="columns"):
            add(files)


@pytest.mark.parametrize(
    ("content", "german"),
    [
        (tmx('eins<ph type="lb">br</ph>zwei <ph type="lb"/>drei'), "eins zwei drei"),
        (tmx('Das <hi xmlns:mq="m" mq:tctype="del">Heim</hi>Haus'), "Das Haus"),
        (tmx("E&#x1E;Mail&#11;an &#38; \x0c"), "E\u2011Mail an &  "),
        (tmx("„Größe“ 5 €", "ISO-8859-1").encode("cp1252"), "„Größe“ 5 €"),
    ],
)
def test_a_memorys_text_is_what_its_author_saw(add, content, german):
    assert add({"a.tmx": content}).pairs == [(german, "x")]


def test_unfinished_xliff_units_are_set_aside(add):
    units = [
        '<source>Eins. Zwei.</source><target><mrk mtype="seg">One.</mrk> <mrk mtype="seg"/></target>',
        '<source>Neu</source><target state="new">Neu</target>',
        '<source>Haus</source><target state="new">house</target>',
    ]
    imported = add(
        {"a.xlf": f"<xliff><file>{''.join(f'<trans-unit>{unit}</trans-unit>' for unit in units)}</file></xliff>"}
    )
    assert (imported.pairs, imported.report.skipped) == (HOUSE, {"needs_translation": 2})


def test_a_heap_of_accents_stays_and_an_endless_row_is_refused(add):
    heap = "\u0301" * 600 + "\u0316" * 600
    assert add({"a.de": f"o\u0308 a{heap}", "a.en": "x"}).pairs == [(f"ö a{heap}", "x")]
    with pytest.raises(InputError, match="row has more than 2,000"):
        add({"a.csv": "de,en\n" + 'ab,ab,"\n",' * 500}, limits={"line_characters": 100})


def test_all_punctuation_is_aside_in_an_overlap():
    assert sentence_key("- (Wo ist das Haus?)") == sentence_key("wo ist das Haus।")
