"""Glossaries, documents, and what happens when there is too much to translate."""

import json
import select
import shutil
import socket
import sqlite3
from contextlib import closing

import pytest

from tests.api.problems import refusal
from tests.ml.translation.documents.translating import CASES, case, msgfmt_errors
from tests.support import toys
from tests.support.needs import eventually
from tests.support.service import TOLMACH, Service, only_on
from tolmach import TolmachError

SOURCE, TARGET = "Heute sieht der kleine Hund die alte Katze.", "Today the small dog sees the old cat."
LANGUAGES = {"source_language": "de", "target_language": "en"}

pytestmark = pytest.mark.usefixtures("trained")


@only_on("sqlite")
@pytest.mark.parametrize(
    "table",
    [
        "Hund\tNA\nKatze\ta, b\n",
        '\ufeffDE,EN\r\nHund,NA\r\n\r\nKatze,"a, b"',
        "sep=;\rtarget;source;note\rNA; Hund\ra, b;Katze;note\r",
        '"Hund"\t"NA"\n"Katze"\t"a, b"',
    ],
    ids=["tsv", "csv", "semicolons backwards", "quoted"],
)
def test_a_glossary_is_read_as_people_save_it(service, table):
    made = service.http.post("/glossaries", json={"name": "saved", "table": table, **LANGUAGES}).json()
    assert (
        service.client.glossary_entries(made["id"])
        == service.client.glossary_entries("saved")
        == {"Hund": "NA", "Katze": "a, b"}
    )


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("a\tb\n\nc", "Line 3 .* lacks a term"),
        ("a\tb\na\tc", "second translation"),
        ("\n", "no entries"),
        ('a,"b\nc"', "line break"),
    ],
)
def test_a_bad_glossary_names_its_line(service, table, message):
    with pytest.raises(TolmachError, match=message):
        service.client._connection.call("POST", "glossaries", body={"name": "bad", "table": table, **LANGUAGES})


def test_a_glossary_must_fit_the_model_and_is_not_anyones_to_delete(service):
    made = service.client.add_glossary("french", {"chien": "dog"}, source_language="fr", target_language="en")
    request = {"model": "toy", "text": [SOURCE], "glossary": "french"}
    assert "is for fr to en" in refusal(service.http.post("/translate", json=request), 422)
    stranger = service.http_with(service.client.create_key("other", ["translate"])["key"])
    assert "is the team's" in refusal(stranger.delete(f"/glossaries/{made['id']}"), 403)
    stranger.post("/glossaries", json={"name": "french", "table": "a,b", **LANGUAGES})
    assert service.client.glossary_entries("french") == {"chien": "dog"}
    stranger.delete("/glossaries/french")
    service.client.delete_glossary("french")
    assert "no glossary" in refusal(service.http.post("/translate", json=request), 404)


@pytest.mark.slow
@only_on("sqlite")
def test_a_catalogue_is_translated_with_a_glossary_from_the_command_line(service, tmp_path):
    (tmp_path / "terms.csv").write_text("Hund;hound\n", encoding="utf-16")
    (tmp_path / "app.pot").write_text(f'msgid "{SOURCE}"\nmsgstr ""\n')
    assert (
        service.run(
            "glossaries", "add", "app", "terms.csv", "--source", "de", "--target", "en", cwd=tmp_path
        ).returncode
        == 0
    )
    done = service.run("document", "app.pot", "en.po", "--model", "toy", "--glossary", "app", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    output = (tmp_path / "en.po").read_text()
    assert "#, fuzzy" in output
    assert "hound" in output


def test_a_document_is_its_senders_alone_and_can_be_deleted(service):
    sender, stranger = (service.http_with(service.client.create_key(name, ["translate"])["key"]) for name in "ab")
    query = {"name": '../é"\\.html', "model": "toy"}
    document = sender.post("/documents", params=query, content=f"<p>{SOURCE}</p><p>Der Hund 7</p>").json()
    path = f"/documents/{document['id']}"
    assert eventually(lambda: sender.get(path).json()["state"] == "done")
    result = sender.get(f"{path}/result")
    assert result.text.startswith(f"<p>{TARGET}</p><p>")
    assert "7" in result.text
    assert (result.headers["content-type"], result.headers["content-disposition"][:10]) == (
        "application/octet-stream",
        "attachment",
    )
    assert (stranger.get(f"{path}/result").status_code, stranger.get("/documents").json()["total"]) == (404, 0)
    assert stranger.get(f"{path}/warnings").status_code == 404
    assert sender.delete(path).status_code == 204
    assert not (service.home / "artifacts" / path[1:]).exists()

    french = 'msgid ""\nmsgstr "Language: fr\\n"\n\nmsgid "a"\nmsgstr ""\n'
    assert "translations are in fr" in refusal(
        sender.post("/documents", params=query | {"name": "a.po"}, content=french), 422
    )


@only_on("postgres")
def test_a_document_takes_split_and_every_warning_is_counted_and_can_be_read(service, tmp_path):
    long_sentence = " und ".join([SOURCE[:-1]] * 40) + ".\n\n"
    (tmp_path / "a.txt").write_text(long_sentence * 101)
    done = service.run("document", "a.txt", "b.txt", "--model", "toy", "--split", "sentences", cwd=tmp_path)
    task = service.http.get("/documents").json()["items"][0]
    warnings = service.client.document_warnings(task["id"])
    assert (task["split"], task["warning_counts"]["cut_in_parts"]) == ("sentences", 101)
    assert (len(warnings), len(task["warnings"])) == (sum(task["warning_counts"].values()), 100)
    assert warnings[:100] == task["warning_details"]
    assert [warning["line"] for warning in warnings if warning["code"] == "cut_in_parts"] == list(range(1, 202, 2))
    assert "Line 3: [cut_in_parts]" in done.stderr
    assert "101 cut_in_parts" in done.stderr


@only_on("sqlite")
def test_the_warnings_that_a_document_itself_gives_are_counted_in_the_metrics(service, tmp_path):
    figure = "tolmach_translation_warnings_total", "untranslated"
    before = service.figures()[figure]
    (tmp_path / "a.po").write_text('msgid "translator-credits"\nmsgstr ""\n\nmsgid "{n, plural, one {a}"\nmsgstr ""\n')
    service.client.translate_document(tmp_path / "a.po", tmp_path / "b.po", model="toy")
    assert service.figures()[figure] == before + 2


@pytest.mark.parametrize(("split", "num_sentences"), [(None, 1), ("lines_and_sentences", 2)])
def test_a_wrapped_sentence_is_one_unless_split_says_otherwise(service, tmp_path, split, num_sentences):
    (tmp_path / "a.txt").write_text(SOURCE.replace(" die ", " die\n"))
    service.client.translate_document(tmp_path / "a.txt", tmp_path / "b.txt", model="toy", split=split)
    assert ((tmp_path / "b.txt").read_text().split() == TARGET.split()) == (num_sentences == 1)


@pytest.mark.parametrize("choice", [{"model": "toy"}, {"target": "en"}, {"model": "toy", "source": "de"}])
def test_a_file_in_another_language_is_refused_by_name_and_a_right_one_translated(service, tmp_path, choice):
    name, content = case("french-source.xlf")
    detail = refusal(service.http.post("/documents", params={"name": name, **choice}, content=content), 422)
    assert ("French" in detail, "German" in detail) == (True, True)
    service.client.translate_document(CASES / "specifiers.po", tmp_path / "en.po", **choice)
    assert msgfmt_errors((tmp_path / "en.po").read_bytes()) == ""


@pytest.mark.slow
@only_on("sqlite")
def test_overload_is_refused_a_gone_client_frees_its_place_and_a_document_outlives_a_restart(
    service, phrasebook, tmp_path
):
    # Another API on a copy of the installation, which has the model already.
    home = shutil.copytree(service.home, tmp_path / "home", ignore=shutil.ignore_patterns("*.db*", "scratch", ".*"))
    with (
        closing(sqlite3.connect(service.home / "tolmach.db")) as original,
        closing(sqlite3.connect(home / "tolmach.db")) as copy,
    ):
        original.backup(copy)
    lines = [f"{n} {line}" for n in range(2) for line in toys.lines(phrasebook["train"][0])[:150]]
    with Service(home, (TOLMACH, "serve", "--port", "0"), TOLMACH_MAX_WAITING_REQUESTS="1") as api:
        before = api.client.keys()[0]["characters"]
        short = {"model": "toy", "text": [SOURCE]}
        slow = json.dumps(
            {
                "model": "toy",
                "text": [" ".join(lines[:12]) + str(n) for n in range(600)],
                "split": "none",
                "beam_size": 32,
            }
        ).encode()
        head = f"POST /api/v1/translate HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {api.key}\r\n"
        head += f"Content-Type: application/json\r\nContent-Length: {len(slow)}\r\n\r\n"
        address = "127.0.0.1", int(api.url.rpartition(":")[2])
        with socket.create_connection(address) as first, socket.create_connection(address) as second:
            for client in (first, second):
                client.sendall(head.encode() + slow)
            (refused,), _, _ = select.select([first, second], [], [])
            answer = refused.recv(4096).lower()
            assert answer.startswith(b"http/1.1 429")
            assert b"retry-after: 1" in answer
        eventually(lambda: api.http.post("/translate", json=short).is_success)
        assert api.client.keys()[0]["characters"] - before < len(slow) / 2
        assert api.figures()["tolmach_batch_sentences_sum",] < 600  # it was never finished

        document = api.http.post(
            "/documents", params={"name": "a.txt", "model": "toy"}, content="\n".join(lines)
        ).json()
    with api:
        eventually(lambda: api.http.get(f"/documents/{document['id']}").json()["state"] == "done")
        assert len(api.http.get(f"/documents/{document['id']}/result").text.splitlines()) == len(lines)
