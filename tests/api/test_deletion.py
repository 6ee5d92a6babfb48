"""Nothing is deleted while something depends on it, and a deletion leaves no file."""

import pytest

from tests.api.problems import refusal
from tests.store.rows import add_document, do
from tests.support import toys
from tests.support.service import only_on
from tolmach.api.auth.model_access import hiding_others
from tolmach.store import links
from tolmach.store.auth import keys
from tolmach.store.links import Blocked

WAITING = {"resources": {"device": "cuda"}}  # for a GPU, which never comes


def on_disk(service):
    root = service.home / "artifacts"
    return {path.relative_to(root).as_posix() for path in root.glob("*/*")}


@pytest.mark.slow
@only_on("postgres")
def test_things_go_in_the_order_of_their_dependence_and_leave_nothing(service, trained, phrasebook):
    client, http, before = service.client, service.http, on_disk(service)
    client.add_corpus("doomed", phrasebook["val"], source_language="de", target_language="en")
    tuning = {"kind": "tune", "name": "doomed", "training": {"max_updates": 1}, "resources": {"device": "cpu"}}
    first = client.wait(client.submit(tuning | {"base": "toy", "data": {"train": "doomed"}})["id"])["id"]
    second = client.wait(client.submit(tuning | {"base": "doomed", "data": {"train": "val"}})["id"])["id"]
    assert "is being served" in refusal(http.delete("/models/doomed/versions/1"), 409)
    assert "holds the model doomed:1" in refusal(http.delete(f"/jobs/{first}"), 409)
    client.promote("doomed", 2)

    test = client.submit({"kind": "evaluate", "models": ["doomed:1"], "data": {"test": "doomed"}} | WAITING)["id"]
    assert "queued) has not ended" in refusal(http.delete(f"/jobs/{test}"), 409)
    client.cancel(test)
    for path in ("/models/doomed/versions/1", "/models/doomed", "/corpora/doomed"):
        assert test in refusal(http.delete(path), 409)
    client.delete_job(test)

    client.delete_version("doomed", 1)
    assert list((service.home / "artifacts" / "jobs" / first).rglob("*.safetensors")) == []
    assert (client.job(first)["discarded"], client.checkpoints(first)) == (True, [])
    assert client.metrics(first)
    client.delete_job(first)
    assert (model := client.model("doomed"))["rollback_version"] is None
    assert [version["version"] for version in model["versions"]] == [2]
    assert client.translate("doomed", "ein Hund")["version"] == 2
    assert http.get("/models/doomed/export").status_code == 200
    assert "doomed:2 has learned from" in refusal(http.delete("/corpora/doomed"), 409)  # through its base

    key = client.create_key("loyal", ["translate"], models=["doomed"])
    assert key["id"] in refusal(http.delete("/models/doomed"), 409)
    client.revoke_key(key["id"])
    client.delete_model("doomed")
    refusal(http.post("/translate", json={"model": "doomed", "text": ["ein Hund"]}), 404)
    client.delete_corpus("doomed")
    client.delete_job(second)
    assert on_disk(service) <= before


def test_a_corpus_is_kept_for_a_gate_and_a_job_without_a_checkpoint_takes_its_model_along(service, phrasebook):
    client = service.client
    corpus = client.add_corpus("cuda", phrasebook["test"], source_language="de", target_language="en")
    gated = client.submit(toys.brief("unborn") | WAITING | {"gate": {"better_on": "cuda"}})["id"]
    namesake = client.submit(toys.brief("unborn") | WAITING)["id"]  # which has the word, as its device
    client.cancel(gated)
    assert refusal(service.http.delete("/corpora/cuda"), 409).endswith(
        f": 'unborn' (train job {gated}, cancelled). Delete those first."
    )
    client.delete_job(gated)
    client.delete_file(corpus["files"][0])
    assert client.examples("cuda", limit=1)
    client.delete_corpus("cuda")
    assert {file["id"] for file in client.files()}.isdisjoint(corpus["files"])

    client.cancel(namesake)
    client.delete_version("unborn", 2)
    assert "has been deleted" in refusal(service.http.post(f"/jobs/{namesake}/resume"), 409)
    refusal(service.http.get("/models/unborn"), 404)


def test_a_file_is_kept_for_a_job_that_may_read_it(service):
    file = service.http.post("/files", params={"name": "model.zip"}, content=b"x").json()["id"]
    job = service.client.submit({"kind": "import", "name": "never", "file": file})["id"]
    service.job_when(job, lambda job: job["state"] == "failed")
    assert job in refusal(service.http.delete(f"/files/{file}"), 409)
    service.client.delete_job(job)
    service.client.delete_file(file)
    assert on_disk(service).isdisjoint({f"files/{file}", f"jobs/{job}"})


def test_a_key_for_certain_models_is_not_told_of_other_keys_or_their_documents(store):
    tenant, _ = do(store, keys.create, "tenant", ["train"], ["shared"])
    rival, _ = do(store, keys.create, "rival", ["translate"], ["shared"])
    visible = [links.to_key(tenant), links.to_document(add_document(store, tenant.id), tenant)]
    named = [*visible, links.to_key(rival), links.to_document(add_document(store, rival.id), rival)]

    def refusal_for(key):
        with pytest.raises(Blocked) as caught, store.transaction() as db, hiding_others(db, key):
            raise Blocked(", ".join(map(str, named)), *named)
        return str(caught.value), caught.value.links

    assert refusal_for(tenant) == (
        f"{visible[0]}, {visible[1]}, key of another client, document of another key",
        visible,
    )
    assert refusal_for(do(store, keys.get, "admin"))[1] == named
