"""From finding where a model breaks to hardening it, through the service."""

import json

import pytest

from tests.support import toys
from tests.support.service import only_on
from tolmach import TolmachError

ON_CPU = {"resources": {"device": "cpu"}}
ATTACK = {"kind": "attack", "model": "toy", "data": {"test": "val"}} | ON_CPU


@pytest.mark.slow
@only_on("postgres")
def test_two_processes_train_an_attacker_whose_examples_are_real_and_which_then_hardens_the_model(service, trained):
    client = service.client
    method = {"kind": "actor_critic", "width": 8, "beam_size": 1, "learning_rate": 0.05, "edit_cost": 0}
    learning = {
        "method": method | {"discriminator": {"max_steps": 2}},
        "data": {"train": "train", "test": "val"},
        "training": {"max_updates": 10, "batch_sentences": 8, "max_sentences": 200},
        "resources": {"device": "cpu", "processes": 2},
    }
    job = client.submit(ATTACK | learning)
    reuse = {"kind": "trained", "job": job["id"]}
    with pytest.raises(TolmachError, match="Name one that has succeeded"):
        client.submit(ATTACK | {"method": reuse})
    assert "BLEU went from" in service.run("jobs", "follow", job["id"]).stderr
    result = client.job(job["id"])["result"]
    assert result["attacked"]["bleu"] < result["clean"]["bleu"]
    assert [checkpoint["best"] for checkpoint in client.checkpoints(job["id"])] == [True]
    rows = [json.loads(line) for line in client.artifact(job["id"], "examples.jsonl").splitlines()]
    served = client.translate("toy", [row["perturbed"] for row in rows], raw=True)["translations"]
    assert [translation["text"] for translation in served] == [row["attacked_output"] for row in rows]
    with pytest.raises(TolmachError, match="was on the corpus 'val'"):
        client.submit(ATTACK | {"method": {"kind": "replay", "job": job["id"]}, "data": {"test": "train"}})

    with pytest.raises(TolmachError, match="this job learns a new one"):
        client.submit(toys.brief("new") | {"gate": {"withstands": [{"corpus": "val", "method": reuse}]}})

    tuning = {"kind": "tune", "name": "hard", "base": "toy", "data": {"train": "train", "valid": "val"}} | ON_CPU
    harden = {"method": reuse, "attack": {"kind": "noise", "kinds": ["dropped_letters"]}, "controls": []}
    job = client.submit(tuning | {"harden": harden, "training": {"max_updates": 5, "num_validations": 1}})
    assert "WON BACK" in service.run("jobs", "follow", job["id"]).stderr
    hardened = client.job(job["id"])["result"]
    report, validated = hardened["hardening"]["models"], hardened["valid_pairs"]
    assert [row["model"] for row in report.values()] == ["toy:1", "hard:1"]
    judged = hardened["hardening"]["sentences"], hardened["hardening"]["left_out"]
    assert judged == (200 - validated, {"validated_on": validated})
    assert [child["recipe"]["data"]["vocabulary"] for child in client.jobs(parent=job["id"])] == [["train"]] * 2


@only_on("postgres")
def test_an_attack_that_cannot_work_is_refused_at_submission(service, trained):
    not_an_attack = {"kind": "trained", "job": trained["id"]}
    tuning = {"kind": "tune", "name": "hard", "base": "toy", "data": {"train": "train", "valid": "val"}}
    for recipe, message in [
        (ATTACK | {"method": not_an_attack}, "method: Job .* is of the kind 'train'"),
        (ATTACK | {"data": {"test": "val", "train": "nothing"}}, "data.train: There is no corpus"),
        (tuning | {"harden": {"attack": not_an_attack}}, "harden.attack: Job"),
        (tuning | {"harden": {"test": "nothing"}}, "harden.test: There is no corpus"),
        (
            tuning | {"gate": {"withstands": [{"corpus": "val", "method": not_an_attack}]}},
            "gate.withstands.0.method: Job",
        ),
    ]:
        with pytest.raises(TolmachError, match=message):
            service.client.submit(recipe)
