"""What every route has in common: a key of the right scope, problem documents, and a description."""

import re

import pytest

from tests.api.problems import refusal
from tests.support import web
from tolmach.ml.tasks.table import RECIPE


@pytest.fixture(scope="module")
def openapi(service):
    return web.get(f"{service.url}/openapi.json")


@pytest.fixture(scope="module")
def routes(openapi):
    paths = openapi.json()["paths"]
    assert [path for path in paths if not path.startswith("/api/v1/")] == ["/health", "/health/live", "/metrics"]
    keyless = {"/health", "/health/live", "/api/v1/session"}
    keyless |= {f"/api/v1/session/{route}" for route in ("provider", "openid/start", "openid/callback")}
    guarded = [(method, path) for path in paths if path not in keyless for method in paths[path]]
    return [(method, path.removeprefix("/api/v1") if "/api/" in path else f"../..{path}") for method, path in guarded]


def filled(path, value="nothing"):
    return re.sub(r"\{\w+\}", value, path)


def scope_of(method, path):
    if path.startswith("/people") or (path.startswith("/projects") and method != "get"):
        return "operator"
    if path.startswith(("/keys", "/audit", "/members", "/models/{name}/loans")) or path.endswith(
        ("/erasure", "/erase")
    ):
        return "admin"
    if path.startswith("/borrowed-models") and method == "delete":
        return "admin"
    if path == "../../metrics":
        return "metrics"
    if path in {"/session/links", "/usage", "/projects", "/projects/{name}"}:
        return "any"
    if path.startswith(
        ("/translate", "/score", "/attention", "/languages", "/glossaries", "/documents", "/language-models", "/images")
    ):
        return "translate"
    if (method, path) == ("post", "/memories/{name}/suggestions"):
        return "translate"
    return "read" if method == "get" else "train"


def status(http, method, path):
    with http.stream(method, filled(path)) as response:  # a stream of events has no end
        return response.status_code


def test_health_needs_no_key(service):
    assert web.get(f"{service.url}/health").status_code == 200


@pytest.mark.parametrize("key", [None, "wrong"])
def test_every_route_needs_a_valid_key(service, routes, key):
    http = service.http_with(key)
    for method, path in routes:
        response = http.request(method, filled(path))
        assert "key" in refusal(response, 401)
        assert response.headers["www-authenticate"] == "Bearer"


@pytest.mark.parametrize(
    ("scope", "grants"),
    [
        ("read", {"read", "metrics"}),
        ("monitor", {"metrics"}),
        ("translate", {"translate"}),
        ("train", {"train", "read", "metrics"}),
        ("admin", {"admin", "train", "read", "translate", "metrics"}),
    ],
)
def test_every_route_checks_its_scope(service, routes, scope, grants):
    http = service.http_with(service.client.create_key(scope, [scope])["key"])
    allowed = [(method, path) for method, path in routes if status(http, method, path) != 403]
    assert allowed == [route for route in routes if scope_of(*route) in {*grants, "any"}]


def test_a_key_is_shown_once_and_stops_working_when_revoked(service):
    key = service.client.create_key("temporary", ["read"])
    http = service.http_with(key["key"])
    assert http.get("/jobs").status_code == 200
    assert key["key"] not in service.http.get("/keys").text
    service.client.revoke_key(key["id"])
    assert "revoked" in refusal(http.get("/jobs"), 401)
    assert "cannot be revoked" in refusal(service.http.delete("/keys/admin"), 409)


@pytest.mark.parametrize("value", ["nothing", "%00", "%ED%A0%80", "x" * 5000, "'%3B--"], ids=lambda value: value[:9])
def test_no_value_in_a_path_breaks_a_route(service, routes, value):
    for method, path in routes:
        if "{" in path:
            assert service.http.request(method, filled(path, value)).status_code in {404, 422}


@pytest.mark.parametrize(
    "body", [b"", b"{", b"[]", b"\xff", b"[" * 60_000, b'{"\\ud800": NaN}'], ids=lambda body: body[:9]
)
def test_no_body_breaks_a_route(service, body):
    for path in (
        "/corpora",
        "/jobs",
        "/translate",
        "/score",
        "/glossaries",
        "/attention",
        "/session",
        "/keys",
        "/models/m/promote",
    ):
        response = service.http.post(path, content=body, headers={"Content-Type": "application/json"})
        assert response.status_code in {400, 422}
        assert refusal(response, response.status_code)


def test_an_unknown_route_is_a_problem_document(service):
    assert "/openapi.json" in refusal(service.http.get("/nowhere"), 404)


def test_the_description_is_whole(openapi):
    referred = set(re.findall(r"#/components/schemas/([\w-]+)", openapi.text))
    assert {"Recipe", "Problem", "TrainingSettings"} <= referred <= openapi.json()["components"]["schemas"].keys()
    assert not re.findall(r'"(?:ge|gt|le|lt)":', openapi.text)  # Pydantic's names, which JSON Schema lacks


def test_every_field_of_a_recipe_has_a_description_for_the_form(openapi):
    schemas = openapi.json()["components"]["schemas"]

    def described(schema):
        members = [member for member in schema.get("anyOf", []) if member != {"type": "null"}]
        referred = "$ref" in schema and described(schemas[schema["$ref"].rpartition("/")[2]])
        return "description" in schema or referred or (members and all(map(described, members)))

    fields = {
        f"{name}.{key}": field
        for name in RECIPE.json_schema()["$defs"]
        for key, field in schemas[name]["properties"].items()
    }
    assert [
        path for path, field in fields.items() if not path.endswith((".kind", ".family")) and not described(field)
    ] == []
