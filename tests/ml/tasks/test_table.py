"""The table of kinds, and the results that its members describe."""

import json
import subprocess
import sys
from typing import Literal

import pytest
from pydantic import TypeAdapter

from tests.support import toys
from tests.support.service import ROOT
from tolmach.cli.summaries import activity, summary
from tolmach.ml.core.settings import CorpusReference, Name
from tolmach.ml.data.corpora.corpus import Corpus
from tolmach.ml.tasks.recipe import JobInput, JobRecipe, OneProcess
from tolmach.ml.tasks.result import JobResult
from tolmach.ml.tasks.table import RECIPE, TASKS, AnyResult, get_task
from tolmach.ml.tasks.task import Task
from tolmach.ml.tasks.tune.result import TuneResult


class CountRecipe(JobRecipe):
    kind: Literal["count"]
    name: Name = "count"
    corpus: CorpusReference
    resources: OneProcess = OneProcess()

    def inputs(self):
        yield JobInput("corpus", "corpus", self.corpus)


class CountResult(JobResult):
    pairs: int
    remark: str | None = None


class CountTask(Task):
    recipe_types = (CountRecipe,)
    result_type = CountResult

    def run(self, recipe, plan, report, process_group):
        return CountResult(pairs=len(Corpus(plan.corpora[recipe.corpus])))


COUNT = CountTask()


def test_a_new_kind_needs_only_a_line_in_the_table(runner, monkeypatch, request):
    monkeypatch.setitem(TASKS, "count", f"{__name__}:COUNT")
    request.addfinalizer(get_task.cache_clear)
    runner.add_corpus("two", [("eins", "one"), ("zwei", "two")])
    result = runner({"kind": "count", "corpus": "two"}).result
    assert (result, summary("count", result)) == ({"pairs": 2}, "pairs: 2")
    assert "CountRecipe" in RECIPE.json_schema()["$defs"]
    assert "CountResult" in TypeAdapter(AnyResult).json_schema()["$defs"]


def test_no_member_of_the_table_loads_torch():
    code = "import sys, tolmach.ml.tasks.table as t; t.RECIPE.json_schema(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-P", "-c", code]).returncode == 0


def test_a_result_has_only_the_keys_that_apply(runner):
    result = runner(toys.brief("m")).result
    assert not result.keys() & {"gate", "train_images", "target_vocabulary_size"}
    assert (result["best"]["averaged"], result["best"]["base_domain"]) == (False, {})


def test_the_results_of_the_last_release_are_read_whole():
    def results(part):
        if isinstance(part, dict) and part.get("kind") in TASKS and part.get("result"):
            yield part["kind"], part["result"]
        elif isinstance(part, dict | list):
            for inner in part.values() if isinstance(part, dict) else part:
                yield from results(inner)

    stored = list(results(json.loads((ROOT / "tests/releases/0.1.0/answers.json").read_bytes())))
    assert stored
    for kind, result in stored:
        assert get_task(kind).result_type.model_validate(result).to_json() == result
        assert summary(kind, result).startswith("Trained for")


def test_a_tuning_from_before_replay_is_told_without_it():
    run = {
        "stop_reason": "max_updates",
        "updates": 9,
        "skipped_updates": {},
        "epochs": 1,
        "minutes": 2,
        "parameters": 5,
    }
    best = {"step": 9, "metric": "bleu", "score": 30}
    tuning = {"base": {"model": "b", "score": 20, "won": False}, "hardened": False}
    assert TuneResult(best=best, **run, **tuning).summary().endswith("of 30.00. It began at 20.00.")


@pytest.mark.parametrize("kind", ["translate", "of a newer release"])
def test_a_result_of_an_unknown_shape_is_served_and_told_as_it_is(kind):
    result = {"pairs": 3, "parts": [1, 2]}
    assert TypeAdapter(AnyResult).validate_python(result) == result
    assert summary(kind, result) == "pairs: 3"
    assert activity(kind, "m") in {"Making m", "Running m"}
