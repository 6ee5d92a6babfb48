"""Which memory a translation gets, and what its key may see and change."""

import deepl
import pytest

from tests.api.in_process import SOURCE
from tests.api.problems import refusal
from tests.support import web
from tests.support.service import TOLMACH, Service
from tolmach import Client, TolmachError

NEAR_SOURCE = SOURCE.replace("alte", "junge")


def test_an_exact_match_comes_back_and_the_context_chooses_among_several(api):
    api.add_memory("shop", [("Öffnen", "Open it", "menu"), ("Öffnen", "Opening")])
    answer = api.client.translate("toy", ["Öffnen", SOURCE], memory="shop")
    assert answer["memory"] == "shop"
    assert [translation["origin"] for translation in answer["translations"]] == ["memory", "model"]
    assert answer["translations"][0]["matches"][0] == {"source": "Öffnen", "target": "Opening", "similarity": 1}
    assert api.translation("Öffnen", memory="shop", context="menu")["text"] == "Open it"
    assert api.client.translate("toy", "Öffnen")["memory"] is None


def test_a_named_memory_beats_the_keys_which_beats_the_pairs(api):
    for name in ("named", "keys", "pairs", "former"):
        api.add_memory(name, {SOURCE: name})
    key = api.client.create_key("shop", ["translate"], memories=["keys"])
    client = Client(api.url, key["key"])
    for name in ("former", "pairs"):
        api.client.set_default_memory(name)
    assert [memory["name"] for memory in api.client.memories() if memory["default"]] == ["pairs"]

    assert api.translation(SOURCE, client, memory="named")["text"] == "named"
    assert api.translation(SOURCE, client)["text"] == "keys"
    assert api.translation(SOURCE, client, model=None, target="en")["text"] == "keys"  # in a detected language
    assert api.translation(SOURCE, client, memory="none")["origin"] == "model"
    assert api.translation(SOURCE)["text"] == "pairs"

    assert api.client.set_key_memories(key["id"], ["named"])["memories"] == ["named"]
    assert api.translation(SOURCE, client)["text"] == "named"
    api.client.delete_memory("named")
    api.add_memory("named", {SOURCE: "another of that name"})
    assert api.client.keys()[-1]["memories"] == []
    assert api.translation(SOURCE, client)["text"] == "pairs"
    api.client.set_default_memory("pairs", False)
    assert api.translation(SOURCE, client)["origin"] == "model"
    assert "both de to en" in refusal(api.http.patch(f"/keys/{key['id']}", json={"memories": ["keys", "pairs"]}), 422)


def test_a_memory_for_one_variety_does_not_serve_another(api):
    def memory_for(target, **options):
        return api.client.translate(None, SOURCE, source="de-AT", target=target, **options)["memory"]

    api.add_memory("brazil", target_language="pt-BR")
    api.client.set_default_memory("brazil")
    assert [memory_for(target) for target in ("pt-BR", "pb", "pt", "pt-PT", "en")] == [*["brazil"] * 3, None, None]
    with pytest.raises(TolmachError, match="is for de to pt-BR, but the translation is de-AT to pt-PT"):
        memory_for("pt-PT", memory="brazil")

    api.add_memory("portugal", target_language="pt-PT")
    api.client.set_default_memory("portugal")
    assert [memory_for(target) for target in ("pt-BR", "pt-PT", "pt")] == ["brazil", "portugal", None]
    api.add_memory("both", target_language="pt")
    api.client.set_default_memory("both")
    assert [memory_for(target) for target in ("pt-BR", "pt-AO", "pt")] == ["brazil", "both", "both"]


def test_what_can_use_no_memory_gets_no_default_and_refuses_a_named_one(api):
    api.add_memory("shop", {SOURCE: "Approved."})
    api.client.set_default_memory("shop")
    answer = api.client.translate("toy", SOURCE, raw=True)
    assert (answer["memory"], answer["translations"][0]["origin"]) == (None, "model")
    refusal(api.http.post("/translate", json={"model": "toy", "text": [SOURCE], "raw": True, "memory": "shop"}), 422)
    assert api.client.score("toy", [(SOURCE, "Approved.")])["scores"]
    refusal(api.http.post("/score", json={"model": "toy", "pairs": [], "memory": "shop"}), 422)
    assert "Approved" not in api.http.post("/attention", json={"model": "toy", "source": SOURCE}).text


def test_other_services_clients_get_the_default_and_may_suggest(api):
    api.add_memory("shop", {SOURCE: "Approved."})
    secret = api.client.create_key("widget", ["translate"])["key"]
    libre = web.client(base_url=f"{api.url}/libretranslate", params={"api_key": secret})
    request = {"q": SOURCE, "source": "auto", "target": "en"}
    assert not libre.get("/frontend/settings").json()["suggestions"]
    assert libre.post("/suggest", data=request | {"s": "Better."}).status_code == 403

    api.client.set_default_memory("shop")
    translator = deepl.Translator(secret, server_url=f"{api.url}/deepl/")
    assert translator.translate_text(SOURCE, target_lang="EN-GB").text == "Approved."
    assert libre.get("/frontend/settings").json()["suggestions"]
    assert libre.post("/suggest", data=request | {"s": " "}).status_code == 400
    assert libre.post("/suggest", data=request | {"s": "Better."}).json() == {"success": True}
    assert libre.post("/translate", data=request).json()["translatedText"] == "Approved."
    api.client.accept_suggestion("shop", api.client.suggestions("shop")[0]["id"])
    assert libre.post("/translate", data=request).json()["translatedText"] == "Better."


def test_a_key_that_may_not_read_sees_no_source_but_its_own(api):
    api.add_memory("shop", {SOURCE: "Approved.", "Konto 4711 ist gesperrt": "Account 4711 is locked"})
    visitor = api.client_with("translate")
    texts = [SOURCE, NEAR_SOURCE, "Konto 1000 ist gesperrt"]
    for client, expected in ((api.client, [1, 1, 1]), (visitor, [1, 0, 0])):
        translations = client.translate("toy", texts, memory="shop")["translations"]
        assert [len(translation["matches"]) for translation in translations] == expected
    assert translations[2]["text"] == "Account 1000 is locked"
    assert [memory["name"] for memory in visitor.memories(usable=True)] == ["shop"]
    for forbidden in (visitor.memories, lambda: visitor.entries("shop"), lambda: visitor.matches("shop", SOURCE)):
        with pytest.raises(TolmachError, match="scope 'read'"):
            forbidden()


def test_a_key_for_certain_models_cannot_change_what_other_keys_get(api):
    for name in ("pairs", "anothers", "given", "unused"):
        api.add_memory(name)
    api.client.set_default_memory("pairs")
    api.client.create_key("another", ["translate"], memories=["anothers"])
    api.client.create_key("colleague", ["translate"], memories=["given"])
    http = api.http_with(api.client.create_key("shop", ["train"], models=["toy"], memories=["given"])["key"])
    body, sources = {"entries": [{"source": "Ja", "target": "No"}]}, {"files": [api.upload("Ja\tNo\n")]}
    for name in ("pairs", "anothers"):
        refusal(http.post(f"/memories/{name}/entries", json=body), 403)
        refusal(http.post(f"/memories/{name}/imports", json=sources), 403)
        refusal(http.delete(f"/memories/{name}"), 403)
    for name in ("given", "unused"):
        assert http.post(f"/memories/{name}/entries", json=body).is_success
        refusal(http.post(f"/memories/{name}/default"), 403)


def test_a_borrowed_model_translates_with_the_borrowers_memory(api):
    api.add_memory("shop", {SOURCE: "The lender's."})
    api.client.set_default_memory("shop")
    api.http.post("/projects", json={"name": "agency"})
    api.client.lend_model("toy", "agency")
    borrower = api.client_with("admin", project="agency")
    assert api.translation(SOURCE, borrower, model="default/toy")["origin"] == "model"
    borrower.add_memory("shop", source_language="de", target_language="en")
    borrower.add_entries("shop", {SOURCE: "The borrower's."})
    assert api.translation(SOURCE, borrower, model="default/toy", memory="shop")["text"] == "The borrower's."


@pytest.mark.parametrize("running_api", ["sqlite"], indirect=True)  # test_two_apis.py has it on Postgres
def test_a_correction_counts_at_once_in_another_process_and_after_its_restart(api):
    api.add_memory("shop")
    api.client.set_default_memory("shop")
    other = Service(api.store.settings.home, (TOLMACH, "serve", "--port", "0"))
    with other:
        for number, (writer, reader) in enumerate([(api, other), (other, api)] * 3):
            writer.client.add_entries("shop", {SOURCE: f"Correction {number}."})
            assert api.translation(SOURCE, reader.client)["text"] == f"Correction {number}."
    with other:
        assert api.translation(SOURCE, other.client)["text"] == "Correction 5."
