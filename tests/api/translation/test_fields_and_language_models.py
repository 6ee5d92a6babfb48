"""Fields, several languages and language models over HTTP."""

import math

import pytest

from tests.api.problems import refusal
from tests.support import forms, toys
from tests.support.service import only_on

pytestmark = [only_on("sqlite"), pytest.mark.usefixtures("trained", "other_models")]

PLURAL = {"tags": "N;PL"}
SENTENCE, ENGLISH = "Heute sieht der kleine Hund die alte Katze.", "Today the small dog sees the old cat."
INFLECT = {"model": "forms", "text": ["moda"], "target": "tr", "fields": [PLURAL]}


def test_fields_and_a_language_choose_the_form(service):
    fields = [PLURAL, {"tags": "N;GEN;SG"}]
    for language, expected in {"de": ["modan", "modas"], "tr": ["modaş", "modağ"]}.items():
        answer = service.client.translate("forms", ["moda"] * 2, fields=fields, target=language)
        assert [translation["text"] for translation in answer["translations"]] == expected
        assert (answer["engine"], answer["source"]) == ("pytorch", language)
    done = service.run("translate", "forms", "--target=tr", "--tab-field=tags", stdin=b"moda\tN;PL\n\nbike\tN;SG\n")
    assert done.stdout == "modaş\n\nbike\n"
    (version,) = service.client.model("forms")["versions"]
    assert (version["fields"], version["target_language"], len(version["directions"])) == (["tags"], "mul", 2)
    assert "forms" not in [pair["model"] for pair in service.client.languages()]


def test_a_named_model_detects_which_of_its_languages_it_is_given(service):
    for language, text in {"de": "die schönen Straßen", "tr": "bugün güzel bir gün değil"}.items():
        assert service.client.translate("forms", [text], fields=[PLURAL], source="auto")["source"] == language


@pytest.mark.parametrize("model", ["forms", "english"])
def test_a_model_that_must_be_named_is_no_default_and_translates_no_document(service, model):
    assert "must name it" in refusal(service.http.post(f"/models/{model}/default"), 409)
    answer = service.http.post("/documents", params={"name": "a.txt", "model": model, "target": "tr"}, content=b"a")
    assert ("reads the fields" if model == "forms" else "language model") in refusal(answer, 422)


def test_an_exported_language_model_can_be_imported(service, tmp_path):
    service.client.export("english", tmp_path / "lm.zip")
    recipe = {"kind": "import", "name": "english-again", "file": service.client.upload(tmp_path / "lm.zip")["id"]}
    service.client.wait(service.client.submit(recipe)["id"])
    there, back = (
        service.client.language_model_score(name, ENGLISH)["scores"] for name in ("english", "english-again")
    )
    assert there == back


def test_a_form_that_the_model_rules_out_has_no_score(service):
    pairs = [("moda", form, PLURAL) for form in ("modaş", "modan")]
    right, foreign = service.client.score("forms", pairs, target="tr")["scores"]
    assert (right["confidence"] > 0.8, foreign["log_probability"], foreign["confidence"]) == (True, None, 0)


def test_a_language_model_scores_and_writes(service, other_models, phrasebook):
    lines = toys.lines(phrasebook["val"][1])
    answer = service.client.language_model_score("english", lines)
    assert answer["perplexity"] == pytest.approx(math.exp(other_models[1]["result"]["best"]["score"]), rel=1e-3)
    fluent, jumbled = service.client.language_model_score(
        "english", [ENGLISH, "cat the Today sees old dog the small."]
    )["scores"]
    assert fluent["score"] > jumbled["score"] + 1
    first, again = (
        service.client.language_model_sample("english", count=8, seed=1, top_k=5)["samples"] for _ in range(2)
    )
    assert first == again
    assert len({sample["text"] for sample in first if sample["complete"] and sample["text"].endswith((".", "?"))}) > 3


def test_reranking_follows_the_language_model_as_far_as_its_weight_says(service):
    def texts(**more):
        (translation,) = service.client.translate("toy", "Hund Katze sieht", n_best=5, **more)["translations"]
        return [translation["text"], *(alternative["text"] for alternative in translation["alternatives"])]

    plain, none, heavy = texts(), *(texts(rerank={"model": "english", "weight": weight}) for weight in (0, 100))
    assert (none, sorted(heavy)) == (plain, sorted(plain))
    model_scores = [scored["score"] for scored in service.client.language_model_score("english", heavy)["scores"]]
    assert heavy != plain
    assert model_scores == pytest.approx(sorted(model_scores, reverse=True), abs=0.05)


@pytest.mark.parametrize(
    ("route", "body", "reason"),
    [
        ("translate", INFLECT | {"fields": []}, "reads the fields tags beside each text, but text 1 has none"),
        ("translate", INFLECT | {"fields": [{"case": "x"}]}, "text 1 has case"),
        ("translate", INFLECT | {"fields": [PLURAL] * 2}, "but fields for 2"),
        ("translate", INFLECT | {"fields": [{"tags": "N;" * 2000}]}, "1,024"),
        ("translate", INFLECT | {"target": None}, "Choose one of those"),
        ("translate", INFLECT | {"target": "fi"}, "translates de to de, tr to tr"),
        ("translate", INFLECT | {"format": "html"}, "Send plain texts"),
        ("translate", INFLECT | {"model": "toy", "target": None}, "reads no fields"),
        ("translate", INFLECT | {"rerank": {"model": "english", "weight": 1}}, "is a model of en"),
        ("translate", {"model": "english", "text": ["a"]}, "is a language model"),
        ("language-models/score", {"model": "toy", "text": ["a"]}, "is a translation model"),
        ("language-models/score", {"model": "english", "text": ["ж " * 2000]}, "Text 1 has"),
        ("jobs", {"kind": "evaluate", "models": ["english"], "data": {"test": "val"}}, "is a language model"),
        ("jobs", {"kind": "evaluate", "models": ["forms"], "data": {"test": "val"}}, "has no field 'tags'"),
        ("jobs", {"kind": "attack", "model": "forms", "data": {"test": "inflection-de-val"}}, "several fields"),
        ("jobs", toys.brief("m") | {"objective": {"distillation": {"teacher": "english"}}}, "The teacher is for"),
        ("jobs", forms.recipe("forms", forms.ENDINGS) | {"gate": {"better_on": "inflection-fi-val"}}, "is fi to fi"),
        ("jobs", forms.recipe("m", ["de"]), "All the corpora are de to de"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(service, route, body, reason):
    assert reason in refusal(service.http.post(f"/{route}", json=body), 422)
