"""Translation memories in a service's jobs: their snapshots, and tuning on what they have gained."""

import pytest
import yaml

from tests.api.problems import refusal
from tests.support import toys
from tests.support.needs import eventually
from tests.support.service import ROOT, only_on
from tolmach.cli.demo.phrasebook import pairs
from tolmach.ml.tasks.tune.gains import MIN_SOURCES_TO_HOLD_OUT

pytestmark = pytest.mark.usefixtures("trained")

GERMAN_TO_ENGLISH = {"source_language": "de", "target_language": "en"}
WAITING = {"resources": {"device": "cuda"}}  # for a GPU that the tests' worker lacks
EVALUATE = {"kind": "evaluate", "models": ["toy"], "data": {"test": "val"}}
# A house style, which `toy` does not know, in sentences that it has not seen.
HOUSE_STYLE = [(source, target.replace(" the ", " the old ")) for source, target in pairs(5200)[4400:]]


def add_entries(service, memory, entries):
    body = {"entries": [{"source": source, "target": target} for source, target in entries]}
    assert service.http.post(f"/memories/{memory}/entries", json=body).is_success


def add_memory(service, name, entries=(), **fields):
    assert service.http.post("/memories", json={"name": name} | GERMAN_TO_ENGLISH | fields).is_success
    eventually(lambda: service.http.get(f"/memories/{name}").json()["state"] == "ready")
    if entries:
        add_entries(service, name, entries)


def add_corpus(service, name, folder, examples):
    (path := folder / f"{name}.tsv").write_text("".join(f"{source}\t{target}\n" for source, target in examples))
    service.client.add_corpus(name, path, **GERMAN_TO_ENGLISH)


def tuning(memory, base="toy", **data):
    return {"kind": "tune", "name": f"{memory}-model", "base": base, "data": {"memory": memory} | data} | WAITING


def corpora_of(service, memory):
    """Return the names of the corpora that tunings have taken from a memory."""
    return {corpus["name"] for corpus in service.client.corpora() if corpus["name"].startswith(f"{memory}-2")}


def examples_of(service, corpus):
    items = service.http.get(f"/corpora/{corpus}/examples", params={"limit": 1000}).json()["items"]
    return {(item["source"], item["target"]) for item in items}


def taken_by(service, recipe):
    """Submit a tuning and withdraw it. Return the pairs of each corpus that it has stored, by its part."""
    memory = recipe["data"]["memory"]
    earlier = corpora_of(service, memory)
    job = service.client.submit(recipe, idempotency_key=(key := f"{memory}-{len(earlier)}"))
    assert service.client.submit(recipe, idempotency_key=key)["id"] == job["id"]
    service.client.cancel(job["id"])
    service.client.delete_job(job["id"])
    return {name.rpartition("-")[2]: examples_of(service, name) for name in corpora_of(service, memory) - earlier}


def files_with(service, text):
    files = (path for path in (service.home / "artifacts").rglob("*.json*") if path.is_file())
    return [path for path in files if text.encode() in path.read_bytes()]


@only_on("postgres")
def test_a_tuning_learns_what_the_memory_has_gained_and_the_next_takes_only_the_rest(service, tmp_path):
    client = service.client
    secret = ("Jetzt ruft Gwendolyn.", "Now Gwendolyn calls.")
    add_corpus(service, "style-origin", tmp_path, [secret])
    add_memory(service, "style", HOUSE_STYLE[:400], corpora=["style-origin"])
    recipe = yaml.safe_load((ROOT / "examples" / "tune-memory.yaml").read_bytes()) | tuning("style")
    recipe |= {"training": {"max_updates": 60, "num_validations": 1}, "resources": {"device": "cpu"}}
    job = client.wait(client.submit(recipe | {"gate": {"memory": "style"}})["id"])

    resolved, verdict = job["resolved_recipe"], job["result"]["gate"]
    train, valid, test = resolved["data"]["train"], resolved["data"]["valid"], resolved["gate"]["better_on"]
    learned, held_out = examples_of(service, train), examples_of(service, valid) | examples_of(service, test)
    assert (len(learned), len(held_out), learned | held_out) == (251, 150, {secret, *HOUSE_STYLE[:400]})
    assert [entry["corpus"] for entry in job["result"]["base"]["replayed"]] == ["train"]
    assert verdict["promoted"], verdict["reason"]
    (evaluation,) = client.jobs(parent=job["id"])
    assert [system["from_memory"] for system in evaluation["result"]["systems"]] == [0, 0]
    assert verdict["checks"][0]["memory"]["hidden"] >= verdict["checks"][0]["sentences"] >= 50
    eventually(lambda: not (service.home / "artifacts" / "jobs" / job["id"] / "memory").exists())
    assert "has learned from the corpus" in refusal(service.http.delete(f"/corpora/{train}"), 409)

    again = tuning("style", base="style-model")
    assert "has gained 0 new sources" in refusal(service.http.post("/jobs", json=again), 422)
    correction = (min(learned - {secret})[0], "Something else.")
    add_entries(service, "style", [correction, *HOUSE_STYLE[400:700]])
    taken = taken_by(service, again)
    assert taken["train"] | taken["valid"] | taken["test"] == {correction, *held_out, *HOUSE_STYLE[400:700]}
    assert taken["train"] >= {correction, *held_out}
    taken = taken_by(service, tuning("style", since="style-model:1"))
    assert taken["train"] | taken["valid"] | taken["test"] == {correction, *HOUSE_STYLE[400:700]}

    erased = service.http.post("/corpora/style-origin/erase").json()
    assert {job["id"], evaluation["id"]} <= {reached["id"] for reached in erased["jobs"]}
    assert not files_with(service, secret[1])
    client.delete_model("style-model")


@only_on("sqlite")
def test_a_tuning_holds_out_only_what_the_recipe_lacks_and_a_refused_one_leaves_nothing(service):
    add_memory(service, "growing")
    recipe = tuning("growing")
    folders = set((service.home / "artifacts").glob("corpora/*"))
    assert "data.memory: The memory 'growing' has no entries" in refusal(service.http.post("/jobs", json=recipe), 422)
    few, enough = set(HOUSE_STYLE[: MIN_SOURCES_TO_HOLD_OUT - 1]), set(HOUSE_STYLE[:MIN_SOURCES_TO_HOLD_OUT])
    add_entries(service, "growing", few)
    assert "gained 299 new sources, but it takes 300" in refusal(service.http.post("/jobs", json=recipe), 422)
    misnamed = recipe | {"gate": {"better_on": "nowhere"}}
    assert "gate.better_on: There is no corpus" in refusal(service.http.post("/jobs", json=misnamed), 422)
    own_test = recipe | {"gate": {"better_on": "val"}}
    assert service.http.post("/jobs/check", json=own_test).json()["errors"] == []
    assert set((service.home / "artifacts").glob("corpora/*")) <= folders
    assert not corpora_of(service, "growing")
    assert not list((service.home / "artifacts").glob(".passing-*/1"))

    assert taken_by(service, own_test) == {"train": few}
    add_entries(service, "growing", enough - few)
    sizes = {part: len(examples) for part, examples in taken_by(service, own_test).items()}
    assert sizes == {"train": 250, "valid": 50}
    own_data = taken_by(service, tuning("growing", valid="val", train="train"))
    assert (own_data.keys(), own_data["test"]) == ({"train", "test"}, taken_by(service, recipe)["test"])


@only_on("sqlite")
def test_what_cannot_work_is_refused_at_submission(service):
    add_memory(service, "french", source_language="fr")
    add_memory(service, "of-training", corpora=["train"])
    translate = {"kind": "translate", "name": "c", "model": "toy", "data": {"text": "val"}}
    gate = {"better_on": "val", "memory": "french"}
    for recipe, reason in [
        (EVALUATE | {"memory": "nowhere"}, "memory: There is no memory"),
        (EVALUATE | {"memory": "french"}, "memory: The memory 'french' is for fr to en"),
        (translate | {"memory": "french"}, "memory: The memory 'french' is for fr to en"),
        (toys.brief("m") | {"gate": gate}, "gate.memory: The memory 'french' is for fr to en"),
        (toys.brief("m") | {"gate": gate, "tokenizer": {"source": "character"}}, "gate.memory: The job's model takes"),
        (tuning("nowhere"), "data.memory: There is no memory"),
        (tuning("french"), "data.memory: The memory 'french' is fr to en, but toy translates de to en"),
        (tuning("of-training"), "has gained nothing that toy has not learned"),
        (tuning("of-training", since="toy:99"), "data.since: "),
    ]:
        assert reason in refusal(service.http.post("/jobs", json=recipe), 422)


@only_on("sqlite")
def test_a_resumed_job_has_the_same_entries_and_its_snapshot_goes_with_it(service, tmp_path):
    client = service.client
    add_corpus(service, "two-sentences", tmp_path, HOUSE_STYLE[:2])
    add_memory(service, "changing", [(HOUSE_STYLE[0][0], "As it was at first.")])
    recipe = EVALUATE | {"data": {"test": "two-sentences"}, "memory": "changing", "resources": {"device": "cpu"}}
    job_id = client.submit(recipe)["id"]
    folder = service.home / "artifacts" / "jobs" / job_id / "memory"
    eventually((folder / "snapshot").exists)
    client.cancel(job_id)
    service.job_in(job_id, "cancelled")
    assert job_id in refusal(service.http.delete("/memories/changing"), 409)

    add_entries(service, "changing", [(source, "Changed since.") for source, _ in HOUSE_STYLE[:2]])
    client.resume(job_id)
    assert client.wait(job_id)["result"]["systems"][0]["from_memory"] == 1
    assert b"As it was at first." in client.artifact(job_id, "sentences.jsonl")
    eventually(lambda: not folder.exists())
    assert service.http.delete("/memories/changing").status_code == 204
