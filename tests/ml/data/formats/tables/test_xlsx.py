"""Cells of a workbook that hold no plain text."""

import datetime
import io
import re
import zipfile

import pytest

from tests.ml.data.sample_files import workbook, zipped
from tolmach.ml.core.errors import InputError


def test_a_workbooks_values_read_as_they_are_shown(add):
    rows = [["de", "en"], [7, 0.5], [datetime.date(2024, 2, 1), 1.1], ["a_x000D_\nb", "c"], ["Hund", "#N/A"]]
    imported = add({"a.xlsx": workbook({"A2": "000", "B2": "0%"}, Sheet=rows)})
    assert imported.pairs == [("007", "50%"), ("2024-02-01", "1.1"), ("a\nb", "c")]
    assert (imported.report.skipped_lines, "2, from row 2" in imported.report.warnings[0]) == (
        {"error_value": [5]},
        True,
    )


def test_a_formula_gives_its_saved_result_or_is_counted_as_having_none(add):
    rows = [["de", "en"], ["Hund", "=A"], ["Katze", "=B"], ["Maus", "=C"], ["Kuh", "=D"], ["=D", "=D"]]
    unsaved = workbook(Sheet=rows)
    with zipfile.ZipFile(io.BytesIO(unsaved)) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    for formula, kind, result in [("A", "str", "dog"), ("B", "str", ""), ("C", "n", "0")]:
        saved = f' t="{kind}"><f>{formula}</f><v>{result}</v></c>'
        parts[sheet] = re.sub(f"><f>{formula}</f>.*?</c>", saved, parts[sheet])
    imported = add({"a.xlsx": zipped(parts)})
    assert (imported.pairs, imported.report.blank_lines) == ([("Hund", "dog")], [3])
    assert imported.report.skipped_lines == {"formula_without_result": [4, 5, 6]}
    with pytest.raises(InputError, match=r"5 formula without result.*calculates its formulas"):
        add({"a.xlsx": unsaved})
