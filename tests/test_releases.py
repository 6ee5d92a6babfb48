"""The two promises, held against everything that `scripts/keep_release.py` has kept."""

import copy
import json
import tarfile
from importlib.metadata import version

import pytest

from scripts.keep_release import RELEASES, names
from tests.support.service import Service
from tolmach.api.app import routed_app

each_release = pytest.mark.parametrize("kept", sorted(RELEASES.iterdir()), ids=lambda folder: folder.name)
LOWER = ("minimum", "exclusiveMinimum", "minLength", "minItems")
UPPER = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")


def read(kept, name):
    return json.loads((kept / f"{name}.json").read_bytes())


def as_far_as(old, new):
    """`new`, without what later releases have added, and with numbers that another CPU may round differently."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: as_far_as(old[name], new[name]) for name in old if name in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_far_as, old, new))
    return pytest.approx(new, abs=0.02) if isinstance(new, float) else new


def fields(schema, schemas, path):
    """Each path into a value, with every type and constant that it may have there."""
    if "$ref" in schema:
        schema = schemas[schema["$ref"].rpartition("/")[2]]
    if members := schema.get("anyOf") or schema.get("oneOf"):
        for member in members:
            yield from fields(member, schemas, path)
        return
    properties = schema.get("properties", {})
    kind = properties.get("kind", {})
    if kinds := kind.get("enum") or [kind.get("const")] * ("const" in kind):
        path += f"<{kinds[0]}>"  # or one kind's field could stand in for another's
    for value in schema.get("enum") or [schema.get("const", f"any {schema.get('type')}")]:
        yield (path, str(value)), schema
    for name, inner in properties.items():
        yield from fields(inner, schemas, f"{path}.{name}")
    for inner in (
        schema.get("items"),
        schema.get("additionalProperties"),
        *schema.get("patternProperties", {}).values(),
    ):
        if isinstance(inner, dict):
            yield from fields(inner, schemas, f"{path}[]")


def offered(document):
    schemas, found = document["components"]["schemas"], {}
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            given = operation.get("parameters", [])
            parts = {
                "takes": {
                    "properties": {own["name"]: own["schema"] for own in given if own["in"] != "path"},
                    "required": [own["name"] for own in given if own["in"] != "path" and own["required"]],
                }
            }
            bodies = {"takes body": operation.get("requestBody", {})}
            bodies |= {f"answers {code}": own for code, own in operation["responses"].items() if code[0] == "2"}
            for label, body in bodies.items():
                parts |= {f"{label} {media}": own.get("schema", {}) for media, own in body.get("content", {}).items()}
            for label, schema in parts.items():
                for place, own in fields(schema, schemas, f"{method} {path} {label}"):
                    found.setdefault(place, []).append(own)
    return found


def accepts_as_much(new, old):
    return (
        set(new.get("required", ())) <= set(old.get("required", ()))
        and all(new[key] <= old.get(key, -float("inf")) for key in LOWER if key in new)
        and all(new[key] >= old.get(key, float("inf")) for key in UPPER if key in new)
    )


def breaks(old, new):
    before, after = offered(old), offered(new)
    return [
        place
        for place, schemas in before.items()
        if place not in after
        or (" takes" in place[0] and not all(any(accepts_as_much(n, o) for n in after[place]) for o in schemas))
    ]


def test_this_release_has_been_kept():
    assert (RELEASES / version("tolmach")).is_dir()


@each_release
def test_no_route_field_or_value_has_gone(kept):
    assert breaks(read(kept, "openapi"), routed_app().openapi()) == []


@each_release
def test_no_command_setting_or_argument_has_gone(kept):
    assert set(read(kept, "names")) - set(names()) == set()


@pytest.mark.parametrize(
    "change",
    [
        lambda paths, schemas: paths["/api/v1/jobs/{id}"].pop("delete"),
        lambda paths, schemas: paths["/api/v1/jobs"]["get"]["parameters"].pop(),
        lambda paths, schemas: schemas["JobView"]["properties"].pop("error"),
        lambda paths, schemas: schemas["Sgd"]["properties"].pop("momentum"),
        lambda paths, schemas: schemas["ResourceSettings"]["properties"]["device"]["enum"].pop(),
        lambda paths, schemas: schemas["ResourceSettings"]["properties"]["nodes"].update(maximum=2),
        lambda paths, schemas: schemas["NewKey"]["required"].append("models"),
    ],
)
def test_such_a_break_would_be_seen(change):
    new = copy.deepcopy(old := read(RELEASES / "0.1.0", "openapi"))
    change(new["paths"], new["components"]["schemas"])
    assert breaks(old, new)


@pytest.mark.slow
@each_release
def test_a_home_folder_opens_whole_translates_and_resumes(kept, tmp_path):
    with tarfile.open(kept / "home.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    # Without a slot, the unfinished job stays as it was stored while it is read.
    with Service(tmp_path / "home", TOLMACH_CPU_SLOTS="0", TOLMACH_GPUS="none") as service:
        for asked in read(kept, "answers"):
            answer = service.http.request("POST" if asked["body"] else "GET", asked["path"], json=asked["body"]).json()
            assert as_far_as(asked["answer"], answer) == asked["answer"], asked["path"]
        (job,) = service.client.jobs(name="unfinished")
    assert job["state"] == "queued"

    with Service(tmp_path / "home") as service:
        assert service.client.wait(job["id"])["result"]["updates"] == job["recipe"]["training"]["max_updates"]
        assert service.outcomes(job["id"]) == ["interrupted", "succeeded"]
        assert f"from update {job['progress']['step']}:" in service.client.logs(job["id"]).partition("attempt 2")[2]
        assert service.client.translate("unfinished", "ein Hund")["engine"] == "ctranslate2"
