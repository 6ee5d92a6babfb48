"""Quote marks as text, and as the quoting of a spreadsheet."""

import pytest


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
    imported = add({"a.txt": content})
    assert (imported.pairs[-1], imported.report.warnings) == (pair, [])


def test_a_csv_cell_may_have_line_breaks(add):
    imported = add({"a.csv": '"a\r\nb",x\r\nc,y\r\n'})
    assert [example[:3] for example in imported.corpus] == [(1, "a\nb", "x"), (3, "c", "y")]
