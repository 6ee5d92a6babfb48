"""DeepL's editable, multilingual glossaries and its newer fields, through its own client."""

import deepl
import pytest
from deepl.api_data import MultilingualGlossaryDictionaryEntries as Dictionary

from tests.support import web
from tolmach.api.protocols.deepl.multilingual_glossaries import router
from tolmach.api.protocols.deepl.schemas import TextRequest
from tolmach.ml.translation.options import MAX_CONTEXT_CHARACTERS

TEXT = "Heute sieht der kleine Hund die alte Katze."


@pytest.fixture(scope="module")
def key(service, trained):
    return service.client.create_key("deepl-v3", ["translate"], models=["toy"])["key"]


@pytest.fixture
def client(service, key):
    client = deepl.DeepLClient(key, server_url=f"{service.url}/deepl/")
    yield client
    for glossary in client.list_multilingual_glossaries():
        client.delete_multilingual_glossary(glossary)


def translate(client, **options):
    return client.translate_text(TEXT, source_lang="DE", target_lang="EN-US", **options).text


def sizes(glossary):
    return {f"{item.source_lang} {item.target_lang}": item.entry_count for item in glossary.dictionaries}


def entries(client, glossary, source="DE", target="EN-US"):
    (dictionary,) = client.get_multilingual_glossary_entries(glossary, source, target).dictionaries
    return deepl.convert_tsv_to_dict(dictionary.entries)


def test_a_glossary_of_several_dictionaries_is_made_edited_and_obeyed(service, client):
    dictionaries = [Dictionary("EN", "DE", {"dog": "Köter"}), Dictionary("DE", "EN-GB", {"Hund": "hound"})]
    glossary = client.create_multilingual_glossary("pets", dictionaries)
    assert sizes(glossary) == {"EN DE": 1, "DE EN": 1}
    assert "hound" in translate(client, glossary=glossary)

    additions = Dictionary("DE", "EN", {"Hund": "cur", "Katze": "tabby"})
    assert sizes(client.update_multilingual_glossary_dictionary(glossary, additions))["DE EN"] == 2
    assert "cur" in translate(client, glossary_ids=[glossary])
    service.client.edit_glossary(glossary.glossary_id, forbid=[("Hund", "pup")], source_language="de")
    assert client.replace_multilingual_glossary_dictionary(
        glossary, Dictionary("DE", "EN", {"Maus": "rat"})
    ).entry_count
    assert entries(client, glossary) == {"Maus": "rat"}
    assert service.client.forbidden_terms(glossary.glossary_id, source_language="de") == [("Hund", "pup")]
    assert (
        entries(client, glossary, "EN", "DE") == client.get_glossary_entries(glossary.glossary_id) == {"dog": "Köter"}
    )

    client.update_multilingual_glossary_dictionary_from_csv(glossary, "FR", "EN", "chien,hound")
    client.delete_multilingual_glossary_dictionary(glossary, glossary.dictionaries[1])
    renamed = client.update_multilingual_glossary_name(glossary, "animals")
    assert (renamed.name, sizes(renamed)) == ("animals", {"EN DE": 1, "FR EN": 1})
    with pytest.raises(deepl.GlossaryNotFoundException, match="no such direction"):
        entries(client, glossary)
    for dictionary in renamed.dictionaries:
        client.delete_multilingual_glossary_dictionary(glossary, dictionary)
    assert client.get_multilingual_glossary(glossary.glossary_id).dictionaries == []
    with pytest.raises(deepl.DeepLException, match="is for no languages"):
        translate(client, glossary=glossary.glossary_id)


def test_a_table_of_several_languages_is_a_dictionary_for_each_direction(service, key, client):
    table = {"name": "termbase", "table": "de,en,fr\nHund,hound,chien\n"}
    glossary = client.get_multilingual_glossary(service.http_with(key).post("/glossaries", json=table).json()["id"])
    assert len(glossary.dictionaries) == 6
    client.update_multilingual_glossary_dictionary(glossary, Dictionary("FR", "EN", {"chien": "cur"}))
    assert entries(client, glossary) == {"Hund": "cur"}
    with pytest.raises(deepl.DeepLException, match="one table for all its directions"):
        client.delete_multilingual_glossary_dictionary(glossary, glossary.dictionaries[0])


def test_what_cannot_be_obeyed_is_refused(client):
    twice = [Dictionary("DE", "EN", {"Hund": "hound"}), Dictionary("DE", "EN-US", {"Hund": "cur"})]
    with pytest.raises(deepl.DeepLException, match="two dictionaries for de to en"):
        client.create_multilingual_glossary("twice", twice)
    with pytest.raises(deepl.DeepLException, match="only one glossary"):
        translate(client, glossary_ids=["first", "second"])
    with pytest.raises(deepl.DeepLException, match="no memory named 'absent'"):
        translate(client, translation_memory="absent")


def test_a_context_of_any_length_reaches_the_options_and_is_not_charged(client):
    context = "Weit weg. " * 2000 + "Ganz nah."
    options = TextRequest(text=[TEXT], target_lang="EN", context=context).options()
    assert options.context == context[-MAX_CONTEXT_CHARACTERS:]
    before = client.get_usage().character.count
    assert translate(client, context=context) == translate(client)
    assert client.get_usage().character.count - before == 2 * len(TEXT)


def test_every_route_needs_a_key_that_may_translate(service):
    reader = service.client.create_key("v3-reader", ["read", "train"])["key"]
    routes = [(verb, route.path.format(id="a")) for route in router.routes for verb in route.methods]
    for secret in ("", reader):
        with web.client(base_url=f"{service.url}/deepl", params={"auth_key": secret}) as http:
            assert {http.request(*route).status_code for route in routes} == {403}
