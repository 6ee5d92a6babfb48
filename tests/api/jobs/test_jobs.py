"""Submitting and finding jobs, and reading their curves, events and outputs."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from tests.api.problems import refusal
from tests.support import toys
from tests.support.needs import eventually


@pytest.fixture(scope="module")
def odd_corpora(service, phrasebook, tmp_path_factory):
    service.client.add_corpus("backwards", phrasebook["val"][::-1], source_language="en", target_language="de")
    (file := tmp_path_factory.mktemp("one") / "line").write_text("a\n")
    service.client.add_corpus("single", [file, file], source_language="de", target_language="en")
    service.client.add_corpus("french", [file, file], source_language="fr", target_language="en")
    service.client.add_corpus("alone", [file], source_language="de")


@pytest.mark.usefixtures("odd_corpora", "trained")
@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        ({"training": {"max_minuts": 1}}, 422, "Did you mean 'max_minutes'?"),
        ({"model": {"width": 250}}, 422, "width must be divisible by num_heads"),
        ({"data": {"train": "trainn"}}, 422, "data.train: There is no corpus named 'trainn'. Did you mean 'train'?"),
        ({"data": {"train": "train", "valid": "zzz"}}, 422, "data.valid: There is no corpus named 'zzz'. Add it"),
        ({"data": {"train": "train", "valid": "french"}}, 422, "'french' is fr to en, but the job is de to en"),
        ({"data": {"train": ["train", "french"]}}, 422, "data.train.1.corpus: 'french' is fr to en"),
        ({"data": {"train": "alone"}}, 422, "monolingual de, so it has no translations"),
        ({"gate": {"better_on": "french"}}, 422, "gate.better_on: 'french' is fr to en"),
        ({"kind": "tune", "base": "toy:9"}, 422, "base: The model 'toy' has no version 9"),
        ({"data": {"train": "train", "source_language": "fr"}}, 422, "but data.source_language is fr"),
        ({"data": {"train": "single"}}, 422, "give data.valid"),
        ({"tokenizer": {"reuse": "zzz"}}, 422, "tokenizer.reuse: There is no model named 'zzz'"),
        ({"name": "toy", "data": {"train": "backwards"}}, 409, "translates de to en, not en to de"),
    ],
)
def test_a_bad_recipe_is_refused_before_anything_is_queued(service, change, status, message):
    before = service.client.jobs(), service.client.models()
    assert message in refusal(service.http.post("/jobs", json=toys.brief("refused") | change), status)
    errors = service.http.post("/jobs/check", json=toys.brief("refused") | change).json()["errors"]
    assert message in " ".join(f"{error['field']}: {error['message']}" for error in errors)
    assert (service.client.jobs(), service.client.models()) == before


@pytest.mark.usefixtures("trained")
def test_checking_a_good_recipe_leaves_no_trace(service):
    before = service.client.jobs(), service.client.models()
    for recipe in (toys.brief("checked"), {"kind": "tune", "name": "toy", "base": "toy", "data": {"train": "train"}}):
        assert service.http.post("/jobs/check", json=recipe).json() == {"errors": []}
    assert "not valid YAML" in service.http.post("/jobs/check", content="a: [").json()["errors"][0]["message"]
    assert (service.client.jobs(), service.client.models()) == before


def test_jobs_are_found_by_name_id_and_kind(service, trained):
    def is_listed(**query):
        return trained["id"] in [job["id"] for job in service.http.get("/jobs", params=query).json()["items"]]

    assert is_listed(search="OY", kind="train", children=False)
    assert is_listed(search=trained["id"][:7])
    assert not any([is_listed(search="t_y"), is_listed(search="%"), is_listed(kind="tune"), is_listed(model="toy")])


def test_the_end_of_a_log_can_be_read_alone(service, trained):
    whole = service.client.logs(trained["id"])
    assert service.http.get(f"/jobs/{trained['id']}/logs?tail=5").text == f"--- attempt 1 ---\n…{whole[-5:]}"


def test_curves_can_be_chosen_cut_and_thinned(service, trained):
    whole = service.client.metrics(trained["id"])["train/loss"]
    query = {"name": "train/loss", "from_step": 100, "to_step": 150}
    assert service.http.get(f"/jobs/{trained['id']}/metrics", params=query).json() == {"train/loss": whole[9:15]}
    many = service.http.get("/metrics", params={"job": trained["id"], "name": "train/loss", "bins": 2}).json()
    thinned = many[trained["id"]]["train/loss"]
    assert len(thinned) <= 8
    assert all(point in thinned for point in (whole[0], whole[-1], min(whole, key=lambda point: point["value"])))


@pytest.mark.usefixtures("odd_corpora", "trained")
@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ({"kind": "evaluate", "models": ["toy"], "data": {"test": "french"}}, "data.test: 'french' is fr to en"),
        ({"kind": "evaluate", "models": [{"name": "x", "file": "f"}], "data": {"test": "val"}}, "models.0.file: There"),
        ({"kind": "translate", "name": "x", "model": "toy", "data": {"text": "french"}}, "the model reads de"),
        (
            {
                "kind": "sweep",
                "name": "x",
                "recipe": toys.brief("x") | {"data": {"train": "zzz"}},
                "search": {"model.dropout": {"choices": [0.1, 0.2]}},
            },
            "recipe.data.train: There is no",
        ),
    ],
)
def test_what_the_other_kinds_name_is_checked_too(service, recipe, message):
    assert message in refusal(service.http.post("/jobs", json=recipe), 422)


def test_an_idempotency_key_makes_one_job_however_often_it_is_sent(service):
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: service.client.submit(toys.endless("once"), idempotency_key="k"), range(6)))
    (job,) = service.client.jobs(name="once")
    service.client.cancel(job["id"])
    assert {answer["id"] for answer in answers} == {job["id"]}
    assert len(service.client.model("once")["versions"]) == 1
    reused = service.http.post("/jobs", json=toys.brief("other"), headers={"Idempotency-Key": "k"})
    assert "another recipe" in refusal(reused, 409)
    service.job_in(job["id"], "cancelled")


def test_a_finished_job_shows_all_that_it_made(service, trained):
    client, job_id = service.client, trained["id"]
    assert {"train/loss", "train/tokens_per_second", "valid/loss", "valid/bleu"} <= client.metrics(job_id).keys()
    assert [samples["step"] for samples in client.samples(job_id)] == [150, 300]
    assert "Update 300: valid/loss" in client.logs(job_id)
    assert trained["resolved_recipe"]["training"]["warmup_updates"] == 100
    assert yaml.safe_load(client.artifact(job_id, "recipe.yaml")) == trained["resolved_recipe"]
    paths = [item["path"] for item in service.http.get(f"/jobs/{job_id}/artifacts").json()["items"]]
    assert (len(paths), paths[2].startswith("tensorboard/events.out.tfevents.")) == (6, True)
    assert "nothing to cancel" in refusal(service.http.post(f"/jobs/{job_id}/cancel"), 409)
    eventually(lambda: not (service.home / "artifacts" / "jobs" / job_id / "1" / "scratch").exists())


@pytest.mark.parametrize("path", ["..%2Flog.txt", "..%2F..%2F..%2F..%2F..%2Fadmin.key", "%2Fetc%2Fhostname"])
def test_an_artifact_path_leads_nowhere_else(service, trained, path):
    assert "has no artifact" in refusal(service.http.get(f"/jobs/{trained['id']}/artifacts/{path}"), 404)


def test_lists_are_paged(service, trained):
    path = f"/jobs/{trained['id']}/checkpoints"
    page = service.http.get(path, params={"limit": 1, "offset": 1}).json()
    whole = service.client.checkpoints(trained["id"])
    assert (page["total"], page["items"]) == (len(whole), whole[1:2])
    assert "offset" in refusal(service.http.get(path, params={"offset": 10**30}), 422)


def events(service, job_id, **headers):
    stream = service.http.get(f"/jobs/{job_id}/events", headers=headers).text
    blocks = [dict(line.split(": ", 1) for line in block.split("\n")) for block in stream.strip().split("\n\n")]
    return [block | {"data": json.loads(block["data"])} for block in blocks if "event" in block]


def points(stream, name):
    return [p for event in stream if event["event"] == "metrics" for p in event["data"].get(name, [])]


def test_events_follow_a_job_to_its_end_with_every_point_once(service):
    job_id = service.client.submit(toys.recipe("streamed", max_updates=100))["id"]
    stream = events(service, job_id)
    states = [event["data"]["state"] for event in stream if event["event"] == "job"]
    assert "running" in states
    assert states[-1] == "succeeded"
    for name, curve in service.client.metrics(job_id).items():
        assert points(stream, name) == curve
    assert [event["data"]["step"] for event in stream if event["event"] == "checkpoint"] == [50, 100]
    caught_up = events(service, job_id, **{"Last-Event-ID": "1:90"})
    assert [point["step"] for point in points(caught_up, "train/loss")] == [90, 100]
