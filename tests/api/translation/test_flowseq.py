"""Decoding in parallel over HTTP and in jobs."""

import json

import pytest

from tests.api.problems import refusal
from tests.support import toys
from tests.support.service import only_on

pytestmark = [only_on("sqlite"), pytest.mark.usefixtures("flowseq")]

SENTENCE = "Heute sieht der kleine Hund die alte Katze."
NOISY = {"method": "noisy", "judge": "toy", "num_draws": 4}
JUDGED = {"parallel": NOISY, "temperature": 1, "seed": 1}
WEIGHED = {"method": "importance_weighted", "num_lengths": 32}
ASK = {"model": "flow", "text": [SENTENCE]}
EVALUATE = {"kind": "evaluate", "models": ["toy", "flow"], "data": {"test": "val"}, "metrics": ["bleu"]}


def run(service, recipe):
    return service.client.wait(service.client.submit(recipe)["id"])["result"]


@pytest.fixture(scope="module")
def flowseq(service, trained):
    """It learns from another model's translations, and is left weak enough for a judge to help."""
    run(service, {"kind": "translate", "name": "distilled-for-flow", "model": "toy", "data": {"text": "train"}})
    recipe = toys.recipe("flow", max_updates=50, learning_rate=0.01, warmup_updates=20, num_validations=1)
    run(service, recipe | {"model": toys.FLOWSEQ, "data": {"train": "distilled-for-flow", "valid": "val"}})
    service.client.choose_default("toy")


def test_each_method_answers_and_the_judge_has_the_last_word(service):
    def texts(**options):
        (translation,) = service.client.translate("flow", SENTENCE, raw=True, **options)["translations"]
        return [translation["text"], *(alternative["text"] for alternative in translation["alternatives"])]

    assert texts() == texts(parallel={"method": "importance_weighted", "num_lengths": 1})
    assert len(set(texts(temperature=9, n_best=6))) > 1
    judged = texts(parallel=NOISY, temperature=4, seed=1, n_best=12)
    rescores = [
        scored["score"] for scored in service.client.score("toy", [(SENTENCE, text) for text in judged])["scores"]
    ]
    assert rescores == pytest.approx(sorted(rescores, reverse=True), abs=1e-3)
    assert len(rescores) > 3


def test_it_is_evaluated_beside_its_judge_and_attacked(service):
    judge, noisy = run(service, EVALUATE | {"search": JUDGED, "raw": True})["systems"]  # like the attack's scores
    attack = run(service, {"kind": "attack", "model": "flow", "data": {"test": "val"}, "method": "random"})
    assert (judge["engine"], noisy["engine"]) == ("ctranslate2", "pytorch")
    assert attack["attacked"]["bleu"] < attack["clean"]["bleu"] < noisy["scores"]["bleu"]["score"]


def test_its_evaluation_has_the_endpoints_outputs(service):
    job = service.client.wait(service.client.submit(EVALUATE | {"models": ["flow"], "search": JUDGED})["id"])
    rows = [json.loads(line) for line in service.client.artifact(job["id"], "sentences.jsonl").splitlines()]
    served = service.client.translate("flow", [row["source"] for row in rows], **JUDGED)["translations"]
    assert [row["outputs"] for row in rows] == [[translation["text"]] for translation in served]


@pytest.mark.parametrize(
    ("route", "body", "reason"),
    [
        ("translate", ASK | {"model": "toy", "parallel": {}}, "is for the family flowseq"),
        ("translate", ASK | {"top_k": 3}, "draws latent vectors"),
        ("translate", ASK | {"parallel": {"method": "noisy"}}, "needs a 'judge'"),
        ("translate", ASK | {"parallel": {"method": "noisy", "judge": "flow"}}, "cannot be the judge"),
        ("translate", ASK | {"parallel": {"num_draws": 2}}, "Without a 'temperature'"),
        ("translate", ASK | {"parallel": {"num_draws": 9, "num_lengths": 9}}, "at most 32"),
        ("translate", ASK | {"parallel": WEIGHED | {"num_samples": 32}}, "at most 128"),
        ("translate", ASK | {"parallel": WEIGHED, "raw": True, "text": ["Hund " * 300]}, "at most 256"),
        ("jobs", EVALUATE | {"models": ["toy"], "search": {"parallel": {}}}, "is for the family flowseq"),
        ("jobs", EVALUATE | {"search": {"parallel": {"method": "noisy", "judge": "flow"}}}, "cannot be the judge"),
        (
            "jobs",
            {"kind": "attack", "model": "flow", "data": {"test": "val"}, "method": "gradient"},
            "These can attack",
        ),
        ("jobs", toys.brief("m") | {"objective": {"distillation": {"teacher": "flow"}}}, "no probabilities of a next"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(service, route, body, reason):
    assert reason in refusal(service.http.post(f"/{route}", json=body), 422)
