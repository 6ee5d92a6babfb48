"""A model family, a kind of job and a metric each need one new module and one line of their table, and nothing else.

The tests copy the source, make just those changes, and start the service from the copy.
"""

import json
import shutil
from pathlib import Path

import pytest

from tests.support import toys
from tests.support.service import ROOT, Service
from tolmach import TolmachError

# For each toy: the folder of ml/ that it goes into, the name of the table there, and the table's new line.
TOYS = {
    "toy_family.py": ("families", "FAMILIES", '"seq2seq": "tolmach.ml.families.toy_family:SEQ2SEQ"'),
    "toy_task.py": ("tasks", "TASKS", '"count": "tolmach.ml.tasks.toy_task:COUNT"'),
    "toy_metric.py": ("metrics", "METRICS", '"first_word": "tolmach.ml.metrics.toy_metric:FirstWordErrorRate"'),
}


def copy_source_with_toys(package):
    shutil.copytree(ROOT / "sdk", package)
    for name in ("api", "cli", "migrations", "ml", "scheduler", "store", "workers"):
        shutil.copytree(ROOT / name, package / name)
    for module, (folder, table, line) in TOYS.items():
        shutil.copy(Path(__file__).with_name(module), package / "ml" / folder)
        path = package / "ml" / folder / "table.py"
        before, opening, rest = path.read_text().partition(f"\n{table} = {{\n")
        members, closing, after = rest.partition("}\n")
        path.write_text(f"{before}{opening}{members}    {line},\n{closing}{after}")


@pytest.fixture(scope="module")
def extended(tmp_path_factory, phrasebook):
    """A service that runs the source with the three toys."""
    folder = tmp_path_factory.mktemp("extended")
    copy_source_with_toys(folder / "source" / "tolmach")
    with Service(folder / "home", PYTHONPATH=str(folder / "source")) as running:
        running.add_corpora(phrasebook)
        yield running


def run(extended, recipe):
    return extended.client.wait(extended.client.submit(recipe)["id"])


@pytest.fixture(scope="module")
def toy_job(extended):
    """The job that has trained the toy family, and has chosen its checkpoint by the toy metric."""
    recipe = toys.recipe("toy", learning_rate=0.03, selection_metric="first_word")
    return run(extended, recipe | {"model": {"family": "seq2seq", "state_size": 96}})


def test_the_description_of_the_api_has_all_three(extended):
    schemas = extended.http.get(f"{extended.url}/openapi.json").json()["components"]["schemas"]
    assert "Seq2SeqSettings" in json.dumps(schemas["TrainRecipe"]["properties"]["model"])
    assert schemas["Seq2SeqSettings"]["properties"]["state_size"]["maximum"] == 1024
    assert "state_size" in schemas["ModelChanges"]["properties"]

    assert "CountRecipe" in json.dumps(schemas["Recipe"])
    assert "count" in schemas["JobView"]["properties"]["kind"]["enum"]
    assert "CountResult" in json.dumps(schemas["JobView"]["properties"]["result"])

    places = {"TrainingSettings": "selection_metric", "EvaluateRecipe": "metrics", "GateSettings": "metric"}
    for schema, field in places.items():
        assert '"first_word"' in json.dumps(schemas[schema]["properties"][field])


def test_the_toy_family_learns_and_is_served(extended, toy_job, phrasebook):
    best = toy_job["result"]["best"]
    assert best["metric"] == "first_word"
    assert best["score"] < 10

    sources, references = (toys.lines(path)[:20] for path in phrasebook["test"])
    answer = extended.client.translate("toy", sources)
    assert answer["engine"] == "pytorch"
    outputs = [translation["text"] for translation in answer["translations"]]
    assert sum(output == reference for output, reference in zip(outputs, references, strict=True)) >= 10


def test_a_capability_that_the_toy_family_lacks_is_refused_by_name(extended, toy_job):
    answer = extended.http.post("/attention", json={"model": "toy", "source": "Hund"})
    assert answer.status_code == 422
    assert "A seq2seq model has no attention to show." in answer.text


def test_the_toy_family_is_tuned_through_a_gate_on_the_toy_metric(extended, toy_job, phrasebook):
    extended.client.add_corpus("test", phrasebook["test"], source_language="de", target_language="en")
    recipe = toys.brief("toy") | {"kind": "tune", "base": "toy", "model": {}}
    gate = {"better_on": "test", "metric": "first_word"}
    (check,) = run(extended, recipe | {"gate": gate})["result"]["gate"]["checks"]
    assert check["metric"] == "first_word"
    assert check["served"] < 10


def test_the_toy_job_is_checked_run_and_shown(extended, phrasebook):
    with pytest.raises(TolmachError, match=r"corpus: .*'nowhere'"):
        extended.client.submit({"kind": "count", "corpus": "nowhere", "word": "Hund"})

    job = run(extended, {"kind": "count", "corpus": "val", "word": "Hund"})
    expected = sum("Hund" in line.split() for line in toys.lines(phrasebook["val"][0]))
    assert job["result"] == {"matching_sources": expected}
    assert expected > 0
    assert [listed["id"] for listed in extended.client.jobs(name="count")] == [job["id"]]
