"""Every action is safe to repeat under its `Idempotency-Key`."""

import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from sqlalchemy import select, update

from tests.api.problems import refusal
from tests.support import toys, web
from tests.support.bare_models import bare_model, transaction_of
from tests.support.needs import eventually
from tests.support.service import only_on, tolmach
from tolmach import Client, TolmachError, connection
from tolmach.store.auth import idempotency
from tolmach.store.auth.idempotency import KeyedRequest
from tolmach.store.sql.database import now
from tolmach.store.tables import IdempotencyRecord

GLOSSARY = {"source_language": "qaa", "target_language": "qab", "entries": [{"source": "a", "target": "b"}]}
WAITING = {"resources": {"device": "cuda"}}  # for a GPU, which never comes


def new_header():
    return {"Idempotency-Key": str(uuid.uuid4())}


def one_answer(answers):
    """Check that all sendings of a request have the same answer, and all but one as a replay. Return its body."""
    assert {(answer.status_code, answer.text) for answer in answers} == {(answers[0].status_code, answers[0].text)}
    assert answers[0].is_success, answers[0].text
    assert [answer.headers.get("idempotent-replayed") for answer in answers].count(None) == 1
    return answers[0].json() if answers[0].content else None


def repeated(http, method, path, **options):
    """Send a request four times at once and then once more, and return the one answer that they must all get."""
    headers = new_header()

    def send(_):
        return http.request(method, path, headers=headers, **options)

    with ThreadPoolExecutor() as pool:
        return one_answer([*pool.map(send, range(4)), send(None)])


def audited(service, subject):
    return [entry["action"] for entry in reversed(service.client.audit(subject=subject))]


def test_repeated_actions_on_a_model_happen_once(service):
    http = service.http
    with bare_model(service, "repeated") as job_ids:
        assert repeated(http, "POST", "/models/repeated/rollback")["served_version"] == 2
        assert service.client.model("repeated")["served_version"] == 2
        repeated(http, "POST", "/models/repeated/promote", json={"version": 1})
        repeated(http, "POST", "/models/repeated/default")
        checkpoint = service.client.checkpoints(job_ids[0])[0]["id"]
        repeated(http, "POST", "/models/repeated/versions", json={"checkpoint": checkpoint})
        repeated(http, "DELETE", "/models/repeated/versions/3")
        repeated(http, "DELETE", f"/jobs/{job_ids[2]}")
        repeated(http, "DELETE", "/models/repeated")
    assert audited(service, "repeated") == ["model.default", "model.delete"]


def test_a_late_repeat_does_not_undo_what_has_happened_since(service):
    job_id = service.client.submit(toys.brief("overtaken") | WAITING)["id"]
    headers = new_header()
    service.http.post(f"/jobs/{job_id}/cancel", headers=headers)
    repeated(service.http, "POST", f"/jobs/{job_id}/resume")
    assert service.http.post(f"/jobs/{job_id}/cancel", headers=headers).json()["state"] == "cancelled"
    assert service.client.job(job_id)["state"] == "queued"
    repeated(service.http, "POST", f"/jobs/{job_id}/cancel")
    assert audited(service, job_id) == ["job.submit", "job.cancel", "job.resume", "job.cancel"]
    service.client.delete_job(job_id)


def test_a_repeated_upload_corpus_or_glossary_is_added_once(service):
    client, http, folder = service.client, service.http, service.home / "artifacts" / "files"
    before = set(folder.iterdir())
    file = repeated(http, "POST", "/files", params={"name": "repeated.tsv"}, content=b"ein Hund\ta dog\n")
    assert [path.name for path in set(folder.iterdir()) - before] == [file["id"]]
    languages = {"source_language": "de", "target_language": "en"}
    repeated(http, "POST", "/corpora", json={"name": "repeated", "files": [file["id"]], **languages})
    eventually(lambda: client.corpus("repeated")["state"] != "importing")
    repeated(http, "DELETE", f"/files/{file['id']}")
    repeated(http, "DELETE", "/corpora/repeated")

    http.post("/glossaries", json=GLOSSARY | {"name": "repeated"})
    repeated(http, "POST", "/glossaries", json=GLOSSARY | {"name": "repeated"})
    upload = {"name": "repeated", "source_language": "qaa", "target_language": "qab", "file_name": "terms.tsv"}
    repeated(http, "POST", "/glossaries/upload", params=upload, content=b"Hund\tdog\n")
    repeated(http, "DELETE", "/glossaries/repeated")  # the newest of that name
    kept = [glossary["id"] for glossary in client.glossaries() if glossary["name"] == "repeated"]
    assert len(kept) == 2
    for glossary_id in kept:
        client.delete_glossary(glossary_id)


def test_a_repeated_document_is_translated_and_charged_once(service, trained):
    key = service.client.create_key("of a repeated document", ["translate"])
    http = service.http_with(key["key"])
    document = repeated(http, "POST", "/documents", params={"name": "a.txt", "model": "toy"}, content=b"Der Hund")
    eventually(lambda: http.get(f"/documents/{document['id']}").json()["state"] == "done")
    assert http.get("/documents").json()["total"] == 1
    assert sum(month["characters"] for month in service.client.usage(key["id"])) == len("Der Hund")
    repeated(http, "DELETE", f"/documents/{document['id']}")


def test_a_repeat_gets_the_same_new_key_which_the_database_does_not_hold(service):
    key = repeated(service.http, "POST", "/keys", json={"name": "repeated", "scopes": ["read"]})
    assert service.http_with(key["key"]).get("/jobs").is_success
    with transaction_of(service) as db:
        rows = repr([row._asdict() for row in db.execute(select(IdempotencyRecord.__table__))])  # a Row's is cut short
    assert key["key"] not in rows
    assert key["id"] not in rows
    repeated(service.http, "PATCH", f"/keys/{key['id']}", json={"requests_per_minute": 5})
    repeated(service.http, "DELETE", f"/keys/{key['id']}")
    assert audited(service, key["id"]) == ["key.create", "key.limit", "key.revoke"]


def test_a_kept_answer_opens_only_whole_and_only_for_its_sender(store):
    first = KeyedRequest("admin", "é", credential="one sign-in", fingerprint="")
    with store.transaction() as db, idempotency.carrying_out(first):
        idempotency.record(db)
        idempotency.store_answer(db, first, 201, b"a new key")
    with store.transaction() as db:
        row = idempotency.find(db, first)
    repeat = KeyedRequest("admin", "é", credential="one sign-in", fingerprint="")
    assert idempotency.stored_answer(row, repeat) == b"a new key"
    assert idempotency.stored_answer(row, replace(repeat, credential="another sign-in")) is None
    assert idempotency.stored_answer(row, replace(repeat, idempotency_key="e")) is None
    row.answer = bytes([row.answer[0] ^ 1]) + row.answer[1:]
    assert idempotency.stored_answer(row, repeat) is None


def test_an_idempotency_key_is_for_one_request_of_one_api_key(service):
    keys = [service.client.create_key("of the same header", ["translate"]) for _ in range(2)]
    sender, neighbour = (service.http_with(key["key"]) for key in keys)
    headers, body = new_header(), GLOSSARY | {"name": "same-header"}
    refusal(sender.post("/glossaries", json=body | {"entries": []}, headers=headers), 422)  # which uses nothing up
    first, second = (http.post("/glossaries", json=body, headers=headers).json()["id"] for http in (sender, neighbour))
    assert first != second
    assert "another request" in refusal(sender.post("/glossaries", json=body | {"name": "x"}, headers=headers), 409)
    assert "another request" in refusal(sender.delete(f"/glossaries/{first}", headers=headers), 409)
    assert "1 to 255" in refusal(sender.post("/glossaries", json=body, headers={"Idempotency-Key": "k" * 256}), 422)
    refusal(sender.post("/glossaries", content=b" " * 2_000_001, headers=headers), 413)
    for glossary_id in (first, second):
        service.client.delete_glossary(glossary_id)
    service.client.revoke_key(keys[0]["id"])
    refusal(sender.post("/glossaries", json=body, headers=headers), 401)


@only_on("sqlite")
def test_a_change_whose_answer_was_never_kept_is_not_made_again_until_its_key_expires(service):
    def roll_back_after(**changes):
        with transaction_of(service) as db:
            db.execute(update(IdempotencyRecord).values(**changes))
        return service.http.post("/models/crashed/rollback", headers=headers)

    headers = new_header()
    with bare_model(service, "crashed"):
        service.http.post("/models/crashed/rollback", headers=headers)
        # This is what a process leaves that dies right after its commit.
        assert "carried out already" in refusal(roll_back_after(status=None, answer=None), 409)
        assert service.client.model("crashed")["served_version"] == 2
        with transaction_of(service) as db:
            yesterday = now(db) - timedelta(hours=25)
        assert roll_back_after(created_at=yesterday).json()["served_version"] == 1


@only_on("sqlite")
def test_the_description_offers_the_header_once_on_each_action(service):
    paths = service.http.get(f"{service.url}/openapi.json").json()["paths"]

    def count(path, method):
        return sum(
            parameter["name"].lower() == "idempotency-key" for parameter in paths[path][method].get("parameters", [])
        )

    assert {count(path, "delete") for path in paths if "delete" in paths[path] and "session" not in path} == {1}
    assert [count(f"/api/v1/{path}", "post") for path in ("jobs", "keys", "translate")] == [1, 1, 0]


class LossyProxy(BaseHTTPRequestHandler):
    """Passes requests on to the service, and hangs up in place of the next `losses` answers."""

    def do_POST(self):
        headers = {name: value for name, value in self.headers.items() if name != "Transfer-Encoding"}
        answer = web.post(self.server.service_url + self.path, headers=headers, content=self.body())
        if self.server.losses:
            self.server.losses -= 1
            return
        self.send_response(answer.status_code)
        self.end_headers()
        self.wfile.write(answer.content)

    def body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers["Content-Length"]))
        content = b""
        while size := int(self.rfile.readline(), 16):
            content += self.rfile.read(size + 2)[:size]
        self.rfile.readline()
        return content


@pytest.fixture
def proxy(service):
    with ThreadingHTTPServer(("127.0.0.1", 0), LossyProxy) as server:
        server.service_url, server.url = service.url, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@only_on("sqlite")
def test_the_client_and_the_command_fetch_a_lost_answer(service, proxy, tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "_RETRY_PAUSES", (0, 0))
    client, uploaded = Client(proxy.url, service.key), []
    (recipe := tmp_path / "unheard.yaml").write_text(
        "{kind: train, name: unheard-job, data: {train: train}, resources: {device: cuda}}"
    )
    proxy.losses = 2
    job = client.submit(recipe)
    assert [listed["id"] for listed in service.client.jobs(name="unheard-job")] == [job["id"]]
    service.client.cancel(job["id"])
    service.client.delete_job(job["id"])

    proxy.losses = 2
    file = client.upload(recipe, on_upload=uploaded.append)
    assert [listed["id"] for listed in service.client.files() if listed["name"] == recipe.name] == [file["id"]]
    assert sum(uploaded) == file["bytes"] == recipe.stat().st_size
    service.client.delete_file(file["id"])

    with bare_model(service, "unheard"):
        proxy.losses = 1
        done = tolmach("models", "rollback", "unheard", TOLMACH_URL=proxy.url, TOLMACH_KEY=service.key)
        assert (done.returncode, service.client.model("unheard")["served_version"]) == (0, 2), done.stderr
        proxy.losses = 3
        with pytest.raises(TolmachError, match="may have been carried out"):
            client.rollback("unheard")
        assert service.client.model("unheard")["served_version"] == 1
