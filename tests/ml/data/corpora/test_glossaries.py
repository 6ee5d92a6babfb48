import gzip
import json
from typing import NamedTuple

import pytest

from tests.ml.data.sample_files import PAIRS, cases, in_every_text_format, tmx, workbook
from tolmach.api.protocols.deepl.glossary_entries import read_terms
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora.glossaries import read_glossary, read_multilingual_glossary
from tolmach.ml.data.corpora.options import ReadingOptions
from tolmach.ml.data.corpora.term_checks import MAX_ENTRIES
from tolmach.ml.data.corpora.term_tables import terms_for


class Read(NamedTuple):
    terms: dict
    warnings: list


def pair(languages):
    source, target = languages.split()
    return LanguagePair(source=source, target=target)


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def translations(table):
    return {entry.source: entry.target for entry in table.entries(0, 1)}


def read(content, name="terms.csv", languages="en de", **options):
    table, warnings = read_glossary(as_bytes(content), name, pair(languages), ReadingOptions(**options))
    return Read(translations(table), warnings)


def read_both(content, languages="en de"):
    """Return the required and the forbidden pairs of a file."""
    return terms_for([read_glossary(as_bytes(content), "terms", pair(languages)).table], pair(languages))


def read_all(content, languages=None, **options):
    return read_multilingual_glossary(as_bytes(content), "terms", languages, ReadingOptions(**options))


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
    assert translations(read_terms('de\ten\n"a"\t"b"', ("de", "en"), "tsv")) == {"de": "en", '"a"': '"b"'}
    table = read_terms('Hund,"dog, old"\nMaus,mouse,DE,EN\nMaus,souris,de,fr', ("de", "en"), "csv")
    assert translations(table) == {"Hund": "dog, old", "Maus": "mouse"}
    with pytest.raises(InputError, match=r"Line 1 .* more cells"):
        read_terms("Ja, gut,Fine", ("de", "en"), "csv")


def test_a_formula_without_a_result_is_named_as_such():
    with pytest.raises(InputError, match="Line 3 of the glossary has a formula without a result"):
        read(workbook(Terms=[["en", "de"], ["dog", "Hund"], ["cat", "=B2"]]), "terms.xlsx")


@pytest.mark.parametrize(
    "content",
    [
        "en,de,forbidden\ncart,Korb,Wagen | Karre\nshop,,Laden\n,,Handy\n",
        "Term;Translation;Forbidden terms\ncart;Korb;Wagen|Karre\nshop;;Laden\n;;Handy\n",
        "source\ttarget\tforbidden 1\tforbidden 2\ncart\tKorb\tWagen\tKarre\nshop\t\tLaden\n\t\t\tHandy\n",
        "en,de,forbidden\ncart,Wagen,yes\ncart,Korb,no\ncart,Karre,X\nshop,Laden,TRUE\n,Handy,1\n",
        "Forbidden (German),de,en,forbidden_en\nWagen|Karre,Korb,cart,trolley\nLaden,,shop,\nHandy,,,\n",
        '{"en": "cart", "de": "Korb"}\n' * 201
        + '{"en": "cart", "forbidden": ["Wagen", "Karre"]}\n{"en": "shop", "forbidden": "Laden"}\n'
        + '{"forbidden": "Handy"}\n',
        workbook(
            Terms=[["en", "de", "forbidden"], ["cart", "Korb", "Wagen\nKarre"], ["shop", None, "Laden"], {"C": "Handy"}]
        ),
    ],
    ids=["languages", "roles", "two columns", "flags", "turned round", "late key", "workbook"],
)
def test_a_column_forbids_translations(content):
    required, forbidden = read_both(content)
    assert required == [("cart", "Korb")]
    assert sorted(forbidden) == [("", "Handy"), ("cart", "Karre"), ("cart", "Wagen"), ("shop", "Laden")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("en,de,forbidden\ncart,Korb,korb\n", "Line 2 .* requires 'Korb', which it also forbids"),
        ("en,de,forbidden\nCart,,Korb\ncart,Korb,\n", "Line 3 .* requires 'Korb', which line 2 forbids"),
        ("en,de,forbidden\ncart,Korb,\n,,Korb\n", "Line 2 .* requires 'Korb', which line 3 forbids"),
        ("en,de,forbidden\ncart,,\ndog,Hund,Köter\n", "Line 2 .* lacks a term"),
        ("en,de,forbidden\n,Korb,Wagen\n", "Line 2 .* lacks a term"),
        ("de,en,forbidden\nKorb,cart,trolley\n", "as in 'forbidden de'"),
        ("en,de,fr,forbidden\ncart,Korb,panier,chariot\n", "as in 'forbidden de'"),
    ],
)
def test_forbidden_terms_that_contradict_or_are_unclear_are_refused(content, message):
    with pytest.raises(InputError, match=message):
        read_both(content)


def test_what_one_term_forbids_another_may_require():
    assert read_both("en,de,forbidden\ncart,Korb,Wagen\ncar,Wagen,\n").required == [("cart", "Korb"), ("car", "Wagen")]


TERMBASE = [("cart", "Korb", "panier"), ("shop", "", "boutique"), ("lonely", "", "")]
TERMBASE_UNITS = [{tag: term for tag, term in zip(("en", "de", "fr"), row, strict=True) if term} for row in TERMBASE]


@pytest.mark.parametrize(
    ("content", "given"),
    [
        ("".join(f"{','.join(row)}\n" for row in [("en", "de", "fr"), *TERMBASE]), {}),
        ("".join(f"{';'.join(row)}\n" for row in TERMBASE), {"languages": ["en", "de", "fr"]}),
        (
            "".join(f"noun\t{fr}\t{de}\t{en}\n" for en, de, fr in TERMBASE),
            {"languages": ["en", "de", "fr"], "columns": [4, 3, 2]},
        ),
        (
            workbook(
                Terms=[["ID", "French", "Italian", "English", "German"]]
                + [[1, fr, "x", en, de] for en, de, fr in TERMBASE]
            ),
            {"languages": ["en", "de", "fr"]},
        ),
        ("".join(f"{json.dumps(unit)}\n" for unit in TERMBASE_UNITS), {}),
        (tmx(*TERMBASE_UNITS), {}),
        (tmx(TERMBASE_UNITS[0], {"EN-us": "shop", "fr-FR": "boutique"}, TERMBASE_UNITS[2]), {}),
    ],
    ids=["header", "no header", "columns", "workbook", "jsonl", "tmx", "spellings"],
)
def test_a_multilingual_file_serves_in_every_direction(content, given):
    table, warnings = read_all(content, **given)
    assert (table.languages, warnings) == (["en", "de", "fr"], ["Left out: 1 with a blank side."])
    assert terms_for([table], pair("fr en")).required == [("panier", "cart"), ("boutique", "shop")]
    assert terms_for([table], pair("de-AT fr")).required == [("Korb", "panier")]
    assert table.sizes() == [1, 2, 1, 1, 2, 1]


def test_a_multilingual_table_forbids_from_every_other_language_and_tells_what_it_has_guessed():
    table, warnings = read_all(
        "en,de,fr,Note,forbidden de\ncart,Korb,panier,new,Wagen\nbasket,Korb,,,\n,Laden,boutique,,Shop\n,,,,Handy\n"
    )
    assert terms_for([table], pair("en de")).forbidden == [("", "Handy"), ("cart", "Wagen")]
    assert terms_for([table], pair("fr de")).forbidden == [("", "Handy"), ("panier", "Wagen"), ("boutique", "Shop")]
    assert terms_for([table], pair("de en")) == ([("Korb", "cart")], [])
    assert "'Note'" in warnings[0]
    assert "in several rows: 1, such as 'Korb'" in warnings[1]


def test_varieties_of_a_language_keep_their_own_columns():
    table, _ = read_all(tmx({"de": "Farbe", "en-GB": "colour", "en-US": "color"}))
    assert terms_for([table], pair("de en-US")).required == [("Farbe", "color")]
    assert terms_for([table], pair("en-US en-GB")).required == [("color", "colour")]


@pytest.mark.parametrize(
    ("content", "languages", "message"),
    [
        ("cart,Korb,panier\n", None, "not clear which column"),
        ("noun,cart,Korb,panier\n", ["en", "de", "fr"], "not clear which column"),
        ("en,de\ncart,Korb\n", ["en", "de", "fr"], "no text in fr"),
        (tmx({"en": "cart", "de": "Korb"}), ["en", "fr"], "no text in fr"),
        ("en,de\ncart,Korb\n", ["de", "deu"], "one language twice"),
        ("en,de,fr,forbidden\ncart,Korb,panier,Wagen\n", None, "Name it in their heading"),
        ("en,de,fr,forbidden de\ncart,Korb,,\ncart,,panier,Korb\n", None, "Line 2 .* which line 3 forbids"),
        ('msgid "cart"\nmsgstr "Korb"\n', None, "one table or TMX file"),
        (tmx({f"label{n}": "a" for n in range(33)}), None, "2 to 32 languages; got 33"),
        ("", None, "not clear which column"),
    ],
    ids=range(10),
)
def test_what_is_no_multilingual_glossary_is_refused(content, languages, message):
    with pytest.raises(InputError, match=message):
        read_all(content, languages)
