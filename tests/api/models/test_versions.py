"""Gates on unseen sentences, and what is said of a new version, through the service."""

import json
from contextlib import closing

import pytest

from tests.api.problems import refusal
from tests.store.rows import do
from tests.support import toys
from tests.support.service import only_on, tolmach
from tolmach import TolmachError
from tolmach.cli.demo.phrasebook import pairs
from tolmach.store.installation import Store
from tolmach.store.models import models
from tolmach.store.settings import ServiceSettings

pytestmark = [only_on("sqlite"), pytest.mark.usefixtures("corpora")]

ON_CPU = {"resources": {"device": "cpu"}}
TUNING = {"kind": "tune", "name": "unproven", "base": "toy", "data": {"train": "train", "valid": "val"}} | ON_CPU
PAIRS = pairs(4460)
TRAIN, VAL, FRESH = PAIRS[:4000], PAIRS[4000:4200], PAIRS[4400:]
NEAR = [(f"{source[:-1]} wieder.", f"{target[:-1]} again.") for source, target in TRAIN[20:30]]


@pytest.fixture(scope="module")
def corpora(service, trained, tmp_path_factory):
    named = {"partly-seen": TRAIN[:20] + NEAR + VAL[:5] + FRESH, "mostly-seen": TRAIN[:90] + FRESH[:10], "val-too": VAL}
    for name, corpus in named.items():
        path = tmp_path_factory.mktemp("corpus") / f"{name}.tsv"
        path.write_text("".join(f"{source}\t{target}\n" for source, target in corpus), encoding="utf-8")
        service.client.add_corpus(name, path, source_language="de", target_language="en")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"gate": {"better_on": "mostly-seen"}}, "has 10 of them among its 100, and needs 50. Left out: 90 in the"),
        ({"gate": {"better_on": "train"}}, "'train' is training data of a model that is compared"),
        ({"gate": {"better_on": "val-too"}}, "200 used to choose the checkpoint"),
        ({"gate": {"withstands": [{"corpus": "mostly-seen"}]}}, "gate.withstands.0.corpus: Too few unseen"),
        ({"data": {"train": "val"}, "gate": {"better_on": "mostly-seen"}}, "90 in the training data"),  # the base's
        ({"harden": {"test": "val-too"}}, "harden.test: Too few unseen"),
    ],
)
def test_too_few_unseen_sentences_are_refused_at_submission(service, change, reason):
    assert reason in refusal(service.http.post("/jobs", json=TUNING | change), 422)


@pytest.mark.slow
def test_a_gate_under_a_new_name_judges_on_unseen_sentences_and_its_version_waits_for_a_promotion(service):
    client = service.client
    robustness = {"corpus": "partly-seen", "method": {"kind": "noise", "kinds": ["no_capitals"]}, "min_gain": 99}
    gate = {"better_on": "partly-seen", "withstands": [robustness]}
    job = client.submit(TUNING | {"training": {"max_updates": 1}, "gate": gate})
    told = service.run("jobs", "follow", job["id"]).stderr
    job = client.job(job["id"])
    verdict, left_out = job["result"]["gate"], {"trained_on": 20, "near_duplicate": 10, "validated_on": 5}
    assert (verdict["promoted"], verdict["against"]) == (False, "toy:1")
    assert [(check["sentences"], check["left_out"]) for check in verdict["checks"]] == [(60, left_out)] * 2
    rows = map(json.loads, client.artifact(verdict["checks"][0]["evaluation"], "sentences.jsonl").splitlines())
    assert [row["source"] for row in rows] == [source for source, _ in FRESH]

    replay = {"kind": "replay", "job": verdict["checks"][1]["attacks"][0]}
    attack = {"kind": "attack", "model": "toy", "data": {"test": "partly-seen"}, "method": replay} | ON_CPU
    replayed = client.wait(client.submit(attack)["id"])["result"]
    assert (replayed["sentences"], replayed["left_out"]) == (60, left_out)

    assert "unproven:1 is not served as unproven, and is not the default" in told
    assert "tolmach models promote unproven 1\nTo make it the default: tolmach models default unproven" in told
    with pytest.raises(TolmachError, match="has not passed its gate"):
        client.translate("unproven", "Hallo")
    client.promote("unproven", 1)
    version = client.job(job["id"])["version"]
    assert (version["served"], version["default"], version["steps"]) == (True, False, ["default"])
    client.delete_model("unproven")


@pytest.mark.slow
def test_any_checkpoint_becomes_a_version_and_scores_compare_only_on_the_same_sentences(service):
    client = service.client
    recipe = toys.brief("picky", max_updates=2, num_validations=2, selection_metric="chrf")
    first = client.wait(client.submit(recipe)["id"])
    client.wait(client.submit(recipe | {"data": {"train": "val", "held_out_pairs": 1}})["id"])
    runner_up = next(saved for saved in client.checkpoints(first["id"]) if not saved["best"])
    assert f"picky@{runner_up['id']}" in service.run("models", "checkpoints", "picky").stdout
    made = service.run("models", "add-version", f"picky@{runner_up['id']}").stdout
    assert "is picky:3. It is not served. To serve it: tolmach models promote picky 3" in made
    assert client.add_version("picky", runner_up["id"])["version"] == 3
    assert client.translate("picky:3", "Hallo")["checkpoint"] == runner_up["id"]
    assert "has no checkpoint" in refusal(
        service.http.post("/models/toy/versions", json={"checkpoint": runner_up["id"]}), 404
    )

    scores = [
        (version["validation"]["description"], version["comparable_with"])
        for version in client.model("picky")["versions"]
    ]
    assert scores == [("200 sentences of val", [3]), ("1 sentence held out of val", []), ("200 sentences of val", [1])]
    assert "on 200 sentences of val; compares with picky:3" in service.run("models").stdout
    client.delete_model("picky")


@pytest.mark.slow
def test_a_sweep_passes_its_gate_and_a_picked_trial_outlasts_freeing_and_a_backup(service, tmp_path):
    client, search = service.client, {"training.learning_rate": {"low": 1e-4, "high": 1e-3}}
    trial = TUNING | {"training": {"max_updates": 2, "num_validations": 1}, "checkpoints": {"average_best": False}}
    gate = {"withstands": [{"corpus": "val", "method": {"kind": "noise", "kinds": ["no_capitals"]}, "min_gain": -99}]}
    recipe = {"kind": "sweep", "name": "swept", "recipe": trial, "search": search, "trials": 2, "gate": gate}
    sweep = client.wait(client.submit(recipe)["id"])
    verdict, winner = sweep["result"]["gate"], client.job(sweep["result"]["best"]["job"])
    (check,), validated = verdict["checks"], winner["result"]["valid_pairs"]
    assert (verdict["promoted"], verdict["against"], sweep["version"]["served"]) == (True, "toy:1", True)
    assert 50 <= check["sentences"] <= 200 - validated < 200
    origin = "chrf", f"{validated} sentences of the validation half of val"
    assert [(job["metric"], job["validation"]["description"]) for job in (sweep, winner)] == [origin] * 2

    (loser,) = {trial["job"] for trial in sweep["result"]["trials"]} - {winner["id"]}
    picked = client.add_version("swept", client.checkpoints(loser)[-1]["id"])
    assert client.free_checkpoints(sweep["id"]) == {"deleted": 2, "kept": 2}
    client.promote("swept", picked["version"])
    client.delete_version("swept", 1)
    assert client.translate("swept", "Hallo")["checkpoint"] == picked["checkpoint"]
    assert "holds the model swept:2" in refusal(service.http.delete(f"/jobs/{loser}"), 409)

    tolmach("backup", archive := tmp_path / "all.zip", **service.environment).check_returncode()
    tolmach("restore", archive, TOLMACH_HOME=str(tmp_path / "restored")).check_returncode()
    restored = Store(ServiceSettings(home=tmp_path / "restored"))
    with closing(restored.database):
        served = do(restored, models.resolve, "swept")
    assert (served.label, served.version.picked, served.checkpoint.id) == ("swept:2", True, picked["checkpoint"])
    assert (restored.artifacts.path(served.checkpoint.storage_key) / "model.safetensors").is_file()

    client.delete_model("swept")
    assert client.checkpoints(loser) == []
    client.delete_job(sweep["id"])
