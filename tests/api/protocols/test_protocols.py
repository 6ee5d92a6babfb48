"""Other services' own clients, unmodified, and requests shaped as Weblate's."""

import io
import re
from urllib.error import HTTPError

import deepl
import pytest
from libretranslatepy import LibreTranslateAPI

from tests.support import web
from tests.support.needs import eventually
from tests.support.service import only_on
from tolmach.api.protocols.deepl import routes as deepl_routes
from tolmach.api.protocols.libretranslate import routes as libretranslate_routes

SOURCE, TARGET = "Heute sieht der kleine Hund die alte Katze.", "Today the small dog sees the old cat."
ENGLISH = "We have been waiting for the train since this morning."
FRENCH = "Le chat dort sur le canapé depuis ce matin et il ne veut pas sortir."


@pytest.fixture(scope="module")
def key(service, trained):
    """Other tests' models speak the same languages."""
    return service.client.create_key("client", ["translate"], models=["toy"])["key"]


@pytest.fixture
def libre(service):
    return web.client(base_url=f"{service.url}/libretranslate")


@pytest.fixture
def translator(service, key):
    return deepl.Translator(key, server_url=f"{service.url}/deepl/")


def test_libretranslates_client(service, key):
    client = LibreTranslateAPI(f"{service.url}/libretranslate", key)
    assert client.translate(f"{SOURCE}\n{SOURCE}", "de", "en") == f"{TARGET}\n{TARGET}"
    assert client.detect(SOURCE)[0]["language"] == "de"
    assert {"code": "de", "name": "German", "targets": ["en"]} in client.languages()
    with pytest.raises(HTTPError, match="403"):
        LibreTranslateAPI(f"{service.url}/libretranslate", "wrong").translate(SOURCE, "de", "en")


def test_libretranslate_as_weblate_and_a_browser_call_it(service, libre, key):
    request = {"q": [SOURCE, ""], "source": "auto", "target": "EN", "api_key": key, "alternatives": 2}
    answer = libre.post("/translate", json=request, headers={"Origin": "https://weblate.example"})
    assert answer.headers["access-control-allow-origin"] == "*"
    body = answer.json()
    assert body["translatedText"] == [TARGET, ""]
    assert [detection["language"] for detection in body["detectedLanguage"]] == ["de", "de"]
    assert list(map(len, body["alternatives"])) == [2, 0]
    in_address = {"q": f"<p>{SOURCE}</p>\r\n", "source": "de", "target": "en", "format": "html", "api_key": key}
    assert libre.post("/translate", params=in_address).json() == {"translatedText": f"<p>{TARGET}</p>"}
    assert libre.post("/translate", params=in_address | {"target": "xx"}).status_code == 400
    assert key not in service.output()
    assert libre.get("/frontend/settings").json()["keyRequired"]


@pytest.mark.parametrize(
    "change",
    [{"q": ""}, {"q": []}, {"q": {}}, {"q": "\0"}, {"api_key": ""}, {"format": "pdf"}, {"source": "tlh"}],
    ids=str,
)
def test_libretranslate_refuses_in_its_own_form(libre, key, change):
    answer = libre.post("/translate", json={"q": "a", "source": "de", "target": "en", "api_key": key} | change)
    assert (answer.status_code, list(answer.json())) == (400, ["error"])


@only_on("postgres")
def test_libretranslate_translates_a_file_to_a_link_that_is_hard_to_guess_and_expires(service, libre, key):
    form, files = {"source": "de", "target": "en", "api_key": key}, {"file": ("a.txt", SOURCE.encode())}
    urls = [libre.post("/translate_file", data=form, files=files).json()["translatedFileUrl"] for _ in range(2)]
    (document, secret), (_, second_secret) = (re.search(r"/(\w+)-([0-9a-f]{64})\.txt$", url).groups() for url in urls)
    assert [web.get(urls[0].replace(secret, wrong)).status_code for wrong in (second_secret, secret[:-1], "")] == [
        404
    ] * 3
    assert web.get(urls[0]).text == TARGET
    service.sql(f"UPDATE documents SET created_at = now() - interval '7 days 1 minute' WHERE id = '{document}'")
    assert [web.get(url).status_code for url in urls] == [404, 200]


def test_all_but_a_few_of_the_protocols_routes_need_a_key_that_may_translate(service):
    reader = service.client.create_key("reader", ["read", "train"])["key"]
    routers = {"/libretranslate": libretranslate_routes.router, "/deepl": deepl_routes.router}
    routes = [
        (verb, mount + route.path) for mount in routers for route in routers[mount].routes for verb in route.methods
    ]
    public = ["languages", "download_file/{name}", "frontend/settings", "health"]
    for key in ("", "wrong", reader):
        with web.client(base_url=service.url, params={"api_key": key, "auth_key": key}) as http:
            answers = [(path, http.request(verb, path.format(id="a", name="a"))) for verb, path in routes]
        # LibreTranslate answers a missing key with 400.
        admitted = [path for path, answer in answers if answer.status_code != 403 and "api_key" not in answer.text]
        assert admitted == [f"/libretranslate/{name}" for name in public]


def test_deepls_client(service, translator):
    before = translator.get_usage().character.count
    first, blank = translator.translate_text([SOURCE, " "], target_lang="EN-US", formality="prefer_less")
    assert (first.text, first.detected_source_lang, first.billed_characters, blank.text) == (
        TARGET,
        "DE",
        len(SOURCE),
        " ",
    )
    usage = translator.get_usage()
    assert (usage.character.count - before, usage.any_limit_reached) == (len(SOURCE) + 1, False)
    assert "DE" in [language.code for language in translator.get_source_languages()]
    assert "EN-GB" in [language.code for language in translator.get_target_languages()]
    with pytest.raises(deepl.DeepLException, match="No model translates to JA"):
        translator.translate_text(SOURCE, target_lang="JA")
    with pytest.raises(deepl.AuthorizationException):
        deepl.Translator("wrong", server_url=f"{service.url}/deepl/").get_usage()


def test_deepls_client_gets_each_texts_language_or_a_refusal_by_name(translator):
    results = translator.translate_text([SOURCE, ENGLISH, "Hund"], target_lang="EN-GB")
    assert [result.detected_source_lang for result in results] == ["DE", "EN", "DE"]
    assert [result.text for result in results[:2]] == [TARGET, ENGLISH]  # the second has a warning
    with pytest.raises(deepl.DeepLException, match="Text 2 is in French"):
        translator.translate_text([SOURCE, FRENCH], target_lang="EN-GB")


def test_libretranslates_client_never_has_a_language_relabelled(service, libre, key):
    client = LibreTranslateAPI(f"{service.url}/libretranslate", key)
    assert client.translate(ENGLISH, "auto", "en") == ENGLISH  # with a warning
    assert client.detect(f'<p class="note">{FRENCH}</p>')[0]["language"] == "fr"
    served = [language["code"] for language in client.languages()]
    assert all(client.detect(text)[0]["language"] in served for text in ("OK", "42"))
    answer = libre.post("/translate", json={"q": FRENCH, "source": "auto", "target": "en", "api_key": key})
    assert (answer.status_code, "French" in answer.json()["error"]) == (400, True)


def test_both_protocols_have_warnings_as_an_added_field(service, libre, key):
    texts = [SOURCE, ENGLISH]
    message = "A sentence has been left untranslated."
    warning = {"code": "untranslated", "message": message, "start": 0, "end": len(ENGLISH), "subject": ENGLISH}
    request = {"source": "auto", "target": "en", "api_key": key}
    assert libre.post("/translate", json=request | {"q": texts}).json()["warnings"] == [[], [warning]]
    assert libre.post("/translate", json=request | {"q": ENGLISH}).json()["warnings"] == [warning]
    answer = web.post(f"{service.url}/deepl/v2/translate", json={"text": texts, "target_lang": "EN", "auth_key": key})
    assert [translation.get("warnings") for translation in answer.json()["translations"]] == [None, [warning]]


def test_deepl_joins_wrapped_lines_unless_it_is_told_to_split_at_them(translator):
    first, second = "Heute sieht der kleine Hund die", "alte Katze."

    def translate(text, **options):
        return translator.translate_text(text, source_lang="DE", target_lang="EN-GB", **options).text

    assert translate(f"{first}\n{second}").split() == TARGET.split()
    assert translate(f"{first}\n{second}", split_sentences="1") == f"{translate(first)}\n{translate(second)}"


def test_deepls_glossaries_and_documents(translator):
    assert ("de", "en") in [(pair.source_lang, pair.target_lang) for pair in translator.get_glossary_languages()]
    glossary = translator.create_glossary("pets", "DE", "EN", entries := {"Hund": "hound", "Dackel": 'the "hound"'})
    from_csv = translator.create_glossary_from_csv("pets", "DE", "EN", 'Katze,"cat, old"\n')
    assert translator.get_glossary_entries(glossary) == entries
    assert translator.get_glossary_entries(translator.get_glossary(from_csv.glossary_id)) == {"Katze": "cat, old"}
    assert translator.list_glossaries()[1].creation_time == glossary.creation_time
    languages = {"source_lang": "DE", "target_lang": "EN-GB", "glossary": glossary}
    text = translator.translate_text(SOURCE, **languages).text
    assert text == TARGET.replace("dog", "hound")

    handle = translator.translate_document_upload(f"<h1>{SOURCE}</h1>".encode(), filename="a.html", **languages)
    eventually(lambda: translator.translate_document_get_status(handle).done)
    translator.translate_document_download(handle, output := io.BytesIO())
    assert output.getvalue().decode() == f"<h1>{text}</h1>"
    translator.delete_glossary(glossary)
    with pytest.raises(deepl.GlossaryNotFoundException):
        translator.get_glossary(glossary.glossary_id)


def test_deepl_as_weblate_calls_it(service, key):
    http = web.client(base_url=f"{service.url}/deepl/v2", headers={"Authorization": f"DeepL-Auth-Key {key}"})
    assert "EN" in [language["language"] for language in http.get("/languages", params={"type": "target"}).json()]
    text = SOURCE.replace("Hund", '<x id="7"></x> &amp;')
    request = {"text": [text], "source_lang": "DE", "target_lang": "EN", "formality": "default", "tag_handling": "xml"}
    (translation,) = http.post("/translate", json=request | {"ignore_tags": ["x"], "newer_field": 1}).json()[
        "translations"
    ]
    assert translation["text"].count('<x id="7"></x>') == 1
    as_form = http.post("/translate", data=request | {"text": [text, text], "ignore_tags": "x,y"}).json()
    assert as_form["translations"] == [translation, translation]
    for change in ({"text": ["<a>"]}, {"formality": "more"}, {"text": 5}):
        answer = http.post("/translate", json=request | change)
        assert (answer.status_code, list(answer.json())) == (400, ["message"])


def test_deepls_older_clients_send_the_key_beside_the_file(service, key):
    form, files = {"auth_key": key, "target_lang": "EN"}, {"file": ("a.txt", SOURCE.encode())}
    assert "document_key" in web.post(f"{service.url}/deepl/v2/document", data=form, files=files).json()


def test_a_documents_warnings_are_an_added_field_in_both_protocols(service, libre, key):
    files = {"file": ("a.txt", " und ".join([SOURCE[:-1]] * 40).encode())}
    by_libre = libre.post("/translate_file", data={"source": "de", "target": "en", "api_key": key}, files=files).json()
    url, form = f"{service.url}/deepl/v2/document", {"auth_key": key, "target_lang": "EN"}
    handle = web.post(url, data=form, files=files).json()
    status_url = f"{url}/{handle['document_id']}"
    status = eventually(lambda: web.post(status_url, data=form | handle).json().get("warning_counts"))
    assert status["cut_in_parts"] == by_libre["warning_counts"]["cut_in_parts"] == 1
    assert by_libre["warnings"][0]["line"] == 1
