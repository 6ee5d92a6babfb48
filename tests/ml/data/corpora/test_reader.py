"""Files that each hold both languages are read one after another, and never aligned with each other."""

import pytest

from tests.ml.data.sample_files import cases, po, tmx, trans_unit, workbook, xliff, zipped
from tolmach.cli.demo.phrasebook import pairs
from tolmach.ml.core.errors import InputError


def test_two_tables_dropped_together_give_the_pairs_of_both(add):
    assert add(cases("rows-a.txt", "rows-b.txt")).pairs == [
        ("Der Hund läuft.", "The dog runs."),
        ("Die Katze schläft.", "The cat sleeps."),
        ("Der Vogel singt.", "The bird sings."),
        ("Das Kind lacht.", "The child laughs."),
    ]


def test_formats_and_directions_may_differ_and_lines_run_on(add):
    files = {
        "a.txt": "de;en\nHund;dog\nKatze;\n",
        "b.xlf": xliff(("en-US", "de-DE", trans_unit("house", "Haus"))),
        "c.po": po('#, fuzzy\nmsgid "a"\nmsgstr "b"\n'),
        "d.xlsx": workbook(Sheet=[["English", "German"], ["tree", "Baum"]]),
        "e.zip": zipped({"e.de": "Maus\n", "e.en": "mouse\n"}),
    }
    imported = add(files, "")
    assert imported.languages == "de to en"
    assert imported.pairs == [("Hund", "dog"), ("Haus", "house"), ("Baum", "tree"), ("Maus", "mouse")]
    assert ([example.line for example in imported.corpus], imported.report.blank_lines) == ([2, 5, 13, 14], [3])
    assert [(file.format, file.lines_before) for file in imported.report.files[:3]] == [
        ("csv", 0),
        ("xliff", 3),
        ("po", 5),
    ]
    assert imported.report.skipped == {"fuzzy": 1}


def test_a_table_without_a_header_that_lies_the_other_way_is_turned(add):
    rows = pairs(40)
    files = {"a.tsv": "".join(f"{a}\t{b}\n" for a, b in rows), "b.tsv": "".join(f"{b}\t{a}\n" for a, b in rows)}
    assert add(files, "").pairs == [*rows, *rows]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.txt": "Hund;dog\n", "b.txt": "Katze;cat\n"}, "give the `separator`"),
        ({"a.txt": "Hund; dog\n" * 10, "b.txt": "Katze; cat\n" * 10}, "give the `separator`"),
        ({"a.txt": "Hund, dog\n" * 10, "b.txt": "Katze, cat\n" * 10}, "give the `separator`"),
        ({"a_de.txt": "dog\tHund\n", "a_fr.txt": "dog\tchien\n"}, "as the rows of a table do"),
        ({"a.txt": "Hund\tdog\n", "b.txt": "Katze\n"}, "b.txt holds one language"),
        ({"a.csv": "de,en\nHund,dog\n", "b.csv": "Katze\n"}, "b.csv has text in one language only"),
        (
            {"a.tmx": tmx({"de": "a", "en": "b"}), "b.po": po('msgid "a"\nmsgstr "b"\n', "fr")},
            "declares its target as fr",
        ),
        (
            {"a.de": "a\n", "a.en": "b\n", "b.de": "c\n", "b.en": "d\n"},
            "b.de is in de, so it is no further translation",
        ),
    ],
)
def test_files_that_do_not_belong_together_are_refused_with_the_cause(add, files, message):
    with pytest.raises(InputError, match=message):
        add(files)


def test_an_option_settles_whether_files_are_tables(add):
    files = {"a.txt": "Hund;dog\n", "b.txt": "Katze;cat\n"}
    assert add(files, separator=";").pairs == [("Hund", "dog"), ("Katze", "cat")]
    assert add(files, format="text").pairs == [("Hund;dog", "Katze;cat")]


def test_sentences_with_separators_in_them_are_still_aligned(add):
    assert add({"a": "Ja, gut; danke\n", "b": "Yes, fine; thanks\n"}).pairs == [("Ja, gut; danke", "Yes, fine; thanks")]
    sources, targets = "Ja, gut\n" * 10 + "Danke\n", "Yes, fine\n" * 10 + "Thanks\n"
    assert add({"a.txt": sources, "b.txt": targets}).pairs[-2:] == [("Ja, gut", "Yes, fine"), ("Danke", "Thanks")]
    assert add({"a.de": "Hahn\tN;GEN\n", "a.en": "cock's\n"}).pairs == [("Hahn\tN;GEN", "cock's")]
