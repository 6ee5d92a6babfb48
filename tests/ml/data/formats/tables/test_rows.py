"""Tables in any format, as people lay them out."""

import pytest

from tests.ml.data.sample_files import cases, workbook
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


@pytest.mark.parametrize("options", [{}, {"columns": [1, 2]}])
def test_an_uneven_row_is_left_out_and_named(add, options):
    imported = add(cases("unquoted.csv"), **options)
    assert imported.pairs == [("Der Hund läuft.", "The dog runs."), ("Die Katze schläft.", "The cat sleeps.")]
    assert (imported.report.skipped_lines, imported.report.blank_pairs) == ({"uneven_row": [3]}, 0)
    assert "from line 3 on" in imported.report.warnings[0]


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
    imported = add({"a.csv": content}, **options)
    assert (imported.pairs, imported.report.skipped_lines["uneven_row"][0]) == ([("Hund", "dog")], 3)


def test_without_a_header_many_uneven_rows_leave_the_columns_in_doubt(add):
    with pytest.raises(InputError, match=r"Line 3 of a\.tsv has 3 cells"):
        add({"a.tsv": "save\tSpeichern\nopen\tÖffnen\nclose\tSchließen\tClose\n"})
    assert add({"a.tsv": "Hund\tdog\n" * 20 + "a\tb\tc\n"}).report.skipped_lines == {"uneven_row": [21]}


def test_one_column_is_not_split_at_a_sentences_punctuation(add):
    files = {"a.csv": 'en\n"Yes, fine"\nApples; pears\ndog\n'}
    assert add(files, "").pairs == [("Yes, fine", ""), ("Apples; pears", ""), ("dog", "")]
    with pytest.raises(InputError, match="one language only"):
        add(files)


def test_what_looks_like_a_missing_value_or_a_number_is_text(add):
    rows = [("NA", "null"), ("007", "1.50"), ("None", "NaN")]
    for name, content in {
        "a.tsv": "NA\tnull\n007\t1.50\nNone\tNaN\n",
        "a.csv": "NA,null\n007,1.50\nNone,NaN\n",
        "a.jsonl": '["NA", "null"]\n["007", 1.50]\n["None", "NaN"]\n',
        "a.xlsx": workbook(Sheet=rows),
    }.items():
        assert add({name: content}).pairs == rows, name


def test_several_references(add):
    expected = [("a", "x", "y"), ("b", "z")]
    assert add({"a.tsv": "source\ttarget\treference 2\na\tx\ty\nb\tz\n"}).pairs == expected
    assert add({"a.csv": "de,en,en\na,x,y\nb,z,\n"}).pairs == expected
    assert add({"a.jsonl": '{"de": "a", "en": ["x", "y"]}\n{"de": "b", "en": "z"}'}).pairs == expected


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
