"""What the metrics, the log and the audit record tell an operator."""

import json
import logging

from tests.support import toys, web
from tests.support.service import only_on
from tolmach.store import logs


def test_prometheus_is_told_of_queues_jobs_workers_and_translations(service, trained):
    before = service.figures()
    job = service.client.submit(toys.brief("unplaced") | {"resources": {"device": "cuda"}})
    service.client.translate("toy", ["ein Hund", "eine Katze", "ein Vogel"], raw=True)
    after = service.figures()
    service.client.cancel(job["id"])
    grown = {sample: value - before.get(sample, 0) for sample, value in after.items()}
    assert grown["tolmach_queue_depth", "jobs"] == grown["tolmach_jobs", "queued"] == 1
    assert after["tolmach_queue_age_seconds", "jobs"] > 0 == after["tolmach_queue_age_seconds", "imports"]
    assert after["tolmach_jobs", "succeeded"] >= 1
    assert after["tolmach_worker_heartbeat_age_seconds", service.client.workers()[0]["name"]] < 30
    assert (
        grown["tolmach_translation_seconds_count",] == grown["tolmach_requests_total", "POST", "translate", "200"] == 1
    )
    assert grown["tolmach_batch_sentences_sum",] == 3


@only_on("postgres")
def test_the_log_ties_requests_to_jobs_and_holds_no_text_and_no_key(service, trained):
    text, key = "Geheimnisträger", service.client.create_key("logged", ["translate"])
    answer = service.http_with(key["key"]).post(
        "/translate", json={"model": "toy", "text": [text]}, headers={"X-Request-ID": "mine-1"}
    )
    assert answer.headers["x-request-id"] == "mine-1"
    assert service.http.get("/jobs", headers={"X-Request-ID": "a b"}).headers["x-request-id"].isalnum()
    service.http.post("/translate", json={"model": "toy", "text": text, text: 1})
    web.get(f"{service.url}/libretranslate/download_file/{text}")
    web.get(f"{service.url}/deepl/v2/translate", params={"auth_key": key["key"], "text": text, "target_lang": "EN"})
    service.wait_for_output('"route": "deepl.translate", "milliseconds"')
    service.http.get("/workers", headers={"X-Request-ID": "last-one"})
    service.wait_for_output("last-one")

    assert [secret for secret in ("Geheimnis", key["key"], service.key) if secret in service.output()] == []
    lines = [json.loads(line) for line in service.output().splitlines() if line.startswith("{")]
    (logged,) = [line for line in lines if line.get("request_id") == "mine-1"]
    assert (logged["route"], logged["status"], logged["key_id"]) == ("translate", 200, key["id"])
    submitted, started, ended = [line for line in lines if line.get("job_id") == trained["id"]]
    assert service.client.audit(subject=trained["id"])[-1]["request_id"] == submitted["request_id"]
    assert (started["attempt"], ended["state"]) == (1, "succeeded")


def test_a_crash_is_logged_with_its_place_and_without_its_words():
    words = "Geheimnis".upper()
    try:
        try:
            {}[words]
        except KeyError as error:
            raise ValueError(words) from error
    except ValueError as error:
        record = logging.makeLogRecord({"msg": "Failed.", "levelname": "ERROR", "name": "n", "exc_info": (0, error, 0)})
    for formatter in (logs._JsonFormatter(), logs._TextFormatter()):
        line = formatter.format(record)
        assert words not in line
        assert all(part in line for part in ("KeyError", "ValueError", "test_monitoring.py"))


def test_changes_are_recorded_with_their_keys_and_refused_ones_are_not(service, trained):
    key = service.client.create_key("Ольга", ["train"])
    http = service.http_with(key["key"])
    job = http.post("/jobs", json=toys.brief("audited") | {"resources": {"device": "cuda"}}).json()["id"]
    assert http.delete(f"/jobs/{job}").status_code == http.post(f"/jobs/{job}/resume").status_code == 409
    http.post(f"/jobs/{job}/cancel")
    http.post("/models/toy/promote", json={"version": 1})
    http.delete(f"/jobs/{job}")
    entries = [(entry["action"], entry["subject"], entry["key_name"]) for entry in service.client.audit(key=key["id"])]
    done = [("job.delete", job), ("model.promote", "toy:1"), ("job.cancel", job), ("job.submit", job)]
    assert entries == [(*change, "Ольга") for change in done]
