"""Whose a glossary is, and which one a name stands for."""

import pytest

from tests.api.problems import refusal
from tests.support import web
from tolmach import Client

TEXT = "Heute sieht der kleine Hund die alte Katze."


class Holder:
    """Whoever has one key."""

    def __init__(self, service, name, *scopes):
        self.key = service.client.create_key(name, scopes, models=[] if "admin" in scopes else ["toy"])
        self.client, self.http = Client(service.url, self.key["key"]), service.http_with(self.key["key"])
        self.deepl = web.client(base_url=f"{service.url}/deepl/v2", params={"auth_key": self.key["key"]})

    def add(self, name, translation, source="de", target="en"):
        glossary = self.client.add_glossary(name, {"Hund": translation}, source_language=source, target_language=target)
        return glossary["id"]

    def translate(self, glossary, **languages):
        return self.client.translate("toy", TEXT, glossary=glossary, **languages)["translations"][0]["text"]

    def listed(self, **params):
        return [glossary["id"] for glossary in self.http.get("/glossaries", params=params).json()["items"]]


@pytest.fixture
def holder(service, trained):
    """Makes keys, whose glossaries are deleted after the test."""
    before = {glossary["id"] for glossary in service.client.glossaries()}
    yield lambda name, *scopes: Holder(service, name, *scopes)
    for glossary in service.client.glossaries():
        if glossary["id"] not in before:
            service.client.delete_glossary(glossary["id"])


def attempts_to_read(holder, reference):
    for http in (holder.http, holder.deepl):
        yield http.get(f"/glossaries/{reference}")
        yield http.get(f"/glossaries/{reference}/entries")
        yield http.delete(f"/glossaries/{reference}")


def attempts_to_use(holder, reference):
    choice = {"model": "toy", "glossary": reference}
    yield holder.http.post("/translate", json=choice | {"text": [TEXT]})
    yield holder.http.post("/translate", json=choice | {"text": [TEXT], "source": "auto"})
    yield holder.http.post("/attention", json=choice | {"source": TEXT})
    yield holder.http.post("/documents", params=choice | {"name": "a.txt"}, content=TEXT)
    languages = {"source_lang": "DE", "target_lang": "EN", "glossary_id": reference}
    yield holder.deepl.post("/translate", json=languages | {"text": [TEXT]})
    yield holder.deepl.post("/document", data=languages, files={"file": ("a.txt", TEXT.encode())})


@pytest.mark.parametrize("scopes", [["translate"], ["translate", "train"]], ids="+".join)
def test_a_translating_keys_glossary_does_not_exist_for_other_keys(service, holder, scopes):
    shop, stranger = holder("shop", "translate"), holder("other", *scopes)
    glossary = shop.add("confidential", "mastiff")
    for reference in (glossary, "confidential"):
        answers = [*attempts_to_read(stranger, reference), *attempts_to_use(stranger, reference)]
        assert [answer.status_code for answer in answers] == [404] * 12
    assert "confidential'" not in refusal(stranger.http.get("/glossaries/confidentiall"), 404)
    assert glossary not in stranger.listed() + stranger.listed(usable=True)
    assert glossary not in stranger.deepl.get("/glossaries").text

    assert "mastiff" in shop.translate("confidential")
    assert shop.client.glossary_entries("confidential") == service.client.glossary_entries(glossary)
    seen_by_admin = service.http.get(f"/glossaries/{glossary}").json()
    assert (seen_by_admin["private"], seen_by_admin["key_name"]) == (True, "shop")


def test_the_teams_glossary_is_for_all_to_use_but_not_to_read(holder):
    glossary = holder("terminologist", "translate", "train").add("house", "hound")
    shop, reader = holder("shop", "translate"), holder("reader", "translate", "read")
    for reference in (glossary, "house"):
        assert "hound" in shop.translate(reference)
        assert [answer.status_code for answer in attempts_to_read(shop, reference)] == [403] * 6
    assert shop.listed() == shop.deepl.get("/glossaries").json()["glossaries"] == []
    assert glossary in shop.listed(usable=True)
    assert reader.client.glossary_entries("house") == {"Hund": "hound"}
    assert "needs the scope 'train'" in refusal(reader.http.delete("/glossaries/house"), 403)


def test_a_keys_own_glossary_replaces_the_teams_for_that_key_alone(service, holder):
    of_team = holder("lead", "admin").add("brand", "hound")
    shop, stranger, trainer = holder("shop", "translate"), holder("other", "translate"), holder("trainer", "train")
    shop.add("brand", "mongrel")
    assert "mongrel" in shop.translate("brand")
    assert "hound" in stranger.translate("brand")
    service.client.revoke_key(shop.key["id"])
    assert "hound" in stranger.translate("brand")
    assert service.client.glossary_entries("brand") == {"Hund": "hound"}

    recipe = {"kind": "evaluate", "models": ["toy"], "data": {"test": "val"}, "resources": {"device": "cuda"}}
    job = trainer.client.submit(recipe | {"glossary": "brand"})["id"]
    assert job in refusal(service.http.delete(f"/glossaries/{of_team}"), 409)  # so that is the one which it has pinned
    service.client.cancel(job)
    service.client.delete_job(job)


def test_a_name_stands_for_one_glossary_in_each_language_pair(service, holder):
    lead, shop = holder("lead", "admin"), holder("shop", "translate")
    lead.add("product", "cur")
    general, british = lead.add("product", "hound"), lead.add("product", "terrier", target="en-GB")
    french = lead.add("product", "chien", target="fr")
    shop.add("product", "perro", target="es")
    assert "hound" in shop.translate("product")
    assert "terrier" in shop.translate("product", target="en-GB")
    assert "hound" in shop.translate("product", source="auto")

    recipe = {"kind": "evaluate", "models": ["toy"], "data": {"test": "val"}, "resources": {"device": "cuda"}}
    job = lead.client.submit(recipe | {"glossary": "product"})["id"]
    assert job in refusal(lead.http.delete(f"/glossaries/{general}"), 409)
    lead.client.cancel(job)
    lead.client.delete_job(job)

    detail = refusal(lead.http.delete("/glossaries/product"), 409)
    assert f"{french} (de to fr), {british} (de to en-GB), {general} (de to en)." in detail
    assert shop.client.glossary_entries("product") == {"Hund": "perro"}


def test_glossaries_are_recorded_under_both_protocols(service, holder):
    shop = holder("shop", "translate")
    by_rest = shop.add("recorded", "hound")
    new = {"name": "recorded", "source_lang": "DE", "target_lang": "EN", "entries": "Hund\tcur"}
    by_deepl = shop.deepl.post("/glossaries", json=new).json()["glossary_id"]
    shop.deepl.delete(f"/glossaries/{by_deepl}")
    entries = [(entry["action"], entry["subject"]) for entry in service.client.audit(key=shop.key["id"])]
    assert entries == [("glossary.delete", by_deepl), ("glossary.add", by_deepl), ("glossary.add", by_rest)]
