"""Corpora whose text is not in the languages that are stated."""

import pytest

from tests.ml.data.sample_files import tmx
from tolmach.cli.demo.phrasebook import pairs
from tolmach.ml.core.errors import InputError


def test_swapped_sides_are_turned_and_a_wrong_language_is_warned_of(add):
    german, english = ("\n".join(side) for side in zip(*pairs(40), strict=True))
    files = {"one": german, "two": english}
    assert add(files, "de-AT eng_Latn").report.warnings == add(files, "src ipa").report.warnings == []
    turned = add(files, "en de")
    assert (turned.pairs[0], "turned round" in turned.report.warnings[0]) == (pairs(40)[0][::-1], True)
    assert "seem to be swapped" in add(files | {"three": english}, "en de").report.warnings[0]
    (warning,) = add(files, "de fr").report.warnings
    assert "target is said to be fr, but it looks like en" in warning
    assert add(files, "").languages == "de to en"
    with pytest.raises(InputError, match="Give the source language"):
        add({"one": "a", "two": "b"}, "")


def test_the_text_turns_no_file_that_may_be_right(add):
    def table(rows):
        return {"a.tsv": "".join(f"{a}\t{b}\n" for a, b in rows)}

    right = list(pairs(1000))
    swapped = [pair[::-1] for pair in right]
    assert add(table(swapped)).pairs == right
    for rows in (swapped[:19], swapped[:200] + right[200:]):
        assert add(table(rows)).pairs == rows
    assert add(table(swapped[:40]), "de_ipa en_ipa").pairs == swapped[:40]
    declared = add({"a.tmx": tmx(*({"de": a, "en": b} for a, b in swapped[:40]))})
    assert (declared.pairs, "seem to be swapped" in declared.report.warnings[0]) == (swapped[:40], True)


def test_names_and_text_must_not_disagree_for_files_to_be_turned(add):
    german, english = ("\n".join(side) for side in zip(*pairs(40), strict=True))
    turned = add({"a.en": english, "a.de": german})
    assert (turned.pairs, len(turned.report.warnings)) == (list(pairs(40)), 1)
    assert add({"a.de": english, "a.en": german}).pairs[0] == pairs(40)[0][::-1]
