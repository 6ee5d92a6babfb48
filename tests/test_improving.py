"""From a weak model to a better one that is proven, served and handed on, through the service."""

import pytest

import tolmach
from tests.support import toys
from tests.support.service import Service, only_on
from tolmach import TolmachError

SENTENCE = "Heute sieht der kleine Hund die alte Katze."
ON_CPU = {"resources": {"device": "cpu"}}


def done(client, recipe):
    return client.wait(client.submit(recipe)["id"])


@only_on("postgres")
def test_a_gate_promotes_a_better_model_and_refuses_a_worse_one(service):
    client, gate = service.client, {"gate": {"better_on": "val", "keeps": [{"corpus": "val", "max_loss": 1}]}}
    done(client, toys.brief("gated", max_updates=30))
    settings = {"training": {"max_updates": 100, "batch_tokens": 300, "learning_rate": 0.006}}
    tuning = {"kind": "tune", "name": "gated", "base": "gated", "data": {"train": "train", "valid": "val"}}
    better = done(client, tuning | settings | gate | ON_CPU)
    assert (better["result"]["gate"]["promoted"], client.model("gated")["served_version"]) == (True, 2)
    (evaluation,) = client.jobs(parent=better["id"])
    assert [system["name"] for system in evaluation["result"]["systems"]] == ["gated:1", "gated:2"]
    check, validated = better["result"]["gate"]["checks"][0], better["result"]["valid_pairs"]
    assert (check["sentences"], check["left_out"]) == (200 - validated, {"validated_on": validated})
    assert "BLEU" in service.run("jobs", "follow", evaluation["id"]).stderr

    worse = client.submit(toys.brief("gated") | gate)
    assert "Not promoted. On val, bleu went from" in service.run("jobs", "follow", worse["id"]).stderr
    model = client.model("gated")
    assert [(v["base"], v["gate"] and v["gate"]["promoted"]) for v in model["versions"]] == [
        (None, None), ("gated:1", True), (None, False),
    ]  # fmt: skip
    assert (model["served_version"], client.rollback("gated")["served_version"]) == (2, 1)
    with pytest.raises(TolmachError, match="no promotion to undo"):
        client.rollback("gated")


@pytest.mark.slow
@only_on("postgres")
def test_a_tuning_replays_its_bases_corpus_and_reports_on_its_validation_data(service, trained, phrasebook):
    service.client.add_corpus("to-tune-on", phrasebook["test"], source_language="de", target_language="en")
    recipe = {"kind": "tune", "name": "replaying", "base": "toy", "data": {"train": "to-tune-on"}}
    base = done(service.client, recipe | {"training": {"max_updates": 3}} | ON_CPU)["result"]["base"]
    assert (base["replayed"], base["interpolation"]) == ([{"corpus": "train", "pairs": 200}], 0)
    assert (base["domain"]["corpora"], base["domain"]["pairs"]) == (["val"], 200)
    assert base["domain"]["before"]["bleu"] == pytest.approx(trained["result"]["best"]["metrics"]["bleu"], abs=0.5)
    service.client.delete_model("replaying")


@only_on("sqlite")
def test_a_sweep_completes_on_one_slot(service, trained):
    client = service.client
    assert [worker["cpu_slots"] for worker in client.workers()] == [1]
    data = {"train": "val", "held_out_pairs": 10}
    recipe = {"kind": "tune", "base": "toy", "data": data, "training": {"max_updates": 3}} | ON_CPU
    search = {"training.learning_rate": {"low": 1e-4, "high": 1e-2, "log": True}}
    job = done(client, {"kind": "sweep", "name": "swept", "recipe": recipe, "search": search, "trials": 2})
    assert [trial["state"] for trial in client.jobs(parent=job["id"])] == ["succeeded"] * 2
    (best,) = [checkpoint for checkpoint in client.checkpoints(job["result"]["best"]["job"]) if checkpoint["best"]]
    assert client.translate("swept", SENTENCE)["checkpoint"] == best["id"]
    assert [version["base"] for version in client.model("swept")["versions"]] == ["toy:1"]


@only_on("sqlite")
def test_an_export_runs_alone_and_as_an_import_translates_monolingual_text(service, trained, phrasebook, tmp_path):
    client, archive = service.client, tmp_path / "toy.zip"
    assert service.run("models", "export", "toy:1", archive).returncode == 0
    assert "It exists" in service.run("models", "export", "toy", archive).stderr
    served = client.translate("toy", SENTENCE)["translations"]
    assert tolmach.load_translator(archive).translate(SENTENCE) == served
    with pytest.raises(TolmachError, match="no model named"):
        client.export("nothing", tmp_path / "nothing.zip")
    assert list(tmp_path.iterdir()) == [archive]

    done(client, {"kind": "import", "name": "copy", "file": service.run("upload", archive).stdout.strip()} | ON_CPU)
    assert client.translate("copy", SENTENCE)["translations"] == served
    job = done(client, {"kind": "evaluate", "models": ["toy", "copy"], "data": {"test": "val"}} | ON_CPU)
    assert [system["scores"]["chrf"].get("difference") for system in job["result"]["systems"]] == [None, 0]
    assert "200 lines of de" in service.run("corpus", "add", "german", phrasebook["test"][0], "--source", "de").stdout
    recipe = {"kind": "translate", "name": "back", "model": "copy", "data": {"text": "german"}} | ON_CPU
    job = client.submit(recipe | {"purpose": "back_translation"})
    client.add_corpus("back", phrasebook["test"][:1], source_language="de")  # its name is taken while it runs
    name = client.wait(job["id"])["result"]["corpus"]
    assert (name, client.corpus(name)["source_language"]) == (f"back-{job['id']}", "en")
    (example,) = client.examples(name, limit=1)
    assert example["source"] == client.translate("copy", example["target"])["translations"][0]["text"]
    with pytest.raises(TolmachError, match="Choose another name"):
        client.submit(recipe)


@pytest.mark.slow
def test_a_hugging_face_model_is_imported_tuned_with_lora_by_two_processes_and_served(tmp_path, phrasebook):
    from tests.ml.families.huggingface import hub_models

    hub_models.save(hub_models.marian, tmp_path / "opus")
    with Service(tmp_path / "home", TOLMACH_IMPORT_FOLDER=str(tmp_path)) as service:
        client, short = service.client, {"name": "opus", "decoding": {"max_length_ratio": 0.5}}
        service.add_corpora(phrasebook)
        done(
            client,
            short | ON_CPU | {"kind": "import", "folder": "opus", "source_language": "de", "target_language": "en"},
        )
        recipe = {
            "kind": "tune",
            "base": "opus",
            "data": {"train": "val"},
            "tuning": {"lora": {}, "freeze": ["encoder"]},
        }
        training = {"max_updates": 12, "num_validations": 1, "selection_metric": "loss", "learning_rate": 0.01}
        job = done(client, short | recipe | {"training": training, "resources": {"device": "cpu", "processes": 2}})
        assert job["result"]["best"]["score"] < job["result"]["base"]["score"]
        answer = client.translate("opus:2", SENTENCE)
        assert (answer["engine"], answer["version"]) == ("ctranslate2", 2)
