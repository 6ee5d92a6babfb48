"""Uploading files, importing them as corpora, and reading those back."""

import gzip
import json

import pytest

from tests.api.problems import refusal
from tests.ml.data.sample_files import tmx
from tolmach import TolmachError


@pytest.fixture
def add(service, tmp_path):
    def run(name, source, target):
        files = [tmp_path / "a.de.gz", tmp_path / "a.en"]
        files[0].write_bytes(gzip.compress(source.encode()))
        files[1].write_bytes(target.encode())
        return service.client.add_corpus(name, files, source_language="de", target_language="en")

    return run


def test_files_as_people_save_them_become_a_faithful_corpus(service, add):
    corpus = add("faithful", "\ufeff<b>eins</b>\r\n\r\ndrei\u2028'; --\r\n", "one\ntwo\n three")
    assert (corpus["size"], corpus["report"]["blank_lines"]) == (2, [2])
    page = service.http.get("/corpora/faithful/examples", params={"offset": 1}).json()
    assert page == {
        "items": [{"line": 3, "source": "drei\u2028'; --", "target": " three", "other_targets": [], "fields": {}}],
        "total": 2,
    }
    assert [example["source"] for example in service.client.examples("faithful", limit=1)] == ["<b>eins</b>"]


def test_a_memory_names_its_own_languages_and_downloads_again(service, tmp_path):
    (path := tmp_path / "a.tmx").write_text(tmx({"EN-us": "=1+1", "de": "a&#13;b"}, {"de": "alone"}))
    corpus = service.client.add_corpus("memory", path, options={"encoding": "latin-1"})
    assert (corpus["source_language"], corpus["target_language"], corpus["size"]) == ("de", "en-US", 1)
    assert (corpus["report"]["format"], corpus["report"]["files"][0]["encoding"]) == ("tmx", "iso8859-1")
    service.client.export_corpus("memory", tmp_path / "a.jsonl")
    assert json.loads((tmp_path / "a.jsonl").read_bytes())["source"] == "a\rb"
    assert service.http.get("/corpora/memory/export").text.endswith("a b\t'=1+1\n")
    assert "'tsv', 'jsonl' or 'tmx'" in refusal(service.http.get("/corpora/memory/export?format=pdf"), 422)
    assert "no corpus named" in refusal(service.http.get("/corpora/absent/export"), 404)


def test_fields_are_listed_in_order_and_tmx_refuses_them(service, tmp_path):
    (path := tmp_path / "a.tsv").write_text("Hahn\tHahnes\tGEN\t\n")
    options = {"fields": {"number": 4, "case": 3}}
    corpus = service.client.add_corpus("forms", path, source_language="de", target_language="de", options=options)
    assert (corpus["report"]["fields"], corpus["options"]["fields"]) == (["number", "case"], options["fields"])
    assert list(service.client.examples("forms")[0]["fields"].items()) == [("number", ""), ("case", "GEN")]
    assert "Export it as tsv or jsonl" in refusal(service.http.get("/corpora/forms/export?format=tmx"), 422)


def test_further_files_are_further_references(service, phrasebook):
    source, target = phrasebook["val"]
    service.client.add_corpus("twice", [source, target, target], source_language="de", target_language="en")
    (example,) = service.client.examples("twice", limit=1)
    assert example["other_targets"] == [example["target"]]


def test_unequal_files_fail_with_both_counts_and_only_a_failed_name_is_free(service, add):
    with pytest.raises(TolmachError, match=r"a\.de\.gz has 3 lines but a\.en has 2"):
        add("retried", "a\nb\nc\n", "x\ny\n")
    assert "has 3 lines" in refusal(service.http.get("/corpora/retried/examples"), 422)
    assert add("retried", "a\nb\n", "x\ny\n")["size"] == 2
    with pytest.raises(TolmachError, match="Choose another name"):
        add("retried", "a\n", "x\n")
    file_id = service.http.post("/files?name=a", content=b"a").json()["id"]
    again = {"name": "retried", "files": [file_id] * 2, "source_language": "de", "target_language": "en"}
    assert "never changes" in refusal(service.http.post("/corpora", json=again), 409)
    assert service.client.corpus("retried")["size"] == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({}, "no file with the id 'a'"),
        ({"files": []}, "files: List should have at least 1"),
        ({"options": {"seperator": ";"}}, "Did you mean 'separator'?"),
        ({"options": {"fields": {"source": 3}}}, "a field cannot be called that"),
        ({"name": "../up"}, "name: Use up to 64 letters"),
        ({"name": "line\n"}, "name: Use up to 64 letters"),
        ({"source_language": "de de"}, "language tag"),
        ({"source_lang": "de"}, "Did you mean 'source_language'?"),
    ],
)
def test_a_bad_request_makes_no_corpus(service, change, message):
    new = {"name": "never", "files": ["a", "b"], "source_language": "de", "target_language": "en"}
    assert message in refusal(service.http.post("/corpora", json=new | change), 422)
    assert "never" not in [corpus["name"] for corpus in service.client.corpora()]


def test_a_refused_upload_leaves_nothing(service):
    folder = service.home / "artifacts" / "files"
    before = set(folder.iterdir())
    for content in (b"x" * 3_000_001, iter([b"x" * 1_000_000] * 3 + [b"x"])):  # of known length, then chunked
        assert "3,000,000 bytes" in refusal(service.http.post("/files?name=a", content=content), 413)
    assert "empty" in refusal(service.http.post("/files?name=a"), 422)
    assert "--data-binary" in refusal(service.http.post("/files?name=a", files={"file": b"x"}), 415)
    assert set(folder.iterdir()) == before


def test_a_file_name_is_never_a_path(service):
    file = service.http.post("/files", params={"name": "../../escaped"}, content=b"x").json()
    assert (service.home / "artifacts" / "files" / file["id"]).read_bytes() == b"x"
    assert not list(service.home.parent.rglob("escaped"))
