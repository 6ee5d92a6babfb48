"""Each value of a sound request in turn is replaced by what databases, encoders and parsers choke on."""

import base64
import json
import re

import pytest

from tests.api.problems import refusal
from tests.support import shapes, toys, web
from tolmach.api.app import routed_app

HOSTILE = ['"a\\u0000"', '"\\ud800"', "NaN", "-Infinity", "[" * 200 + "]" * 200, '{"a":' * 5000 + "1" + "}" * 5000]
_HERE = "@here@"
_PICTURE = base64.b64encode(shapes.file_of(shapes.images(1)[0][0])).decode()
_PICTURES = {"model": "absent", "images": [{"image": _PICTURE}] * 2}
_LANGUAGES = {"source_language": "de", "target_language": "en"}
_ENTRY = {"source": "a", "target": "b", "context": "c"}
_RECIPE = toys.brief("hostile") | {"data": {"train": "absent", "valid": "absent"}}
BODIES = {
    "/translate": {"model": "absent", "text": ["a"], "fields": [{"tags": "a"}], "length_penalty_alpha": 1.0},
    "/score": {"model": "absent", "pairs": [{"source": "a", "target": "b"}]},
    "/attention": {"model": "absent", "source": "a", "target": "b"},
    "/language-models/score": {"model": "absent", "text": ["a"]},
    "/language-models/sample": {"model": "absent", "temperature": 1.0},
    "/corpora": {"name": "a", "files": ["absent"], "options": {"columns": ["a"], "sheet": "a"}} | _LANGUAGES,
    "/jobs": _RECIPE,
    "/models/{name}/promote": {"version": 1},
    "/models/{name}/versions": {"checkpoint": "absent"},
    "/glossaries": {"name": "hostile", "entries": [{"source": "a", "target": "b"}]} | _LANGUAGES,
    "/glossaries/{id}": {"name": "a", "entries": [{"source": "a", "target": "b", "forbidden": ["c"]}]},
    "/glossaries/{id}/rows": {"changes": [{"new": {"terms": ["a", "b"]}}]},
    "/documents/{id}/segments/{number}": {"target": "a", "revision": 0},
    "/memories": {"name": "a", "corpora": ["absent"], "files": ["absent"], "options": {"sheet": "a"}} | _LANGUAGES,
    "/memories/{name}/imports": {"corpora": ["absent"], "files": ["absent"]},
    "/memories/{name}/entries": {"entries": [_ENTRY | {"proposed": "b", "origin": "model"}]},
    "/memories/{name}/entries/{id}": _ENTRY,
    "/memories/{name}/suggestions": _ENTRY,
    "/memories/{name}/suggestions/{id}/accept": _ENTRY,
    "/images/synthesize": {"model": "absent", "label": "a", "temperature": 1.0},
    "/images/decode": {"model": "absent", "codes": [{"global_code": [0.0], "local_code": [[[0.0]]]}]},
    **{f"/images/{name}": _PICTURES for name in ("score", "encode", "switch", "interpolate")},
    "/images/attention": _PICTURES | {"images": [{"image": _PICTURE, "label": "a"}]},
    "/keys": {
        "name": "hostile",
        "scopes": ["read"],
        "project": "absent",
        "expires_at": "2999-01-01T00:00:00Z",
        "requests_per_minute": 5,
    },
    "/keys/{id}": {"requests_per_minute": 5, "memories": ["absent"]},
    "/projects": {"name": "default", "max_gpus": 1},
    "/projects/{name}": {"max_storage_bytes": 1},
    "/members": {"email": "hostile@example.org", "role": "read"},
    "/models/{name}/loans": {"borrower": "absent", "access": "tune", "shares": ["data"]},
    "/session": {"key": "absent"},
}
OPERATIONS = [
    (method, path.removeprefix("/api/v1"), operation)
    for path, methods in routed_app().openapi()["paths"].items()
    for method, operation in methods.items()
]


def marked(value):
    """Yield copies of a JSON value, in each of which one part is replaced by the mark."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from (value | {key: copy} for copy in marked(inner))
    elif isinstance(value, list):
        yield from ([copy, *value[1:]] for copy in marked(value[0]))
    yield _HERE


def spoiled(body):
    """Yield the body as JSON, with each of its values in turn replaced by each hostile one."""
    return (json.dumps(copy).replace(f'"{_HERE}"', hostile) for copy in marked(body) for hostile in HOSTILE)


def send(http, method, path, content, **options):
    headers = {"Content-Type": "application/json"}
    path = path.replace("/entries/{id}", "/entries/1").replace("/segments/{number}", "/segments/1")
    return http.request(method, re.sub(r"\{\w+\}", "absent", path), content=content, headers=headers, **options)


def test_every_value_of_every_body_is_checked(service):
    described = {
        path: method
        for method, path, operation in OPERATIONS
        if "application/json" in operation.get("requestBody", {}).get("content", {})
    }
    assert described.keys() == {*BODIES, "/jobs/check"}  # whose answer lists the mistakes of `/jobs`
    for path, body in BODIES.items():
        sound = send(service.http, described[path], path, json.dumps(body))
        assert sound.status_code < 500
        assert not sound.json().get("errors") or "absent" in sound.text
        if path == "/glossaries":
            service.client.delete_glossary(sound.json()["id"])
        if path == "/members":
            service.http.delete(f"/members/{sound.json()['id']}")
        for content in spoiled(body):
            answer = send(service.http, described[path], path, content)
            assert (answer.status_code in {400, 422}, answer.text != sound.text) == (True, True), content[:200]
        assert "at most" in refusal(send(service.http, described[path], path, b" " * 60_000_000), 413)


@pytest.mark.parametrize("value", ["%00", "%ED%A0%80", "NaN", "9" * 30, "x" * 5000], ids=lambda value: value[:9])
def test_no_value_in_a_query_breaks_a_route(service, trained, value):
    for method, path, operation in OPERATIONS:
        for name in (parameter["name"] for parameter in operation.get("parameters", []) if parameter["in"] == "query"):
            if method == "get" or value == "%00":  # the others would store files under these names
                filled = path.format(id=trained["id"], name="train", lender="default", corpus="train")
                status = service.http.request(method, f"{filled}?{name}={value}").status_code
                assert status in ({422} if value == "%00" else {200, 404, 422}), (path, name)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/libretranslate/translate", {"q": ["a"], "source": "de", "target": "en"}),
        ("/libretranslate/detect", {"q": "a"}),
        ("/deepl/v2/translate", {"text": ["a"], "source_lang": "DE", "target_lang": "EN", "ignore_tags": ["a"]}),
        ("/deepl/v2/glossaries", {"name": "a", "source_lang": "DE", "target_lang": "EN", "entries": "a\tb"}),
    ],
)
def test_the_protocols_check_every_value_too(service, trained, path, body):
    key = service.client.create_key("hostile", ["translate"], models=["toy"])["key"]
    with web.client(base_url=service.url, params={"api_key": key, "auth_key": key}) as http:
        sound = send(http, "post", path, json.dumps(body)).raise_for_status().json()
        if "glossary_id" in sound:
            service.client.delete_glossary(sound["glossary_id"])
        for content in spoiled(body):
            assert send(http, "post", path, content).status_code == 400, content[:200]
        assert send(http, "post", path, b" " * 3_000_000).status_code in {400, 413}
