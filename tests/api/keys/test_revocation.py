"""What ends with a key, and what an admin can see and change of it before that."""

import json

import pytest

from tests.api.problems import refusal
from tests.store.rows import LONG, add_document, do
from tests.support import toys, web
from tests.support.needs import eventually
from tests.support.service import only_on
from tolmach.store import documents
from tolmach.store.auth import keys, revocation
from tolmach.store.errors import Forbidden, NotFound
from tolmach.store.settings import ServiceSettings

TEXT = "Heute sieht der kleine Hund die alte Katze."


def test_revoking_ends_both_kinds_of_stream_and_every_sign_in(service):
    key = service.client.create_key("onlooker", ["read"])
    http, browser = service.http_with(key["key"]), service.http_with(None)
    browser.post("/session", json={"key": key["key"]})
    unused_link = http.post("/session/links").json()["token"]
    job = service.client.submit(toys.brief("looked-at") | {"resources": {"device": "cuda"}})["id"]
    with http.stream("GET", f"/jobs/{job}/events") as progress, browser.stream("GET", "/events") as changes:
        streams = [progress.iter_lines(), changes.iter_lines()]
        assert [next(lines) for lines in streams] == ["event: job", "event: changed"]
        service.client.revoke_key(key["id"])
        for lines in streams:
            assert not any(line.startswith(": ping") for line in lines)  # which an idle stream sends if it lives on
    assert service.client.job(job)["state"] == "queued"
    refusal(browser.get("/jobs"), 401)
    refusal(browser.post("/session", json={"token": unused_link}), 401)
    service.client.cancel(job)
    service.client.delete_job(job)


def test_revoking_fails_the_keys_unfinished_documents_and_no_others(store):
    key, _ = do(store, keys.create, "leaving", ["translate"])
    add_document(store, key.id)
    running = do(store, documents.claim, LONG)
    not_running = [add_document(store, key.id), add_document(store, key.id, state="done"), add_document(store, "admin")]
    do(store, keys.require_valid, key)
    do(store, revocation.revoke, key.id)

    assert not do(store, documents.release, running, state="done")
    admin = do(store, keys.get, "admin")
    tasks = [do(store, documents.get, task.id, admin) for task in (running, *not_running)]
    revoked = ("failed", "Its key was revoked.")
    assert [(task.state, task.error) for task in tasks] == [revoked, revoked, ("done", None), ("queued", None)]
    with pytest.raises(Forbidden, match="has been revoked"):
        do(store, keys.require_valid, key)


def test_replacing_the_operators_key_ends_its_download_links_but_a_restart_does_not(store):
    task = add_document(store, "admin", state="done")
    do(store, keys.install_operator_key, store.settings)
    assert do(store, documents.get_by_secret, task.id, "secret").id == task.id
    do(store, keys.install_operator_key, ServiceSettings(home=store.settings.home, admin_key="another-key-long-enough"))
    with pytest.raises(NotFound):
        do(store, documents.get_by_secret, task.id, "secret")


def test_a_documents_link_ends_with_its_key_and_its_secret_is_no_use_to_another(service, trained):
    key, stranger = (service.client.create_key(name, ["translate"], models=["toy"]) for name in ("linking", "finder"))
    protocols, file = web.client(base_url=service.url), {"file": ("a.txt", TEXT.encode())}
    form = {"source": "de", "target": "en", "api_key": key["key"]}
    link = protocols.post("/libretranslate/translate_file", data=form, files=file).json()["translatedFileUrl"]
    sent = protocols.post("/deepl/v2/document", data={"target_lang": "EN", "auth_key": key["key"]}, files=file).json()

    def status_for(asker):
        form = {"auth_key": asker["key"], "document_key": sent["document_key"]}
        return protocols.post(f"/deepl/v2/document/{sent['document_id']}", data=form).status_code

    assert (web.get(link).status_code, status_for(key), status_for(stranger)) == (200, 200, 404)
    service.client.revoke_key(key["id"])
    assert (web.get(link).status_code, status_for(key), status_for(stranger)) == (404, 403, 404)


@only_on("sqlite")
def test_an_admin_lists_downloads_and_deletes_the_documents_of_any_key(service, trained, tmp_path):
    sender, stranger = (service.client.create_key(name, ["translate"]) for name in ("sender", "bystander"))
    http = service.http_with(sender["key"])
    document = http.post("/documents", params={"name": "letter.txt", "model": "toy"}, content=TEXT).json()["id"]
    eventually(lambda: http.get(f"/documents/{document}").json()["state"] == "done")
    assert (document, sender["id"]) in [(task["id"], task["key_id"]) for task in service.client.documents()]
    refusal(service.http_with(stranger["key"]).get("/documents", params={"key": sender["id"]}), 403)

    _, row = service.run("documents", "--key", sender["id"]).stdout.splitlines()
    assert row.split()[:5] == [document, "letter.txt", sender["id"], "toy", "done"]
    service.run("documents", "download", document, tmp_path / "letter.en.txt")
    assert (tmp_path / "letter.en.txt").read_text() == "Today the small dog sees the old cat."
    service.run("documents", "delete", document)
    assert service.client.documents(key=sender["id"]) == []


@only_on("sqlite")
def test_the_command_changes_only_the_limit_that_it_is_given(service):
    key = service.client.create_key("capped", ["translate"], requests_per_minute=5, characters_per_month=100)

    def limits_after(*options):
        changed = json.loads(service.run("keys", "limit", key["id"], *options, "--json").stdout)
        return changed["requests_per_minute"], changed["characters_per_month"]

    assert limits_after("--requests-per-minute", "7") == (7, 100)
    assert "A limit is a whole number" in service.run("keys", "limit", key["id"], "--requests-per-minute=1.000").stderr
    assert limits_after("--characters-per-month", "none") == (7, None)
