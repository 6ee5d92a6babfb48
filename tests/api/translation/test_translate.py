"""Translating, scoring and mapping attention over HTTP."""

import json
import math
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import get_args

import pytest

from tests.api.problems import refusal
from tests.support import toys
from tests.support.needs import eventually
from tests.support.service import only_on
from tolmach import Client
from tolmach.ml.translation.results import WarningCode

SENTENCE = "Heute sieht der kleine Hund die alte Katze."
ENGLISH = "We have been waiting for the train since this morning."
FRENCH = "Le chat dort sur le canapé depuis ce matin et il ne veut pas sortir."

pytestmark = pytest.mark.usefixtures("trained")


def test_a_model_and_its_corpus_show_their_modality_and_its_job_the_direction_of_its_metric(service, trained):
    model = service.client.model("toy")
    assert {model["modality"], model["versions"][0]["modality"], service.client.corpus("val")["modality"]} == {"text"}
    assert trained["higher_is_better"] is True


def test_n_best_and_blank_texts(service):
    first, blank = service.client.translate("toy", [SENTENCE, ""], n_best=3)["translations"]
    assert first["text"] == "Today the small dog sees the old cat."
    scores = [first["score"], *(alternative["score"] for alternative in first["alternatives"])]
    assert len(scores) == 3
    assert scores == sorted(scores, reverse=True)
    empty = {"alternatives": [], "warnings": [], "warning_details": [], "alignments": None}
    assert blank == {"text": "", "score": 0, "confidence": 1, "origin": "model", "matches": [], **empty}


def test_a_paragraph_and_a_line_of_2000_tokens_come_back_whole(service):
    texts = [f" {SENTENCE}  {SENTENCE}\r\n\n{SENTENCE}", f"{SENTENCE[:-1]}, " * 250]
    short, long = service.client.translate("toy", texts)["translations"]
    assert short["text"] == texts[0].replace(SENTENCE, "Today the small dog sees the old cat.")
    assert long["text"].lower().count("the") >= 50


@only_on("postgres")
def test_languages_choose_the_default_model_unless_a_key_has_its_own(service):
    client = service.client
    client.wait(client.submit(toys.brief("rival"))["id"])
    restricted = Client(service.url, client.create_key("own", ["translate"], models=["toy"])["key"])
    for default in ("rival", "toy"):
        assert client.choose_default(default)["default"]
        assert client.translate(None, SENTENCE, source="deu_Latn", target="EN-us")["model"] == default
        assert {"source": "de", "target": "en", "model": default} in client.languages()
        assert restricted.translate(None, SENTENCE, target="en")["model"] == "toy"
    assert not client.model("rival")["default"]


def test_a_given_pair_scores_as_its_translation_does(service):
    (translation,) = service.client.translate("toy", SENTENCE)["translations"]
    right, wrong = service.client.score("toy", [(SENTENCE, translation["text"]), (SENTENCE, "The cat.")])["scores"]
    assert (right["score"], right["confidence"]) == pytest.approx(
        (translation["score"], math.exp(translation["score"])), abs=0.05
    )
    assert wrong["log_probability"] < right["log_probability"] - 5


@pytest.mark.slow
@only_on("sqlite")
def test_a_thousand_requests_across_a_new_best_checkpoint_and_a_promotion_all_succeed(service):
    client, seen, stop = service.client, [], threading.Event()
    job_id = client.submit(toys.endless("busy", num_validations=None, validate_every=20, selection_metric="loss"))["id"]
    eventually(lambda: client.model("busy")["served_version"])

    def keep_asking():
        while not stop.is_set() and len(seen) < 20_000:
            answer = client.translate("busy", "Hund", beam_size=1)
            seen.append((answer["version"], answer["checkpoint"]))
            time.sleep(0.02)  # the jobs need the cores too

    with ThreadPoolExecutor(4) as pool:
        askers = [pool.submit(keep_asking) for _ in range(4)]

        def until(condition):
            eventually(lambda: any(asker.done() for asker in askers) or condition())

        try:
            until(lambda: len(set(seen)) > 1)
            client.cancel(job_id)
            client.wait(client.submit(toys.brief("busy"))["id"])
            client.promote("busy", 2)
            until(lambda: len(seen) >= 1000 and seen[-1][0] == 2)
        finally:
            stop.set()
    assert [asker.result() for asker in askers] == [None] * 4
    assert len(seen) >= 1000


def test_what_ctranslate2_cannot_do_goes_to_pytorch(service):
    fast, plain = (service.client.translate("toy", SENTENCE, length_penalty=p) for p in ("average", "gnmt"))
    assert (fast["engine"], plain["engine"]) == ("ctranslate2", "pytorch")
    assert fast["translations"][0]["text"] == plain["translations"][0]["text"]


def test_requests_side_by_side_get_their_own_answers(service, phrasebook):
    sources = toys.lines(phrasebook["test"][0])[:24]

    def translate(text):
        return service.client.translate("toy", text)["translations"][0]["text"]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(translate, sources)) == list(map(translate, sources))


def test_short_requests_side_by_side_keep_their_own_texts_options_and_faults(service):
    terms = {"source_language": "de", "target_language": "en", "entries": [{"source": "Hund", "target": "hound"}]}
    glossary = service.http.post("/glossaries", json={"name": "side-by-side"} | terms).json()["id"]
    kinds = [
        {"text": [SENTENCE], "glossary": glossary},
        {"text": [SENTENCE], "model": "absent"},
        {"text": [SENTENCE, "", "Hund"]},
        {"text": ["Katze"]},
        {"text": []},
        {"text": [SENTENCE], "n_best": 2},
        {"text": ["<b>Hund</b>"], "format": "xml"},
        {"text": ["Hund", "<b>"], "format": "xml"},
    ]
    detected = [[SENTENCE, "OK"], [ENGLISH, "OK"], [], ["OK", FRENCH], ["OK"]]
    kinds = [*kinds[:-1], *({"text": texts, "source": "auto"} for texts in detected), kinds[-1]]

    def ask(kind):
        answer = service.http.post("/translate", json={"model": "toy"} | kind).json()
        return answer.get("detail") or [
            (translation["text"], len(translation["alternatives"])) for translation in answer["translations"]
        ]

    alone = list(map(ask, kinds))
    assert alone[-1].startswith("Text 2 cannot")
    assert "hound" in alone[0][0][0]
    with ThreadPoolExecutor(32) as pool:
        assert list(pool.map(ask, kinds * 12)) == alone * 12
    service.http.delete(f"/glossaries/{glossary}")


@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        ({"model": "toyy"}, 404, "Did you mean 'toy'?"),
        ({"model": "toy:9"}, 404, "has no version 9"),
        ({"model": "toy@abc"}, 404, "has no checkpoint 'abc'"),
        ({"model": "toy:latest"}, 422, "NAME:VERSION"),
        ({"n_best": 6}, 422, "n_best is 6 and beam_size is 5"),
        ({"beamsize": 2}, 422, "Did you mean 'beam_size'?"),
        ({"text": "Hund"}, 422, "text: Input should be a valid list"),
        ({"text": ["a", "\ud800"]}, 422, "text.1: Text cannot contain half"),
        ({"text": ["\0"]}, 422, "NUL"),
        ({"text": ["Hund " * 2000], "raw": True}, 422, "Split it into sentences"),
        ({"model": None}, 422, "Give a 'model', or a 'target'"),
        ({"model": None, "target": "ja"}, 422, "No model translates to ja. There are: de to en"),
        ({"target": "fr"}, 422, "toy translates de to en"),
        ({"text": ["<b>"], "format": "xml"}, 422, "not well-formed"),
        ({"text": ["a"] * 2001}, 422, "at most 2000"),
        ({"text": ["a" * 2_000_000]}, 413, "2,000,000 bytes"),
        ({"text": [SENTENCE, FRENCH], "source": "auto"}, 422, "Text 2 is in French (fr), but toy translates only from"),
        ({"text": [FRENCH], "model": None, "target": "en"}, 422, "translate to English only from German (de)"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_a_bad_request_names_its_cause(service, change, status, message):
    body = json.dumps({"model": "toy", "text": [SENTENCE]} | change)
    response = service.http.post("/translate", content=body, headers={"Content-Type": "application/json"})
    assert message in refusal(response, status)


def test_a_missing_content_type_is_named(service):
    assert "Content-Type" in refusal(service.http.post("/translate", data={"model": "toy"}), 422)


@only_on("postgres")
def test_serving_follows_the_best_checkpoint_but_a_new_version_waits_for_promotion(service):
    client = service.client
    job_id = client.submit(toys.endless("live", num_validations=None, validate_every=40, selection_metric="loss"))["id"]
    assert "has no checkpoint to serve" in refusal(
        service.http.post("/translate", json={"model": "live", "text": []}), 409
    )
    eventually(lambda: client.checkpoints(job_id))
    early = client.translate("live", SENTENCE)
    eventually(lambda: client.translate("live", SENTENCE)["checkpoint"] != early["checkpoint"])
    client.cancel(job_id)
    service.job_in(job_id, "cancelled")
    served = client.translate("live", SENTENCE)
    assert [c["id"] for c in client.checkpoints(job_id) if c["best"]] == [served["checkpoint"]]
    assert served["translations"] != early["translations"]
    assert client.translate(f"live@{early['checkpoint']}", SENTENCE) == early

    client.promote("live", 1)  # or the first version to finish would replace it
    second = client.wait(client.submit(toys.brief("live") | {"tokenizer": {"reuse": "live"}})["id"])
    assert client.translate("live", SENTENCE) == served
    assert [version["sealed"] for version in client.model("live")["versions"]] == [False, True]
    client.promote("live", 2)
    assert client.translate("live", SENTENCE) == client.translate("live:2", SENTENCE) != served
    client.promote("live", 1)
    assert client.translate("live", SENTENCE) == served
    assert second["resolved_recipe"]["tokenizer"]["reuse"] == f"live@{served['checkpoint']}"


@pytest.mark.usefixtures("trained")
def test_an_attention_map_spells_both_sentences_and_refuses_long_ones(service):
    pair = service.client.examples("val")[0]
    request = {"model": "toy", "source": pair["source"], "target": pair["target"]}
    attention = service.http.post("/attention", json=request).json()
    for side in ("source", "target"):
        assert "".join(attention[f"{side}_tokens"]).replace("▁", " ") == f" {pair[side]}</s>"
    (layer,) = attention["weights"]
    assert [sum(row) for row in layer] == pytest.approx([1] * len(attention["target_tokens"]), abs=0.01)
    assert "at most 128" in refusal(service.http.post("/attention", json=request | {"target": "a " * 200}), 422)


def test_an_attention_map_needs_no_target_and_takes_the_options_of_a_translation(service):
    request = {"model": "toy", "source": f"<p>{SENTENCE}</p><p>{SENTENCE}</p>", "format": "html"}
    before = service.figures()
    both, second = (service.http.post("/attention", json=request | more).json() for more in ({}, {"sentence": 2}))
    assert "".join(second["source_tokens"]).replace("▁", " ") == f" {SENTENCE}</s>"
    assert (both["num_sentences"], both["target_tokens"]) == (2, 2 * second["target_tokens"])
    assert both["translation"] == "<p>Today the small dog sees the old cat.</p>" * 2
    assert service.figures()["tolmach_batch_sentences_count",] > before["tolmach_batch_sentences_count",]


@pytest.fixture
def french_model(service, phrasebook):
    """A model that is said to translate French."""
    client = service.client
    client.add_corpus("from-french", phrasebook["val"], source_language="fr", target_language="en")
    job = client.wait(client.submit(toys.brief("from-french") | {"data": {"train": "from-french"}})["id"])
    yield "from-french"
    client.delete_model("from-french")
    client.delete_job(job["id"])
    client.delete_corpus("from-french")


@only_on("postgres")
def test_each_text_goes_to_the_model_of_its_language_and_is_charged_once(service, french_model):
    made = service.client.create_key("mixed", ["translate"], models=["toy", french_model])
    client = Client(service.url, key := made["key"])
    texts = [FRENCH, SENTENCE, ENGLISH, f"{SENTENCE} {SENTENCE}"]
    answer = client.translate(None, texts, target="en")
    detected = [translation["detected"] for translation in answer["translations"]]
    assert [detection["language"] for detection in detected] == ["fr", "de", "en", "de"]
    assert [(detection["translated_by"] or {}).get("model") for detection in detected] == [
        french_model,
        "toy",
        None,
        "toy",
    ]
    assert (answer["model"], answer["source"]) == ("toy", "de")
    assert [translation["text"] for translation in answer["translations"][1:3]] == [
        "Today the small dog sees the old cat.",
        ENGLISH,
    ]
    usage = service.http.get(f"{service.url}/deepl/v2/usage", headers={"Authorization": f"Bearer {key}"}).json()
    assert usage["character_count"] == sum(map(len, texts))
    service.client.revoke_key(made["id"])  # or the French model could not be deleted

    broken = {"target": "en", "format": "xml", "text": [SENTENCE, SENTENCE, f"<b>{FRENCH}"]}
    assert refusal(service.http.post("/translate", json=broken), 422).startswith("Text 3 cannot")


def test_a_text_in_the_target_language_is_copied_and_not_relabelled(service):
    answer = service.client.translate("toy", [ENGLISH, ""], source="auto")
    copy, blank = answer["translations"]
    assert (answer["source"], copy["text"], blank["warnings"]) == ("en", ENGLISH, [])
    assert [warning["code"] for warning in copy["warning_details"]] == ["untranslated"]


def test_warnings_are_counted_by_code(service):
    before = service.figures()
    assert all(("tolmach_translation_warnings_total", code) in before for code in get_args(WarningCode))
    answer = service.client.translate("toy", [f"{SENTENCE[:-1]}, " * 30, ENGLISH], source="auto")
    codes = Counter(
        warning["code"] for translation in answer["translations"] for warning in translation["warning_details"]
    )
    assert {"cut_in_parts", "untranslated"} <= set(codes)
    after = service.figures()
    samples = {code: ("tolmach_translation_warnings_total", code) for code in get_args(WarningCode)}
    assert Counter({code: after[sample] - before[sample] for code, sample in samples.items()}) == codes
