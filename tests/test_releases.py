"""The two promises of a release: programs that follow its user docs keep working, and its stored data opens whole.

`scripts/keep_release.py` records everything that a release offers, and the words of its user docs. A route, field,
command or argument is promised only if the docs have all the words of its name. Everything else may change.
"""

import json
import math
import re
import shutil
import sqlite3
import tarfile
from collections import defaultdict
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import pytest
from sqlalchemy import select

from scripts.keep_release import RELEASES, offered_names, words_in
from tests.support.service import Service
from tolmach.api.app import routed_app
from tolmach.store.auth import keys
from tolmach.store.backups.restore import restore_backup
from tolmach.store.tables import AuditEntry, Checkpoint, Corpus, CurvePoint, File, Glossary, Job, Key, Model, Version

each_release = pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda folder: folder.name)

FIRST_RELEASE = RELEASES / "0.1.0"
LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems")
UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
NOTATION = {"argument", "__init__", "translator"}  # words that `offered_names` adds by itself


def read(release, name):
    return json.loads((release / f"{name}.json").read_bytes())


def is_documented(name, documented_words):
    return all(word in documented_words or word in NOTATION or word.isdecimal() for word in words_in(name))


def as_a_program_sees_it(name):
    """Drop what no caller spells out: the names of a route's placeholders, and of positional parameters."""
    name = re.sub(r"\{\w+\}", "{}", name)
    return re.sub(r"\((\d+): \w+\)", r"(\1)", name)


def missing_names(old_names, new_names, documented_words):
    """Return the documented commands, settings, Python names and protocol routes that have gone."""
    offered = set(map(as_a_program_sees_it, new_names))
    offered |= {name.replace("=)", ")") for name in offered}  # a required keyword may become optional
    gone = set(map(as_a_program_sees_it, old_names)) - offered
    return sorted(name for name in gone if is_documented(name, documented_words))


class Place(NamedTuple):
    """A place where a request or an answer of the REST API holds a value."""

    route: str  # such as "post /api/v1/jobs"
    part: str  # "parameters", or a body's status and media type
    is_request: bool
    path: str  # such as "<train>.data.train[]"


def walk(schema, components, path, by_kind):
    """Yield the path and the schema of a value, and of every value within it.

    With `by_kind`, a path also names each section's `kind`, so that one kind's field cannot stand in for another's.
    """
    if "$ref" in schema:
        schema = components[schema["$ref"].rpartition("/")[2]]
    if members := schema.get("anyOf") or schema.get("oneOf"):
        for member in members:
            yield from walk(member, components, path, by_kind)
        return
    properties = schema.get("properties", {})
    kinds = constants_of(properties.get("kind", {})) if by_kind else []
    items = [schema.get("items"), schema.get("additionalProperties"), *schema.get("patternProperties", {}).values()]
    for section in [f"{path}<{kind}>" for kind in kinds] or [path]:
        yield section, schema
        for name, field in properties.items():
            if not (kinds and name == "kind"):
                yield from walk(field, components, f"{section}.{name}", by_kind)
        for item in items:
            if isinstance(item, dict):
                yield from walk(item, components, f"{section}[]", by_kind)


def constants_of(schema):
    return [schema["const"]] if "const" in schema else schema.get("enum", [])


def parts_of(operation):
    """Yield each part of an operation's request and successful answers: its label, its side and its schema."""
    parameters = [parameter for parameter in operation.get("parameters", []) if parameter["in"] != "path"]
    as_one_object = {
        "properties": {parameter["name"]: parameter["schema"] for parameter in parameters},
        "required": [parameter["name"] for parameter in parameters if parameter["required"]],
    }
    yield "parameters", True, as_one_object
    for media_type, body in operation.get("requestBody", {}).get("content", {}).items():
        yield media_type, True, body.get("schema", {})
    for status, answer in operation["responses"].items():
        if status.startswith("2"):
            for media_type, body in answer.get("content", {}).items():
                yield f"{status} {media_type}", False, body.get("schema", {})


def schemas_by_place(openapi):
    schemas = defaultdict(list)
    for address, operations in openapi["paths"].items():
        for method, operation in operations.items():
            route = as_a_program_sees_it(f"{method} {address}")
            for part, is_request, root in parts_of(operation):
                for path, schema in walk(root, openapi["components"]["schemas"], "", by_kind=is_request):
                    schemas[Place(route, part, is_request, path)].append(schema)
    return schemas


def still_accepts(old, new_schemas):
    """Return whether every request that fitted the schema `old` fits one of the new ones."""
    candidates = [new for new in new_schemas if has_same_type(old, new) and is_no_stricter(old, new)]
    if any(not constants_of(new) for new in candidates):
        return True
    accepted = [constant for new in candidates for constant in constants_of(new)]
    return bool(constants_of(old)) and all(constant in accepted for constant in constants_of(old))


def is_no_stricter(old, new):
    return (
        set(new.get("required", ())) <= set(old.get("required", ()))
        and all(new[bound] <= old.get(bound, -math.inf) for bound in LOWER_BOUNDS if bound in new)
        and all(new[bound] >= old.get(bound, math.inf) for bound in UPPER_BOUNDS if bound in new)
    )


def still_answers(old, new_schemas):
    """Return whether a field keeps its type. It may be described more exactly, and may cease to be null."""
    return old.get("type") == "null" or any(has_same_type(old, new) for new in new_schemas)


def has_same_type(old, new):
    return "type" not in old or "type" not in new or old["type"] == new["type"]


def broken_places(old_openapi, new_openapi, documented_words):
    """Return the documented places that have gone, accept less, or answer with another type."""
    new_schemas = schemas_by_place(new_openapi)
    broken = []
    for place, old_schemas in schemas_by_place(old_openapi).items():
        if not is_documented(f"{place.route} {place.path}", documented_words):
            continue
        holds = still_accepts if place.is_request else still_answers
        if place not in new_schemas or not all(holds(old, new_schemas[place]) for old in old_schemas):
            broken.append(place)
    return broken


def without_additions(old, new):
    """Return `new` without the fields that `old` lacks, and with numbers that another CPU may round differently."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: without_additions(old[name], new[name]) for name in old if name in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(without_additions, old, new))
    return pytest.approx(new, abs=0.02) if isinstance(new, float) else new


def test_this_release_has_been_kept():
    assert (RELEASES / version("tolmach")).is_dir()


@each_release
def test_no_documented_route_field_or_value_has_gone(release):
    assert broken_places(read(release, "openapi"), routed_app().openapi(), set(read(release, "words"))) == []


@each_release
def test_no_documented_command_setting_or_argument_has_gone(release):
    assert missing_names(read(release, "names"), offered_names(), set(read(release, "words"))) == []


def places_broken_by(change):
    old, new = read(FIRST_RELEASE, "openapi"), read(FIRST_RELEASE, "openapi")
    change(new["paths"], new["components"]["schemas"])
    return broken_places(old, new, set(read(FIRST_RELEASE, "words")))


@pytest.mark.parametrize(
    "change",
    [
        lambda paths, schemas: paths["/api/v1/jobs/{id}"].pop("delete"),
        lambda paths, schemas: paths["/api/v1/jobs"]["get"]["parameters"].pop(),
        lambda paths, schemas: schemas["JobView"]["properties"].pop("error"),
        lambda paths, schemas: schemas["JobView"]["properties"]["attempt"].update(type="string"),
        lambda paths, schemas: schemas["Sgd"]["properties"].pop("momentum"),
        lambda paths, schemas: schemas["Sgd"]["properties"]["kind"].update(const="descent"),
        lambda paths, schemas: schemas["ResourceSettings"]["properties"]["device"]["enum"].pop(),
        lambda paths, schemas: schemas["ResourceSettings"]["properties"]["nodes"].update(maximum=2),
        lambda paths, schemas: schemas["NewKey"]["properties"]["name"].update(enum=["only"]),
        lambda paths, schemas: schemas["NewKey"]["required"].append("models"),
    ],
)
def test_a_break_of_the_rest_api_would_be_seen(change):
    assert places_broken_by(change)


@pytest.mark.parametrize(
    "change",
    [
        lambda paths, schemas: paths.update({"/api/v1/jobs/{job_id}": paths.pop("/api/v1/jobs/{id}")}),
        lambda paths, schemas: schemas["JobView"]["properties"].pop("cancel_requested"),
        lambda paths, schemas: schemas["JobView"]["properties"]["kind"].update(enum=["train", "tune"]),
        lambda paths, schemas: schemas["ResourceSettings"]["properties"]["device"].pop("enum"),
    ],
)
def test_a_change_that_no_documented_program_notices_is_allowed(change):
    assert places_broken_by(change) == []


@pytest.mark.parametrize(
    ("old_name", "new_name", "is_break"),
    [
        ("tolmach run --resume", "tolmach run --continue", True),
        ("Client.add_corpus(source_language=)", "Client.add_corpus(source=)", True),
        ("Client.cancel(1: job_id)", "Client.cancel(job_id)", True),
        ("Client.cancel(1: job_id)", "Client.cancel(1: job)", False),
        ("Client.wait(on_progress=)", "Client.wait(callback=)", False),
        ("GET /deepl/v2/glossaries/{id}", "GET /deepl/v2/glossaries/{glossary_id}", False),
        ("Client.add_glossary(source_language)", "Client.add_glossary(source_language=)", False),
        ("Client.add_glossary(source_language=)", "Client.add_glossary(source_language)", True),
    ],
)
def test_only_documented_names_are_promised(old_name, new_name, is_break):
    assert bool(missing_names([old_name], [new_name], set(read(FIRST_RELEASE, "words")))) == is_break


def test_a_backup_of_the_first_release_is_restored_whole_into_the_default_project(store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(FIRST_RELEASE / "home.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    (folder / "home" / "backup.json").write_text('{"format_version": 1, "release": "0.1.0"}')
    restore_backup(store, Path(shutil.make_archive(folder / "backup", "zip", folder / "home")))

    with closing(sqlite3.connect(folder / "home" / "tolmach.db")) as old, store.transaction() as db:
        for table in (Key, File, Corpus, Job, Checkpoint, CurvePoint, Model, Version, Glossary, AuditEntry):
            (num_stored,) = old.execute(f"SELECT count(*) FROM {table.__tablename__}").fetchone()
            assert len(db.scalars(select(table).filter_by(project="default")).all()) == num_stored > 0, table
        assert keys.get(db, "admin").is_operator


@pytest.mark.slow
@each_release
def test_a_home_folder_opens_whole_translates_and_resumes(release, tmp_path):
    with tarfile.open(release / "home.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    # Without a slot, the unfinished job stays as it was stored while it is read.
    with Service(tmp_path / "home", TOLMACH_CPU_SLOTS="0", TOLMACH_GPUS="none") as service:
        for exchange in read(release, "answers"):
            path, body, old_answer = exchange["path"], exchange["body"], exchange["answer"]
            for translation in old_answer.get("translations", []):
                del translation["confidence"]  # it now estimates chrF, for which the changelog has the upgrade step
            new_answer = service.http.request("POST" if body else "GET", path, json=body).json()
            assert without_additions(old_answer, new_answer) == old_answer, path
        (job,) = service.client.jobs(name="unfinished")
    assert job["state"] == "queued"

    with Service(tmp_path / "home") as service:
        assert service.client.wait(job["id"])["result"]["updates"] == job["recipe"]["training"]["max_updates"]
        assert service.outcomes(job["id"]) == ["interrupted", "succeeded"]
        assert f"from update {job['progress']['step']}:" in service.client.logs(job["id"]).partition("attempt 2")[2]
        assert service.client.translate("unfinished", "ein Hund")["engine"] == "ctranslate2"
