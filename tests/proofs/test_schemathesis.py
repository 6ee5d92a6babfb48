import base64
import json
import os
import subprocess
from collections import Counter

import pytest

from tests.support import methods, shapes, toys
from tests.support.bare_models import transaction_of
from tests.support.service import ROOT, TOLMACH, Service
from tolmach.store.auth import people

EXAMPLES = os.environ.get("SCHEMATHESIS_EXAMPLES", "200")
# The walk through every boundary of every recipe takes minutes, and /jobs has had it.
CONFIG = '[[operations]]\ninclude-path = "/api/v1/jobs/check"\nphases.coverage.enabled = false\n'


def fill(service, phrasebook, folder):
    """Store something of every kind in the service, and return the values that name those things in each route."""
    client = service.client
    service.add_corpora(phrasebook)
    (path := folder / "bars.npz").write_bytes(shapes.corpus())
    client.add_corpus("bars", path)
    recipes = [toys.brief("toy"), shapes.recipe("wolf", shapes.WOLF | {"attention": True}, max_updates=4)]
    job, _ = [client.wait(client.submit(recipe)["id"]) for recipe in recipes]
    methods.add_models(service, folder)
    glossary = client.add_glossary("pets", {"Hund": "hound"}, source_language="de", target_language="en")
    memory = client.add_memory("approved", corpora=["val"], source_language="de", target_language="en")
    document = service.http.post(
        "/documents", params={"name": "a.txt", "model": "toy", "memory": "approved"}, content=b"Heute"
    ).json()
    pictures = [{"image": base64.b64encode(shapes.file_of(pixels)).decode()} for pixels in shapes.images(2)[0]]
    codes = service.http.post("/images/encode", json={"model": "wolf", "images": pictures}).json()["codes"]
    client.add_corpus("spare", phrasebook["val"], source_language="de", target_language="en")
    # A second project, from which `default` borrows with all that can be shared, and to which it can lend.
    service.http.post("/projects", json={"name": "agency"})
    agency = service.in_project("agency")
    agency.add_corpora(phrasebook)
    agency.client.wait(agency.client.submit(toys.brief("lent"))["id"])
    terms = {"borrower": "default", "access": "tune", "shares": ["data", "reports", "weights"]}
    agency.http.post("/models/lent/loans", json=terms).raise_for_status()
    service.http.post("/members", json={"group": "staff", "role": "read"})
    with transaction_of(service) as db:
        people.sign_in(db, people.Identity("https://id.example.org", "1", "Tester", None, ["staff"], False))
    return {
        "/": {"model": "toy", "job": job["id"], "memory": "approved", "memories": ["approved"]},
        "/jobs": {"id": job["id"], "data": {"train": "train", "valid": "val"}, "models": ["toy"]},
        "/jobs/{id}": {"name": "train/loss"},
        "/corpora": {"files": [client.upload(file)["id"] for file in phrasebook["val"]]},
        "/corpora/": {"name": "train"},
        "/corpora/{name}/images": {"name": "bars"},
        "/corpora/{name}/erase": {"name": "spare"},
        "/models": {"name": "toy", "borrower": "agency"},
        "/borrowed-models": {"lender": "agency", "name": "lent", "corpus": "train"},
        "/keys": {"project": "agency"},
        "/projects/": {"name": "agency"},
        "/people": {"id": service.http.get("/people").json()["items"][0]["id"]},
        "/glossaries": {"table": "Hund,hound"},
        "/glossaries/": {"id": glossary["id"]},
        "/memories": {"corpora": ["val"], "files": [], "options": None},
        "/memories/": {"name": "approved"},
        "/memories/{name}/imports/": {"id": memory["latest_import"]["id"]},
        "/memories/{name}/entries/": {"id": client.entries("approved")[0]["id"]},
        "/memories/{name}/suggestions/": {"id": client.suggest("approved", "Heute", "Today")["id"]},
        "/documents/{id}/segments/": {"number": 1},
        "/documents": {"id": document["id"], "name": "a.html"},
        "/language-models": {"model": "english"},
        "/images": {"model": "wolf", "images": pictures, "codes": codes},
        "/images/attention": {"images": pictures[:1]},
    }


@pytest.mark.proof
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_no_request_makes_the_server_fail(database, tmp_path, phrasebook, postgres, redis, report):
    settings = {"TOLMACH_LOG_FORMAT": "json", "TOLMACH_LOG_LEVEL": "info"}
    if database == "postgres":
        settings |= {"TOLMACH_DATABASE_URL": postgres.new_database(), "TOLMACH_BROKER_URL": redis.url}
    with Service(tmp_path / "home", **settings) as service:
        real = fill(service, phrasebook, tmp_path)
    # Without a worker, so that no made-up recipe runs, or downloads a model.
    with Service(tmp_path / "home", (TOLMACH, "serve", "--port", "0"), **settings) as service:
        options = {
            "header": f"Authorization: Bearer {service.key}",
            "checks": "not_a_server_error",
            "max-examples": EXAMPLES,
            "seed": "1",
            "request-timeout": "60",
            "generation-database": "none",
            "suppress-health-check": "all",
            "exclude-path-regex": "/events$",  # streams have no end
        }
        command = [TOLMACH.with_name("schemathesis"), "run", f"{service.url}/openapi.json", "--continue-on-failure"]
        hooks = {"SCHEMATHESIS_HOOKS": "tests.proofs.real_values", "REAL_VALUES": json.dumps(real), "PYTHONPATH": ROOT}
        command += [f"--{name}={value}" for name, value in options.items()]
        (tmp_path / "schemathesis.toml").write_text(CONFIG)
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | hooks, capture_output=True, text=True)
        (tmp_path / "schemathesis.txt").write_text(done.stdout + done.stderr)
        lines = [json.loads(line) for line in service.output().splitlines() if line.startswith("{")]
    answers = [line for line in lines if "status" in line]
    statuses = Counter(line["status"] for line in answers)
    succeeded = {(line["method"], line["route"]) for line in answers if line["status"] < 300}
    report(database=database, statuses=dict(sorted(statuses.items())), operations_that_succeeded=len(succeeded))
    assert max(statuses) < 500, done.stdout[-20_000:]
    assert done.returncode == 0, done.stdout[-20_000:]
