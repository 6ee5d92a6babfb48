"""The commands about projects, members, people and loans. Most run in this process, since there are so many."""

import json
import zipfile
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from sqlalchemy import update
from typer.testing import CliRunner

from tests.support.service import only_on
from tolmach import Client, TolmachError
from tolmach.cli.main import app
from tolmach.store.auth import people
from tolmach.store.installation import Store
from tolmach.store.settings import ServiceSettings
from tolmach.store.tables import Key

pytestmark = only_on("sqlite")


@pytest.fixture
def run(service):
    """Runs a command line, and returns all that it has printed. A refusal is raised."""

    def run(line, stdin=None):
        environment = {"TOLMACH_HOME": str(service.home), "TOLMACH_PROJECT": None}  # both are put back afterwards
        result = CliRunner().invoke(app, line, input=stdin, env=environment, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    return run


@pytest.fixture
def shop(service):
    """The operator's client in a new project, `shop`."""
    service.client.create_project("shop")
    with Client(service.url, service.key, project="shop") as client:
        yield client
    with suppress(TolmachError):
        service.client.delete_project("shop")


@pytest.fixture
def service_store(service):
    store = Store(ServiceSettings(home=service.home))
    yield store
    store.database.close()


def rows(table):
    return [line.split() for line in table.splitlines()]


def test_a_project_is_limited_and_deleted_only_when_confirmed(service, shop, run):
    run("projects limit shop --gpus 2 --storage 50GB --characters-per-month 1000")
    run("projects limit shop --gpus none")
    assert "shop 0 0B of 50.0GB 0 of 1,000".split() in rows(run("projects"))
    for answer in ("y\n", "\n", ""):
        with pytest.raises(TolmachError, match="Nothing was deleted"):
            run("projects delete shop", stdin=answer)
    assert shop.project("shop")["max_storage_bytes"] == 50 * 10**9
    run("projects delete shop", stdin="shop\n")
    assert "shop" not in run("--project shop projects")  # which works though the chosen project has gone
    run("--project shop projects create shop --gpus 1")
    assert shop.project("shop")["max_gpus"] == 1
    run("projects delete shop --yes")
    assert [project["name"] for project in service.client.projects()] == ["default"]


def test_the_argument_beats_the_variable_and_advice_names_the_project(service, shop, run, monkeypatch):
    assert run("--project shop keys link").startswith(f"{service.url}/?project=shop#token=")
    assert run("keys link").startswith(f"{service.url}/#token=")
    refused = service.run("--project", "shop", "corpus", "show", "val", TOLMACH_PROJECT="default")
    assert "`tolmach --project shop corpus add`" in refused.stderr
    monkeypatch.setenv("TOLMACH_PROJECT", "shop")
    assert Client(service.url, service.key).corpora() == []
    assert Client(service.url, service.key, project="default").corpus("val")["size"] == 200


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--project '' corpus delete val", "is empty"),
        ("--project läden jobs", "No project can be named"),
        ("--project nowhere jobs", "no project named 'nowhere'"),
        ("--project default migrate", "does not act in one project"),
    ],
)
def test_a_project_that_cannot_apply_is_refused(run, line, message):
    with pytest.raises(TolmachError, match=message):
        run(line)


def test_with_one_project_no_listing_mentions_projects(run, trained):
    for line in ("corpus", "jobs", "models", "keys", "workers", "keys link"):
        assert "project" not in run(line).lower()


def test_a_key_is_made_for_a_project_and_expires(shop, run, service_store):
    assert "valid until 2999-01-01T00:00:00" in run("keys create till --scope read --project shop --expires 2999-01-01")
    (key,) = shop.keys()
    assert [key["id"], "till", "read", "valid"] == rows(run("--project shop keys"))[1][:4]
    with service_store.transaction() as db:
        expiry = datetime(2020, 1, 1, tzinfo=UTC)
        db.connection().execute(update(Key.__table__).filter_by(id=key["id"]).values(expires_at=expiry))
    (row,) = rows(run("--project shop keys"))[1:]
    assert (row[3], row[-2]) == ("expired", "2020-01-01T00:00:00")


def test_members_and_people_are_named_by_address_group_or_id(shop, run, service_store):
    run("--project shop members add Buyer@example.org --role train")
    run("--project shop members add --group buyer@example.org --role read")
    run("--project shop members add --group sales --role translate")
    with service_store.transaction() as db:
        people.sign_in(db, people.Identity("https://example.org", "buyer", "Buyer", "buyer@example.org", [], False))
    assert "train in shop" in run("people")
    assert rows(run("--project shop keys --people"))[1][1] == "buyer@example.org"

    with pytest.raises(TolmachError, match="is listed 2 times"):
        run("--project shop members remove buyer@example.org")
    run("--project shop members remove --group buyer@example.org")
    run("--project shop members remove sales")
    (member,) = shop.members()
    assert rows(run("--project shop members"))[1:] == [[member["id"], "buyer@example.org", "-", "train"]]
    run(f"--project shop members remove {member['id']}")
    assert shop.members() == []

    person = json.loads(run("people remove BUYER@example.org --json"))
    assert person["removed_at"]
    assert run(f"people restore {person['id']}") == "Restored Buyer. Roles: none.\n"


def test_a_borrower_translates_and_downloads_only_what_is_shared(service, trained, shop, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("models lend toy shop")
    assert rows(run("loans"))[1] == ["toy", "shop", "translate", "-"]
    (expected,) = service.client.translate("toy", "Hund")["translations"]
    assert service.run("--project", "shop", "translate", "default/toy", stdin=b"Hund").stdout == f"{expected['text']}\n"
    assert "`tolmach --project shop loans`" in run("--project shop models")
    for line, message in {
        "models export default/toy toy.zip": "does not share its weights",
        "corpus export default/train train.tsv": "No corpus named 'default/train' is shared",
        "models promote default/toy 1": "only on the project's own models",
    }.items():
        with pytest.raises(TolmachError, match=message):
            run(f"--project shop {line}")

    run("models lend toy shop --access tune --share weights --share data --share reports")
    (borrowed,) = rows(run("--project shop loans"))[1:]
    assert (borrowed[0], borrowed[-1]) == ("default/toy", "default/train")
    run("--project shop models export default/toy:1 toy.zip")
    assert any(name.endswith("model.safetensors") for name in zipfile.ZipFile("toy.zip").namelist())
    run("--project shop corpus export default/train borrowed.tsv")
    run("corpus export train own.tsv")
    assert (tmp_path / "borrowed.tsv").read_bytes() == (tmp_path / "own.tsv").read_bytes()

    run("models take-back toy shop")
    assert json.loads(run("--project shop loans --json")) == {"lent": [], "borrowed": []}
