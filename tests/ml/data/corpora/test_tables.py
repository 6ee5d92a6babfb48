import datetime
import io
import re
import zipfile

import pytest

from tests.ml.data.corpora.files import cases, workbook, zipped
from tolmach.ml.core.errors import InputError

TWO = [("Ja, gut", "Yes, fine"), ("Hund", "dog")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", '"Ja, gut","Yes, fine"\nHund,dog'),
        ("a.csv", "Ja, gut;Yes, fine\nHund;dog\n"),
        ("a.csv", "sep=;\nJa, gut;Yes, fine\nHund;dog\n"),
        ("a.csv", 'de, en\n"Ja, gut", "Yes, fine"\nHund, dog'),
        ("a.tsv", '"de"\t"en"\n"Ja, gut"\t"Yes, fine"\n"Hund"\t"dog"'),
        ("a.tsv", "Ja, gut;Yes, fine\nHund;dog\n"),
        ("a.csv", "Our memory, 2024;\n;\nDeutsch;Englisch\nJa, gut;Yes, fine\n\n;\nHund;dog\n;\n"),
        ("a.csv", "Exported;today\nde;en\nJa, gut;Yes, fine\nHund;dog\n"),
        ("a.csv", "ID;EN-us;fr;German;Notes\n1;Yes, fine;Oui;Ja, gut;\n2;dog;chien;Hund;new\n"),
        ("a.csv", " Target text ; Source text \nYes, fine;Ja, gut\ndog;Hund\n"),
        ("a.csv", "English (US);text_de\nYes, fine;Ja, gut\ndog;Hund\n"),
        ("a.txt", "1\tJa, gut\tYes, fine\t0.9\n2\tHund\tdog\t0.8\n"),
        ("a.txt", "\tde\ten\t\n\tJa, gut\tYes, fine\t\n\tHund\tdog\t\n"),
        ("a.jsonl", '{"id": 1, "translation": {"en": "Yes, fine", "de": "Ja, gut"}}\n\n{"de": "Hund", "en": "dog"}'),
        ("a.jsonl", '["Ja, gut", "Yes, fine"]\n["Hund", "dog"]'),
        ("a.xlsx", workbook(Empty=[], Memory=[["Title"], [], ["en", "de"], TWO[0][::-1], [], TWO[1][::-1]])),
    ],
    ids=lambda value: value if str(value).startswith("a.") else "",
)
def test_a_table_as_people_lay_it_out(add, name, content):
    assert add({name: content}).pairs == TWO


def test_the_report_says_how_a_table_was_read(add):
    report = add({"a.csv": "Title\nNo;German;English\n1;Hund;dog\n2;Katze;\n"}, "").report
    assert (report.separator, report.header, report.columns) == (";", True, ["German", "English"])
    assert (report.declared_languages, report.skipped, report.blank_lines) == (["de", "en"], {"above_header": 1}, [4])


def test_in_tsv_a_quote_mark_is_text(add):
    rows = [('"Halt', 'He said "stop'), ('"Ja", sagte er', '"Yes"'), ("'=1", "'-a")]
    assert add({"a.tsv": "de\ten\n" + "".join(f"{a}\t{b}\n" for a, b in rows)}).pairs == rows
    assert add({"a.tsv": 'a\t"say ""b"""\n'}, format="tsv").pairs == [("a", '"say ""b"""')]
    assert "format csv" in add({"a.tsv": 'a\t"say ""b"""\n5" c\td\n'}).report.warnings[0]


@pytest.mark.parametrize(
    "rows",
    [
        [('"Ja"', '"Yes"'), ("Hund", "dog")],
        [('"Ja, gut"', '"Yes, fine"'), ("Nein, danke", "No, thanks")],
        [("„Eins.", '"One.'), ("Zwei.“", 'Two."')],
    ],
)
def test_a_quotation_is_not_taken_for_a_spreadsheets_quoting(add, rows):
    assert add({"a.tsv": "".join(f"{a}\t{b}\n" for a, b in rows)}).pairs == rows


@pytest.mark.parametrize(
    ("content", "pair"),
    [
        ('"a"\t"b"\n', ("a", "b")),
        ("x\ty\n" * 300 + 'a\t"say ""b"""\n', ("a", 'say "b"')),
        ('x\ty\n"a\nb"\tc\n', ("a\nb", "c")),
        ('x\ty\n"Ja, gut"\tFine\n', ("Ja, gut", "Fine")),
    ],
    ids=["all", "late quote mark", "line break", "comma"],
)
def test_a_spreadsheets_quoting_is_taken_off(add, content, pair):
    found = add({"a.txt": content})
    assert (found.pairs[-1], found.report.warnings) == (pair, [])


@pytest.mark.parametrize("options", [{}, {"columns": [1, 2]}])
def test_an_uneven_row_is_left_out_and_named(add, options):
    found = add(cases("unquoted.csv"), **options)
    assert found.pairs == [("Der Hund läuft.", "The dog runs."), ("Die Katze schläft.", "The cat sleeps.")]
    assert (found.report.skipped_lines, found.report.blank_pairs) == ({"uneven_row": [3]}, 0)
    assert "from line 3 on" in found.report.warnings[0]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("de,en\nHund,dog\nJa, er kommt.,\n", {}),
        ("de,en\nHund,dog\nKatze\n", {}),
        ("de,en,note\nHund,dog\nJa, er kommt.,Yes\n", {}),
        ("de,en,\nHund,dog,\nJa, er kommt.,Yes,\n", {}),
        ("de\ten\nHund\tdog\na\tb\tc\n", {"columns": ["de", "en"]}),
        ("\nHund,dog\nJa, er kommt.,Yes\nNein,No, thanks\n", {"columns": [1, 2]}),
    ],
)
def test_no_row_with_other_cells_than_its_table_is_a_pair(add, content, options):
    found = add({"a.csv": content}, **options)
    assert (found.pairs, found.report.skipped_lines["uneven_row"][0]) == ([("Hund", "dog")], 3)


def test_without_a_header_many_uneven_rows_leave_the_columns_in_doubt(add):
    with pytest.raises(InputError, match=r"Line 3 of a\.tsv has 3 cells"):
        add({"a.tsv": "save\tSpeichern\nopen\tÖffnen\nclose\tSchließen\tClose\n"})
    assert add({"a.tsv": "Hund\tdog\n" * 20 + "a\tb\tc\n"}).report.skipped_lines == {"uneven_row": [21]}


def test_an_ordinary_header_is_no_pair(add):
    found = add(cases("header.csv"), "en de")
    assert [source for source, _ in found.pairs] == ["red chair", "small lamp", "open the door"]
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
    found = add({"a.csv": "Hund,dog,\nlinks,left,right\nKatze,cat,\n"}, columns=[1, 2])
    assert found.pairs == [("Hund", "dog"), ("links", "left"), ("Katze", "cat")]


def test_a_header_shows_above_numbers_and_is_no_pair_where_it_is_repeated(add):
    found = add({"a.csv": "Nr;Links;Rechts\n1;Hund;dog\n2;Katze;cat\n"})
    assert found.pairs == [("Hund", "dog"), ("Katze", "cat")]
    joined = add({"a.csv": "de,en\nHund,dog\n\nde,en\nKatze,cat\n"})
    assert (joined.pairs, joined.report.skipped) == (found.pairs, {"empty_row": 1, "header": 1})


def test_one_column_is_not_split_at_a_sentences_punctuation(add):
    files = {"a.csv": 'en\n"Yes, fine"\nApples; pears\ndog\n'}
    assert add(files, "").pairs == [("Yes, fine", ""), ("Apples; pears", ""), ("dog", "")]
    with pytest.raises(InputError, match="one language only"):
        add(files)


def test_a_csv_cell_may_have_line_breaks(add):
    found = add({"a.csv": '"a\r\nb",x\r\nc,y\r\n'})
    assert [example[:3] for example in found.corpus] == [(1, "a\nb", "x"), (3, "c", "y")]


def test_what_looks_like_a_missing_value_or_a_number_is_text(add):
    rows = [("NA", "null"), ("007", "1.50"), ("None", "NaN")]
    for name, content in {
        "a.tsv": "NA\tnull\n007\t1.50\nNone\tNaN\n",
        "a.csv": "NA,null\n007,1.50\nNone,NaN\n",
        "a.jsonl": '["NA", "null"]\n["007", 1.50]\n["None", "NaN"]\n',
        "a.xlsx": workbook(Sheet=rows),
    }.items():
        assert add({name: content}).pairs == rows, name


def test_a_workbooks_values_read_as_they_are_shown(add):
    rows = [["de", "en"], [7, 0.5], [datetime.date(2024, 2, 1), 1.1], ["a_x000D_\nb", "c"], ["Hund", "#N/A"]]
    found = add({"a.xlsx": workbook({"A2": "000", "B2": "0%"}, Sheet=rows)})
    assert found.pairs == [("007", "50%"), ("2024-02-01", "1.1"), ("a\nb", "c")]
    assert (found.report.skipped_lines, "2, from row 2" in found.report.warnings[0]) == ({"error_value": [5]}, True)


def test_a_formula_gives_its_saved_result_or_is_counted_as_having_none(add):
    rows = [["de", "en"], ["Hund", "=A"], ["Katze", "=B"], ["Maus", "=C"], ["Kuh", "=D"], ["=D", "=D"]]
    unsaved = workbook(Sheet=rows)
    with zipfile.ZipFile(io.BytesIO(unsaved)) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    for formula, kind, result in [("A", "str", "dog"), ("B", "str", ""), ("C", "n", "0")]:
        saved = f' t="{kind}"><f>{formula}</f><v>{result}</v></c>'
        parts[sheet] = re.sub(f"><f>{formula}</f>.*?</c>", saved, parts[sheet])
    found = add({"a.xlsx": zipped(parts)})
    assert (found.pairs, found.report.blank_lines) == ([("Hund", "dog")], [3])
    assert found.report.skipped_lines == {"formula_without_result": [4, 5, 6]}
    with pytest.raises(InputError, match=r"5 formula without result.*calculates its formulas"):
        add({"a.xlsx": unsaved})


def test_words_that_are_language_codes_make_no_header_further_down(add):
    assert len(add({"a.tsv": "Hund\tdog\nes\tit\nKatze\tcat\n"}).corpus) == 3


def test_several_references(add):
    wanted = [("a", "x", "y"), ("b", "z")]
    assert add({"a.tsv": "source\ttarget\treference 2\na\tx\ty\nb\tz\n"}).pairs == wanted
    assert add({"a.csv": "de,en,en\na,x,y\nb,z,\n"}).pairs == wanted
    assert add({"a.jsonl": '{"de": "a", "en": ["x", "y"]}\n{"de": "b", "en": "z"}'}).pairs == wanted


@pytest.mark.parametrize(
    ("name", "content", "message", "options"),
    [
        ("a.csv", "a,1;b,2\n", "semicolon and comma would each make a table", {"separator": "semicolon"}),
        ("a.tsv", "k\ta,1\tb,2\n", r"columns 1 \('k'\), 2 \('a,1'\) and 3", {"columns": [2, 3]}),
        ("a.tsv", "x\ty\tz\n\ta,1\tb,2\n", "Say in `columns`", {"columns": ["Y", "z"]}),
        ("a.tsv", "de\ten-GB\ten-US\na,1\tb,2\tc\n", "no en, but en-GB and en-US", {"columns": ["de", "en-gb"]}),
        ("a.txt", "a,1 ||| b,2\n", "give its `separator`", {"separator": " ||| "}),
        ("a.xlsx", workbook(A=[["c", "d"]], B=[["a,1", "b,2"]]), "the sheets 'A' and 'B'", {"sheet": "B"}),
    ],
    ids=lambda value: value if str(value).startswith("a.") else "",
)
def test_what_is_ambiguous_names_the_choices_and_an_option_settles_it(add, name, content, message, options):
    with pytest.raises(InputError, match=message):
        add({name: content})
    assert add({name: content}, **options).pairs == [("a,1", "b,2")]


def test_header_and_format_can_be_overridden(add):
    with pytest.raises(InputError, match="`header: false`"):
        add({"a.tsv": "es\tit\n"})
    assert add({"a.tsv": "es\tit\n"}, header=False).pairs == [("es", "it")]
    assert add({"a.tsv": "Links\tRechts\na\tb\n"}, header=True).pairs == [("a", "b")]
    assert add({"a.tsv": "a\tb\n"}, "de", format="text").pairs == [("a\tb", "")]
    with pytest.raises(InputError, match="read as tsv, which has no `sheet`"):
        add({"a.tsv": "a\tb\n"}, sheet="A")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", 'a,b\n"open,c\nd,e\n', "quoted cell in line 2"),
        ("a.csv", "de,en\n", "no pair with text|no line with text"),
        ("a.csv", "Front,Back\n", "no pair with text|no line with text"),
        ("a.jsonl", '{"de": "a", "en": "b"}\n{"de": \n', r"Line 2 of a\.jsonl is not JSON"),
        ("a.jsonl", '{"de": "a", "en": {"b": 1}}\n', "'en' is not text"),
        ("a.jsonl", '{"de": "a", "en": "\\ud800"}\n', "line 1 .* surrogate"),
        ("a.jsonl", "[" * 50_000, "nested too deeply"),
        ("a.xlsx", "de,en\n", "not an XLSX workbook"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_table_is_refused_with_the_cause(add, name, content, message):
    with pytest.raises(InputError, match=message):
        add({name: content})
