import csv

import pytest

from tolmach.ml.core.errors import InputError


def contents(*paths):
    return {path.name: path.read_bytes() for path in paths}


def test_every_exchange_file_gives_its_count(add, data):
    folder = data / "formats"
    rows = list(csv.DictReader((folder / "expected.tsv").read_text().splitlines(), delimiter="\t"))
    counts = {}
    for row in rows:
        paths = [folder / row["file"]]
        if paths[0].suffix == ".sgm":  # each holds one side
            paths += folder.glob("sgm/*-ref.*" if "-src." in row["file"] else "sgm/*-src.*")
        counts[row["file"]] = len(add(contents(*paths), f"{row['source_lang']} {row['target_lang'] or 'xx'}").corpus)
    # The table counts a plural entry once, and no unit of `en-GB` as `en`.
    further = {"file-POFilter-be.po": 1, "wtforms.de.po": 2, "wtforms.ru.po": 3, "test-missingSource.tmx": 1}
    assert rows
    assert counts == {row["file"]: int(row["pairs"]) + further.get(row["file"].partition("/")[2], 0) for row in rows}


@pytest.mark.parametrize(
    ("pattern", "languages", "encoding", "origins"),
    [
        ("tmx/ImportTest2A.tmx", "en-US to fr-CA", "utf-16", ("declared", "declared")),
        ("po/*-be.po", "en to be", "cp1251", ("assumed", "text")),
        ("sgm/*", "en to ru", "utf-8", ("file_name", "declared")),
        ("wmt_xml/*", "en to ha", "utf-8", ("declared", "declared")),
    ],
)
def test_languages_and_encodings_are_detected(add, data, pattern, languages, encoding, origins):
    imported = add(contents(*sorted((data / "formats").glob(pattern))), "")
    assert (imported.languages, imported.report.files[0].encoding) == (languages, encoding)
    assert imported.report.warnings == []
    assert (imported.report.source_language_origin, imported.report.target_language_origin) == origins


@pytest.mark.parametrize(
    ("name", "size", "skipped"),
    [("trados-states.sdlxliff", 3, {"draft": 2, "rejected": 4, "needs_translation": 3}), ("trados.sdlxliff", 6, {})],
)
def test_only_confirmed_segments_of_trados_are_pairs(add, data, name, size, skipped):
    imported = add(contents(data / "documents" / name), "")
    imported.report.skipped.pop("not_to_translate", None)
    assert (len(imported.corpus), imported.report.skipped) == (size, skipped)


def test_other_tasks_and_several_references(add, data):
    assert add(contents(data / "tatoeba" / "test_multiref.jsonl"), "").corpus.manifest.references == 6
    forms = contents(next((data / "inflection").rglob("german*dev*")))
    with pytest.raises(InputError, match=r"has the columns 1 .*, 2 .* and 3 .*`columns`"):
        add(forms, "lemma form")
    assert len(add(forms, "lemma form", columns=[1, 2]).corpus) == 1000
