"""Two API processes that serve one installation."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import text

from tests.api.http.test_idempotency import audited, new_header, one_answer
from tests.api.protocols.test_protocols import SOURCE, TARGET
from tests.support import toys
from tests.support.bare_models import bare_model, transaction_of
from tests.support.needs import eventually
from tests.support.service import TOLMACH, Service, only_on
from tolmach.store.models import models

pytestmark = only_on("postgres")

WAITING_FOR_A_MODEL = text(
    "SELECT count(*) FROM pg_stat_activity"
    " WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE 'UPDATE models %'"
)


@pytest.fixture(scope="module")
def second_api(service, tmp_path_factory):
    """A second API process of the shared service."""
    home = tmp_path_factory.mktemp("other") / "home"  # its own, or it would overwrite the address that other tests read
    home.mkdir()
    for name in ("artifacts", "admin.key"):
        (home / name).symlink_to(service.home / name)
    environment = service.environment | {"TOLMACH_HOME": str(home)}
    with Service(home, (TOLMACH, "serve", "--port", "0"), **environment) as running:
        yield running


def test_two_processes_serve_one_installation(service, second_api, trained):
    key = service.client.create_key("of both", ["translate"])
    both = [api.http_with(key["key"]) for api in (service, second_api)]
    for http in both:
        assert http.post("/translate", json={"model": "toy", "text": [SOURCE]}).is_success
    document = both[0].post("/documents", params={"name": "a.txt", "model": "toy"}, content=SOURCE).json()
    eventually(lambda: both[1].get(f"/documents/{document['id']}/result").text == TARGET)
    eventually(lambda: sum(day["characters"] for day in second_api.client.usage(key["id"])) == 3 * len(SOURCE))

    service.client.revoke_key(key["id"])
    assert both[1].post("/translate", json={"model": "toy", "text": [SOURCE]}).status_code == 401

    def submit(api):
        return api.client.submit(toys.endless("of-both"), idempotency_key="of both")["id"]

    with ThreadPoolExecutor() as pool:
        (job_id,) = set(pool.map(submit, [service, second_api] * 3))
    second_api.client.cancel(job_id)
    service.job_in(job_id, "cancelled")


def test_a_rollback_that_is_under_way_in_both_processes_happens_once(service, second_api):
    def count_waiting():
        with transaction_of(service) as db:
            return db.scalar(WAITING_FOR_A_MODEL)

    headers = new_header()
    with bare_model(service, "contested"), ThreadPoolExecutor() as pool:
        with transaction_of(service) as db:
            models.lock(db, "contested")  # until each process has taken its request for the first
            sendings = [
                pool.submit(api.http.post, "/models/contested/rollback", headers=headers)
                for api in (service, second_api)
            ]
            eventually(lambda: count_waiting() == 2)
        assert one_answer([sending.result() for sending in sendings])["served_version"] == 2
        assert second_api.client.model("contested")["served_version"] == 2


def test_one_process_shows_the_new_key_that_the_other_has_made(service, second_api):
    request = {"json": {"name": "made once", "scopes": ["read"]}, "headers": new_header()}
    key = one_answer([api.http.post("/keys", **request) for api in (service, second_api)])
    assert second_api.http_with(key["key"]).get("/jobs").is_success
    assert audited(service, key["id"]) == ["key.create"]


def test_a_correction_in_one_process_counts_at_once_in_the_other(service, second_api, trained):
    service.client.add_memory("of-both", source_language="de", target_language="en")
    key = service.client.create_key("with a memory", ["translate"], memories=["of-both"])
    for number, (writer, reader) in enumerate([(service, second_api), (second_api, service)] * 3):
        writer.client.add_entries("of-both", {SOURCE: f"Correction {number}."})
        answer = reader.http_with(key["key"]).post("/translate", json={"model": "toy", "text": [SOURCE]}).json()
        assert answer["translations"][0]["text"] == f"Correction {number}."
    second_api.client.delete_memory("of-both")
    answer = service.http_with(key["key"]).post("/translate", json={"model": "toy", "text": [SOURCE]}).json()
    assert answer["translations"][0]["text"] == TARGET
