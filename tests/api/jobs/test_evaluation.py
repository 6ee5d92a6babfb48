"""What is measured is what is served: evaluations and gates beside the endpoint."""

import json
import re

import pytest
from sacrebleu import corpus_bleu

from tests.api.problems import refusal
from tests.support import forms, toys
from tests.support.service import only_on
from tolmach.cli.demo.phrasebook import pairs
from tolmach.cli.summaries import summary
from tolmach.ml.tasks.evaluate.reranking import WEIGHTS

pytestmark = pytest.mark.usefixtures("corpora")

ON_CPU = {"resources": {"device": "cpu"}}
EVALUATE = {"kind": "evaluate", "models": ["toy"], "data": {"test": "segments"}, "metrics": ["bleu"]} | ON_CPU
WAITING = {"resources": {"device": "cuda"}}  # for a GPU that the tests' worker lacks
GERMAN_TO_ENGLISH = {"source_language": "de", "target_language": "en"}
INFLECT = {"models": ["forms"], "data": {"test": "inflection-tr-val"}}
# Every other word, so that the model is unsure.
FRAGMENTS = [(" ".join(source.split()[::2]), target) for source, target in pairs(4040)[4000:]]


def real_text(sentences):
    """Return segments of two sentences, of which some have a placeholder and some are in capitals."""
    segments = []
    for number, (first, second) in enumerate(zip(sentences[::2], sentences[1::2], strict=True)):
        patterns = ["{} {}", "{} {{name}}: {} %s", "{} {}"]
        sides = [patterns[number % 3].format(*side) for side in zip(first, second, strict=True)]
        segments.append([side.upper() for side in sides] if number % 6 == 2 else sides)
    return segments


SEGMENTS = real_text(pairs(4060)[4000:])
UNSEEN = real_text(pairs(4504)[4400:])
MARKED_UP = [("Heute sieht der <b>Hund</b> die Katze.", "Today the <b>dog</b> sees the cat."), ("Der <b>Hund", "x")]


@pytest.fixture(scope="module")
def corpora(service, trained, tmp_path_factory):
    named = {"segments": SEGMENTS, "marked-up": MARKED_UP, "fragments": FRAGMENTS[:20], "tuning": FRAGMENTS[20:]}
    named["unseen-segments"] = UNSEEN
    for name, corpus in named.items():
        path = tmp_path_factory.mktemp("corpus") / f"{name}.tsv"
        path.write_text("".join(f"{source}\t{target}\n" for source, target in corpus), encoding="utf-8")
        service.client.add_corpus(name, path, **GERMAN_TO_ENGLISH)
    service.client.add_glossary("hounds", {"Hund": "hound", "Katze": "cat"}, **GERMAN_TO_ENGLISH)
    service.client.add_glossary("french-hounds", {"chien": "hound"}, source_language="fr", target_language="en")
    service.client.add_glossary("turkish", {"moda": "moda"}, source_language="tr", target_language="tr")


def evaluate(service, **settings):
    """Return the job's result, and each system's outputs."""
    job = service.client.wait(service.client.submit(EVALUATE | settings)["id"])
    rows = map(json.loads, service.client.artifact(job["id"], "sentences.jsonl").splitlines())
    return job["result"], list(map(list, zip(*(row["outputs"] for row in rows), strict=True)))


def serve(service, corpus, model="toy", **options):
    return service.client.translate(model, [source for source, _ in corpus], **options)["translations"]


def texts(translations):
    return [translation["text"] for translation in translations]


def bleu(outputs, corpus):
    return pytest.approx(corpus_bleu(outputs, [[target for _, target in corpus]]).score)


@only_on("sqlite")
@pytest.mark.parametrize(
    ("settings", "search"),
    [
        ({}, {}),
        ({"raw": True}, {}),
        ({"split": "none"}, {}),
        ({"glossary": "hounds"}, {}),
        ({}, {"n_best": 3, "temperature": 1.2, "seed": 4}),
    ],
    ids=str,
)
def test_an_evaluation_has_the_endpoints_outputs_warnings_and_score(service, settings, search):
    result, (outputs,) = evaluate(service, search=search, **settings)
    (system,), served = result["systems"], serve(service, SEGMENTS, **settings, **search)
    codes = [warning["code"] for translation in served for warning in translation["warning_details"]]
    assert outputs == texts(served)
    assert system["scores"]["bleu"]["score"] == bleu(outputs, SEGMENTS)
    assert system["warning_counts"] == {code: codes.count(code) for code in codes}
    assert result["raw"] is system["raw"] is settings.get("raw", False)


@only_on("sqlite")
def test_the_raw_model_scores_far_less_and_is_never_shown_as_served(service):
    (served, _), (raw, _) = evaluate(service), evaluate(service, raw=True)
    assert served["systems"][0]["scores"]["bleu"]["score"] > raw["systems"][0]["scores"]["bleu"]["score"] + 20
    of_last_release = {name: value for name, value in raw.items() if name not in {"raw", "glossary"}}
    assert "of what the endpoint serves" in summary("evaluate", served)
    for result in (raw, of_last_release):
        assert "of the raw model" in summary("evaluate", result)


@only_on("sqlite")
def test_the_terms_are_counted(service):
    result, (outputs,) = evaluate(service, glossary="hounds")
    total = sum(len(re.findall(r"(?i)\b(hund|katze)\b", source)) for source, _ in SEGMENTS)
    used = total - result["systems"][0]["warning_counts"].get("term_missing", 0)
    assert 0 < used <= len(re.findall(r"(?i)\b(hound|cat)\b", " ".join(outputs)))
    assert result["systems"][0]["terms"] == {"total": total, "used": used, "share": used / total}
    assert f"used {used} of the {total} terms" in summary("evaluate", result)


@only_on("sqlite")
def test_a_segment_that_the_pipeline_refuses_is_scored_as_blank(service):
    result, (outputs,) = evaluate(service, data={"test": "marked-up"}, format="xml")
    (system,) = result["systems"]
    assert outputs == [*texts(serve(service, MARKED_UP[:1], format="xml")), ""]
    assert (system["refused"], system["warnings"][0].startswith("Line 2 cannot be translated.")) == (1, True)


@only_on("sqlite")
@pytest.mark.parametrize("raw", [False, True])
def test_each_weight_of_a_reranking_is_tried_as_a_request_would(service, other_models, raw):
    rerank = {"model": "english", "valid": "tuning"}
    search = {"temperature": 2, "n_best": 6, "seed": 1}  # a toy's beam is all fluent, but such draws leave a choice
    result, (plain, reranked) = evaluate(service, data={"test": "fragments"}, rerank=rerank, search=search, raw=raw)
    tuned = result["systems"][1]["rerank"]

    def request(corpus, weight):
        return texts(serve(service, corpus, rerank={"model": "english", "weight": weight}, raw=raw, **search))

    scores = [trial["bleu"] for trial in tuned["tried"]]
    assert scores == [bleu(request(FRAGMENTS[20:], weight), FRAGMENTS[20:]) for weight in WEIGHTS]
    assert len(set(scores)) > 1
    assert tuned["weight"] == WEIGHTS[scores.index(max(scores))]
    assert plain == texts(serve(service, FRAGMENTS[:20], raw=raw, **search))
    assert reranked == request(FRAGMENTS[:20], tuned["weight"])


@only_on("sqlite")
def test_a_multilingual_model_with_fields_is_served_raw_and_says_so(service, other_models):
    result, (outputs,) = evaluate(service, **INFLECT)
    examples = list(forms.examples("tr", 20, "val"))
    corpus, fields = [example[1:3] for example in examples], [example.fields for example in examples]
    assert outputs == texts(serve(service, corpus, "forms", target="tr", fields=fields))
    assert (result["raw"], result["systems"][0]["raw"]) == (False, True)


@only_on("sqlite")
@pytest.mark.parametrize(
    ("recipe", "reason"),
    [
        (EVALUATE | {"glossary": "hound"}, "glossary: There is no glossary 'hound'"),
        (EVALUATE | {"glossary": "french-hounds"}, "is for fr to en, but the translation is de to en"),
        (EVALUATE | {"glossary": "hounds", "raw": True}, "A raw segment has no glossary"),
        (EVALUATE | INFLECT | {"glossary": "turkish"}, "glossary: forms takes each text whole"),
        (EVALUATE | INFLECT | {"format": "html"}, "format: forms takes each text whole"),
        (
            {"kind": "translate", "name": "c", "model": "toy", "data": {"text": "val"}, "glossary": "french-hounds"},
            "glossary: The glossary 'french-hounds' is for",
        ),
        (toys.brief("m") | {"gate": {"better_on": "val", "glossary": "no"}}, "gate.glossary: There is no"),
        (toys.brief("m") | {"gate": {"better_on": "val", "glossary": "french-hounds"}}, "gate.glossary: The glossary"),
        (
            toys.brief("m") | {"tokenizer": {"source": "character"}, "gate": {"better_on": "val", "format": "xml"}},
            "gate.format: The job's model takes each text whole",
        ),
        (
            toys.brief("m") | {"gate": {"withstands": [{"corpus": "val"}], "glossary": "hounds"}},
            "are for 'better_on' and 'keeps'",
        ),
    ],
)
def test_what_cannot_work_is_refused_at_submission(service, other_models, recipe, reason):
    assert reason in refusal(service.http.post("/jobs", json=recipe), 422)


@pytest.mark.slow
@only_on("postgres")
def test_a_gate_keeps_the_glossary_that_it_was_submitted_with(service):
    client = service.client
    glossary = client.add_glossary("pinned", {"Hund": "hound"}, **GERMAN_TO_ENGLISH)
    client.wait(client.submit(toys.brief("termed"))["id"])
    tuning = {"kind": "tune", "name": "termed", "base": "toy", "data": {"train": "val"}, "training": {"max_updates": 1}}
    recipe = tuning | ON_CPU | {"gate": {"better_on": "unseen-segments", "glossary": "pinned"}}
    job = client.submit(recipe, idempotency_key="pinned")
    client.edit_glossary("pinned", {"Hund": "mutt"})
    client.add_glossary("pinned", {"Hund": "cur"}, **GERMAN_TO_ENGLISH)
    assert client.submit(recipe, idempotency_key="pinned")["id"] == job["id"]

    verdict = client.wait(job["id"])["result"]["gate"]
    (evaluation,) = client.jobs(parent=job["id"])
    client.edit_glossary(glossary["id"], {"Hund": "hound"})
    outputs = texts(serve(service, UNSEEN, "termed:2", glossary=glossary["id"]))
    assert evaluation["result"]["glossary"] == {"id": glossary["id"], "name": "pinned"}
    assert (verdict["raw"], verdict["checks"][0]["candidate"]) == (False, bleu(outputs, UNSEEN))
    client.choose_default("toy")


@only_on("postgres")
def test_a_glossary_stays_while_a_job_may_need_it(service):
    client = service.client
    client.add_glossary("needed", {"Hund": "hound"}, **GERMAN_TO_ENGLISH)
    job = client.submit(EVALUATE | WAITING | {"glossary": "needed"})
    client.cancel(job["id"])
    assert job["id"] in refusal(service.http.delete("/glossaries/needed"), 409)
    client.delete_job(job["id"])
    assert service.http.delete("/glossaries/needed").status_code == 204
