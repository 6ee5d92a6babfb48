"""Edited, forbidden and multilingual terms in translations, through the client and the commands."""

import pytest

from tests.api.problems import refusal
from tests.support.service import only_on
from tolmach import Client, TolmachError

TEXT = "Heute sieht der kleine Hund die alte Katze."
DE_EN = {"source_language": "de", "target_language": "en"}


@pytest.fixture
def client(service, trained):
    """An admin's client, whose glossaries are deleted after the test."""
    before = {glossary["id"] for glossary in service.client.glossaries()}
    yield service.client
    for glossary in service.client.glossaries():
        if glossary["id"] not in before:
            service.client.delete_glossary(glossary["id"])


def translate(client, glossary, **options):
    return client.translate("toy", TEXT, glossary=glossary, **options)["translations"][0]["text"].lower()


def test_each_edit_counts_on_the_very_next_request(client):
    made = client.add_glossary("live", {"Hund": "hound"}, forbidden=[("Maus", "rat")], **DE_EN)
    assert "hound" in translate(client, "live")
    for translation in ("cur", "mutt"):
        client.edit_glossary("live", {"Hund": translation})
        assert translation in translate(client, made["id"])
    client.edit_glossary("live", remove=["Hund"], forbid=[("Katze", "cat")])
    assert client.forbidden_terms("live") == [("Maus", "rat"), ("Katze", "cat")]
    assert client.glossary_entries("live") == {}
    assert "cat" not in translate(client, "live")
    client.edit_glossary("live", allow=[("Katze", "cat")])
    assert translate(client, "live") == "today the small dog sees the old cat."


def test_a_multilingual_glossary_serves_the_models_direction(client):
    rows = [{"fr": "chien", "en": "hound", "de": "Hund"}, {"fr": "chat", "de": "Katze"}]
    made = client.add_glossary("pets", rows)
    assert (made["multilingual"], made["languages"], made["size"]) == (True, ["fr", "en", "de"], 2)
    assert "hound" in translate(client, "pets")
    client.edit_glossary("pets", {"chien": "pooch"}, source_language="fr", target_language="en")
    assert "pooch" in translate(client, "pets", source="auto")

    dog, _ = client.glossary_rows("pets")
    client.edit_glossary_rows("pets", [(dog, dog | {"terms": ["chien", "cur", "Hund"]})])
    assert "cur" in translate(client, "pets")
    with pytest.raises(TolmachError, match="changed or deleted since it was read"):
        client.edit_glossary_rows("pets", [(dog, None)])


@only_on("sqlite")
def test_texts_and_documents_get_the_column_of_the_variety_that_they_ask_for(client, tmp_path):
    client.add_glossary("varieties", "de,en-GB,en-US\nHund,hound,pooch\n")
    (source := tmp_path / "source.txt").write_text(TEXT)
    for variety, term in {"en-GB": "hound", "en-US": "pooch"}.items():
        assert term in translate(client, "varieties", target=variety)
        client.translate_document(source, tmp_path / "target.txt", model="toy", target=variety, glossary="varieties")
        assert term in (tmp_path / "target.txt").read_text().lower()


@only_on("sqlite")
def test_an_empty_search_lists_all_rows(service, client):
    client.add_glossary("searched", {"Hund": "hound", "Katze": "cat"}, **DE_EN)
    pages = [service.http.get("/glossaries/searched/rows", params={"search": text}) for text in ("", "HUND")]
    assert [page.json()["total"] for page in pages] == [2, 1]


def test_whoever_may_delete_a_glossary_may_edit_it(service, client):
    scopes = {"owner": [], "other": ["train"], "reader": ["read"], "editor": ["train"]}
    secrets = {name: client.create_key(name, ["translate", *more])["key"] for name, more in scopes.items()}
    teams = client.add_glossary("teams", {"Hund": "hound"}, **DE_EN)["id"]
    private = Client(service.url, secrets["owner"]).add_glossary("private", {"Hund": "hound"}, **DE_EN)["id"]
    statuses = {
        ("owner", private): 200,
        ("other", private): 404,
        ("owner", teams): 403,
        ("reader", teams): 403,
        ("editor", teams): 200,
    }
    for (name, glossary), status in statuses.items():
        http = service.http_with(secrets[name])
        assert http.patch(f"/glossaries/{glossary}", json={"name": "edited"}).status_code == status
        change = {"changes": [{"new": {"terms": ["Katze", "tabby"]}}]}
        assert http.patch(f"/glossaries/{glossary}/rows", json=change).status_code == status
        assert http.get(f"/glossaries/{glossary}").json().get("editable", False) == (status == 200)
    assert (client.audit()[0]["action"], client.audit()[0]["subject"]) == ("glossary.edit", teams)


@only_on("sqlite")
@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"table": "a,b", "source_language": "de"}, "Give both"),
        ({"table": "a,b", "languages": ["de", "en"], **DE_EN}, "or else 'languages'"),
        ({"entries": [{"source": "a", "target": "b"}]}, "need a 'source_language'"),
        ({"rows": [{"terms": ["a", "b"]}], **DE_EN}, "need 'languages'"),
        ({"rows": [{"terms": ["a", "", ""]}], "languages": ["de", "en", "fr"]}, "Row 1 of the glossary lacks"),
        ({"entries": [{"source": "a", "target": "b", "forbidden": ["B"]}], **DE_EN}, "also forbids"),
    ],
)
def test_a_new_glossary_whose_parts_do_not_go_together_is_refused(service, fields, message):
    assert message in refusal(service.http.post("/glossaries", json={"name": "faulty", **fields}), 422)


@only_on("sqlite")
def test_the_commands_edit_a_multilingual_glossary_and_print_it_as_they_read_it(service, client, tmp_path):
    (file := tmp_path / "terms.csv").write_text("en,it,de,fr\ncart,carrello,Korb,panier\nshop,,Laden,\n")
    english_to_german = "--source", "en", "--target", "de"
    for arguments in [
        ("add", "shop", file, "--languages", "en,de,fr"),
        ("set", "shop", "cart", "Warenkorb", *english_to_german),
        ("forbid", "shop", "Wagen", "--for", "cart", *english_to_german),
        ("remove", "shop", "Laden", "--source", "de"),
        ("show", "shop"),
    ]:
        done = service.run("glossaries", *arguments)
        assert done.returncode == 0, done.stderr
    assert done.stdout == "en\tde\tfr\tforbidden de\ncart\tWarenkorb\tpanier\tWagen\n"
    assert client.glossary_rows(client.add_glossary("copy", done.stdout)["id"]) == client.glossary_rows("shop")
