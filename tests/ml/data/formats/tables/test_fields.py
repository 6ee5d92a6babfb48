"""Further source fields, from the user's columns to a download and back."""

import json

import pytest
from pydantic import ValidationError

from tests.ml.data.sample_files import workbook
from tolmach.ml.core.errors import InputError
from tolmach.ml.data.corpora.export import export
from tolmach.ml.data.corpora.options import ImportOptions

ROWS = [("Hahn", "Hahnes", "N;GEN;SG"), ("auswandern", "wandert aus", "V;PRS"), ("und", "und", "")]
HEADER = ("Lemma", "Form", "Features")


def table(rows, separator="\t"):
    return "".join(separator.join(row) + "\n" for row in rows)


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def rows_of(imported):
    return [(example.source, *example.references, *example.fields.values()) for example in imported.corpus]


@pytest.mark.parametrize(
    ("name", "content", "column"),
    [
        ("a.tsv", table(ROWS), 3),
        ("a.txt", table((tags, a, b) for a, b, tags in ROWS), "1"),
        ("a.csv", table([("Nouns and verbs",), HEADER, *ROWS], ","), "features"),
        ("a.xlsx", workbook(Forms=[HEADER, *ROWS]), "Features"),
        ("a.jsonl", jsonl(*ROWS), 3),
        ("a.jsonl", jsonl(*({"t": tags or None, "a": a, "b": b} for a, b, tags in ROWS)), "t"),
        ("a.jsonl", jsonl(*({"translation": {"a": a, "b": b}, "t": tags} for a, b, tags in ROWS)), "t"),
        ("a.jsonl", jsonl(*({"source": a, "target": b, "fields": {"t": tags}} for a, b, tags in ROWS)), "t"),
    ],
    ids=range(8),
)
def test_the_column_of_a_field_is_left_out_of_the_detection(add, name, content, column):
    imported = add({name: content}, "de de", fields={"tags": column})
    assert (rows_of(imported), imported.languages, imported.report.warnings) == (ROWS, "de to de", [])
    assert imported.report.fields == imported.corpus.manifest.fields == ["tags"]


@pytest.mark.parametrize("columns", [None, [1, 2]])
def test_every_example_has_every_field_in_the_order_given(add, columns):
    text = "a\tb\t \t\n" + "c\td\n" * 250 + "e\tf\tu\u0308\tNA\n"
    first, *_, last = add({"a.tsv": text}, columns=columns, fields={"z": 4, "y": 3}).corpus
    assert list(first.fields.items()) == [("z", ""), ("y", "")]
    assert list(last.fields.items()) == [("z", "NA"), ("y", "ü")]


def test_fields_that_name_languages_make_no_header_and_no_side(add):
    rows = [("Hund", "dog", "de", "en"), ("chat", "cat", "fr", "en")]
    assert rows_of(add({"a.tsv": table(rows)}, fields={"from": 3, "into": 4})) == rows
    imported = add({"a.tsv": "fr\ten\tde\nchien\tdog\tHund\n"}, "", fields={"french": "fr"})
    assert (imported.languages, rows_of(imported)) == ("en to de", [("dog", "Hund", "chien")])


def test_a_number_in_a_workbook_gets_its_warning_in_a_field_too(add):
    imported = add({"a.xlsx": workbook(Forms=[("gehen", "geht", 3)])}, "de de", fields={"person": 3})
    assert rows_of(imported) == [("gehen", "geht", "3")]
    assert "a number or a date" in imported.report.warnings[0]


RECORD = {"source": "a", "target": "b"}


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"a.de": "a\n", "a.en": "b\n"}, {"fields": {"tags": 3}}, "read as text, which has no `fields`"),
        ({"a.tsv": "a\tb\n"}, {"fields": {"tags": 2}}, "monolingual text cannot have fields"),
        ({"a.tsv": table(ROWS)}, {"fields": {"tags": 3}, "columns": [1]}, "monolingual text cannot have fields"),
        ({"a.tsv": table(ROWS)}, {"fields": {"tags": 2}, "columns": [1, 2]}, "both the target and the field 'tags'"),
        ({"a.tsv": table(ROWS)}, {"fields": {"a": 3, "b": "3"}}, "Column 3 .* both the field 'a' and the field 'b'"),
        ({"a.tsv": table(ROWS)}, {"fields": {"tags": 4}}, "no column 4. Give a number from 1 to 3"),
        ({"a.tsv": table([HEADER, *ROWS])}, {"fields": {"tags": "tags"}}, "no column 'tags'. Give one of 'Lemma'"),
        ({"a.jsonl": jsonl(RECORD | {"t": ["N", "SG"]})}, {"fields": {"tags": "t"}}, "line 1 .* 't' is not one text"),
        ({"a.jsonl": jsonl(RECORD | {"t": "\0"})}, {"fields": {"tags": "t"}}, "line 1 .* NUL"),
        ({"a.jsonl": jsonl(RECORD | {"fields": {"Tags": "N"}})}, {}, "Name a field with .* got 'Tags'"),
        ({"a.jsonl": jsonl(*[RECORD] * 200, RECORD | {"fields": {"t": "N"}})}, {}, "Line 201 .* has the field 't'"),
        ({"a.tsv": "source\ttarget\tfield:t\tfield:t\na\tb\tc\td\n"}, {}, "the field 't' twice"),
    ],
)
def test_a_mistake_is_named(add, files, options, message):
    with pytest.raises(InputError, match=message):
        add(files, **options)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"Tags": 3}, "Name a field with up to 32"),
        ({"a" * 33: 3}, "Name a field with up to 32"),
        ({"target": 3}, "has a target already"),
        (dict.fromkeys("abcdefgh", 3), "at most 7 fields; got 8"),
    ],
)
def test_names_and_their_number_are_checked_before_any_file_is_read(fields, message):
    with pytest.raises(ValidationError, match=message):
        ImportOptions(fields=fields)


@pytest.mark.parametrize("format", ["tsv", "jsonl"])
@pytest.mark.parametrize("languages", ["de de", "fr ipa"])
def test_a_download_imports_as_the_same_corpus(add, format, languages):
    rows = [("a", "b", "", "", "")] * 250 + [("c", "d", "e", "=1+1", "'-x")]
    before = add({"a.tsv": table(rows)}, languages, columns=[1, 2, 3], fields={"ref": 5, "de": 4})
    after = add({f"a.{format}": b"".join(export(before.corpus, format))}, "")
    assert after.corpus.manifest == before.corpus.manifest
    assert [example[1:] for example in after.corpus] == [example[1:] for example in before.corpus]
    assert after.report.warnings == []


@pytest.mark.parametrize("format", ["tsv", "jsonl"])
def test_a_file_is_turned_round_only_by_naming_its_columns(add, format):
    corpus = add({"a.tsv": "Hund\tdog\tN\n"}, fields={"tags": 3}).corpus
    files = {f"a.{format}": b"".join(export(corpus, format))}
    with pytest.raises(InputError, match=r"source fields \(tags\) cannot be turned round"):
        add(files, "en de")
    assert rows_of(add(files, "en de", columns=[2, 1])) == [("dog", "Hund")]


def test_a_stored_corpus_is_never_turned_round(add):
    corpus = add({"a.tsv": "Hund\tdog\tN\n"}, fields={"tags": 3}).corpus
    with pytest.raises(InputError, match=r"'nouns' is de to en and has source fields \(tags\)"):
        corpus.starting_in("en", "nouns")
    with pytest.raises(InputError, match="cannot be turned round"):
        next(iter(corpus)).reversed()
    forms = add({"a.tsv": table(ROWS)}, "de DE", fields={"tags": 3}).corpus
    assert list(forms.with_direction(forms.languages.reversed(), "forms")) == list(forms)


def test_real_inflections_and_pronunciations_give_no_warning(add, data):
    forms = add({"a.tsv": (data / "inflection" / "german-dev.tsv").read_bytes()}, "de de", fields={"tags": 3})
    sounds = add({"a.tsv": (data / "g2p" / "fre_dev.tsv").read_bytes()}, "fr ipa")
    assert [(len(imported.corpus), imported.report.warnings) for imported in (forms, sounds)] == [(1000, []), (450, [])]
