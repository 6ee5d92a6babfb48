"""Corpora under regional tags, in each kind of job of a model that has plain ones."""

import pytest

from tests.support import toys
from tests.support.service import only_on

pytestmark = [pytest.mark.slow, only_on("sqlite"), pytest.mark.usefixtures("corpora")]

ON_CPU = {"resources": {"device": "cpu"}}


@pytest.fixture(scope="module")
def corpora(service, trained, phrasebook):
    add = service.client.add_corpus
    add("regional-train", phrasebook["train"], source_language="de-DE", target_language="en-US")
    add("regional-val", phrasebook["val"][::-1], source_language="en-GB", target_language="de_AT")
    add("regional-test", phrasebook["test"], source_language="deu_Latn", target_language="en-US")


def run(service, recipe):
    job = service.client.wait(service.client.submit(recipe | ON_CPU)["id"])
    assert job["state"] == "succeeded", job["error"]
    return job["result"]


def directions(service, model):
    return [version["directions"] for version in service.client.model(model)["versions"]]


def test_a_model_keeps_its_tags_through_a_gated_tuning_and_a_further_training(service):
    tuning = {
        "kind": "tune",
        "name": "regional",
        "base": "toy",
        "data": {"train": "regional-train", "valid": "regional-val"},
        "training": {"max_updates": 3, "num_validations": 1},
    }
    gate = run(service, tuning | {"gate": {"better_on": "regional-test"}})["gate"]
    assert gate["checks"][0]["candidate"] > 50
    training = toys.brief("regional") | {"data": {"train": "regional-train", "valid": "val"}}
    run(service, training)
    assert directions(service, "regional") == [directions(service, "toy")[0]] * 2
    service.client.delete_model("regional")


def test_a_regional_corpus_that_lies_the_other_way_scores_as_the_plain_one(service):
    regional, plain = (
        run(service, {"kind": "evaluate", "models": ["toy"], "data": {"test": name}, "metrics": ["bleu"]})
        for name in ("regional-val", "val")
    )
    assert (regional["source_language"], regional["target_language"]) == ("de", "en")
    assert regional["systems"][0]["scores"] == plain["systems"][0]["scores"]


def test_a_regional_corpus_is_attacked_and_translated_from_the_models_side(service, phrasebook):
    run(service, {"kind": "attack", "model": "toy", "data": {"test": "regional-val"}, "method": "random"})
    run(service, {"kind": "translate", "name": "regional-output", "model": "toy", "data": {"text": "regional-val"}})
    sources = {example["source"] for example in service.client.examples("regional-output")}
    assert sources
    assert sources <= set(toys.lines(phrasebook["val"][0]))
