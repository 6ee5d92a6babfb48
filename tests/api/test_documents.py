"""Glossaries, documents, and what happens when there is too much to translate."""

import json
import select
import shutil
import socket
import sqlite3
from contextlib import closing

import pytest

from tests.api.answers import refusal
from tests.support import toys
from tests.support.needs import eventually
from tests.support.service import TOLMACH, Service, only_on
from tolmach import TolmachError

SOURCE, TARGET = "Heute sieht der kleine Hund die alte Katze.", "Today the small dog sees the old cat."
LANGUAGES = {"source_language": "de", "target_language": "en"}

pytestmark = pytest.mark.usefixtures("trained")


@pytest.mark.parametrize(
    "table",
    [
        "Hund\tNA\nKatze\ta, b\n",
        '\ufeffDE,EN\r\nHund,NA\r\n\r\nKatze,"a, b"',
        "sep=;\rtarget;source\rNA; Hund\ra, b;Katze;note\r",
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
        service.client._service.call("POST", "glossaries", body={"name": "bad", "table": table, **LANGUAGES})


def test_a_glossary_must_fit_the_model_and_is_not_anyones_to_delete(service):
    made = service.client.add_glossary("french", {"chien": "dog"}, source_language="fr", target_language="en")
    wanted = {"model": "toy", "text": [SOURCE], "glossary": "french"}
    assert "is for fr to en" in refusal(service.http.post("/translate", json=wanted), 422)
    other = service.http_with(service.client.create_key("other", ["translate"])["key"])
    assert "Another key" in refusal(other.delete(f"/glossaries/{made['id']}"), 403)
    other.post("/glossaries", json={"name": "french", "table": "a,b", **LANGUAGES})
    assert service.client.glossary_entries("french") == {"chien": "dog"}
    other.delete("/glossaries/french")
    service.client.delete_glossary("french")
    assert "no glossary" in refusal(service.http.post("/translate", json=wanted), 404)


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
    own, other = (service.http_with(service.client.create_key(name, ["translate"])["key"]) for name in "ab")
    query = {"name": '../é"\\.html', "model": "toy"}
    path = (
        f"/documents/{own.post('/documents', params=query, content=f'<p>{SOURCE}</p><p>Der Hund 7</p>').json()['id']}"
    )
    assert eventually(lambda: own.get(path).json()["state"] == "done")
    result = own.get(f"{path}/result")
    assert result.text.startswith(f"<p>{TARGET}</p><p>")
    assert "The page: The number 7 of the source is not in the translation." in own.get(path).json()["warnings"]
    assert (result.headers["content-type"], result.headers["content-disposition"][:10]) == (
        "application/octet-stream",
        "attachment",
    )
    assert (other.get(f"{path}/result").status_code, other.get("/documents").json()["total"]) == (404, 0)
    assert own.delete(path).status_code == 204
    assert not (service.home / "artifacts" / path[1:]).exists()

    french = 'msgid ""\nmsgstr "Language: fr\\n"\n\nmsgid "a"\nmsgstr ""\n'
    assert "translations are in fr" in refusal(
        own.post("/documents", params=query | {"name": "a.po"}, content=french), 422
    )


@only_on("sqlite")
def test_overload_is_refused_a_gone_client_frees_its_place_and_a_document_outlives_a_restart(
    service, phrasebook, tmp_path
):
    # Another API on a copy of the installation, which has the model already.
    home = shutil.copytree(service.home, tmp_path / "home", ignore=shutil.ignore_patterns("*.db*", "scratch", ".*"))
    with (
        closing(sqlite3.connect(service.home / "tolmach.db")) as theirs,
        closing(sqlite3.connect(home / "tolmach.db")) as ours,
    ):
        theirs.backup(ours)
    lines = [f"{n} {line}" for n in range(2) for line in toys.lines(phrasebook["train"][0])[:150]]
    with Service(home, (TOLMACH, "serve", "--port", "0"), TOLMACH_MAX_WAITING_REQUESTS="1") as own:
        before = own.client.keys()[0]["characters"]
        short = {"model": "toy", "text": [SOURCE]}
        slow = json.dumps(
            {
                "model": "toy",
                "text": [" ".join(lines[:12]) + str(n) for n in range(600)],
                "split": "none",
                "beam_size": 32,
            }
        ).encode()
        head = f"POST /api/v1/translate HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {own.key}\r\n"
        head += f"Content-Type: application/json\r\nContent-Length: {len(slow)}\r\n\r\n"
        address = "127.0.0.1", int(own.url.rpartition(":")[2])
        with socket.create_connection(address) as one, socket.create_connection(address) as other:
            for client in (one, other):
                client.sendall(head.encode() + slow)
            (refused,), _, _ = select.select([one, other], [], [])
            answer = refused.recv(4096).lower()
            assert answer.startswith(b"http/1.1 429")
            assert b"retry-after: 1" in answer
        eventually(lambda: own.http.post("/translate", json=short).is_success)
        assert own.client.keys()[0]["characters"] - before < len(slow) / 2
        assert own.figures()["tolmach_batch_sentences_sum",] < 600  # it was never finished

        document = own.http.post(
            "/documents", params={"name": "a.txt", "model": "toy"}, content="\n".join(lines)
        ).json()
    with own:
        eventually(lambda: own.http.get(f"/documents/{document['id']}").json()["state"] == "done")
        assert len(own.http.get(f"/documents/{document['id']}/result").text.splitlines()) == len(lines)
