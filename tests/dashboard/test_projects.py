"""Several projects in one browser: the switcher, usage, members, loans, and what a person's role shows."""

from datetime import UTC, datetime
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from sqlalchemy import delete

from tests.dashboard.user import User
from tests.support import toys
from tests.support.bare_models import transaction_of
from tests.support.projects import project_in
from tests.support.service import only_on
from tolmach.store.auth import keys, people
from tolmach.store.tables import Person

pytestmark = only_on("sqlite")

ISSUER = "https://dashboard.example.org"


@pytest.fixture
def legal(service):
    with project_in(service, "legal") as team:
        yield team
    with transaction_of(service) as db:
        db.execute(delete(Person).filter_by(issuer=ISSUER))


def sign_in_person(user, name, groups=(), at="/"):
    """Give the browser the session of a person for whom a provider has vouched."""
    identity = people.Identity(ISSUER, name, name, f"{name}@example.org", list(groups), False)
    with transaction_of(user.service) as db:
        token = people.sign_in(db, identity)
    address = urlsplit(user.service.url)
    cookie = {"name": f"tolmach_{address.port}", "value": token, "domain": address.hostname, "path": "/api/"}
    user.page.context.add_cookies([cookie])
    user.page.goto(at)
    return user


def dialog_of(user):
    return user.page.get_by_role("dialog")


def test_the_operator_meets_projects_only_between_creating_and_deleting_a_second(service, visit, request):
    request.addfinalizer(lambda: service.http.delete("/projects/press.v2"))
    user = visit(service).sign_in(at="/settings")
    page = user.page
    expect(user.card("Characters by key")).to_contain_text("admin")
    expect(user.field("Project")).to_have_count(0)
    assert page.url == f"{service.url}/settings"
    user.audit()

    user.press("New project")
    dialog_of(user).get_by_label("Name").fill("press.v2")
    dialog_of(user).get_by_label("Storage in GB").fill("2,5")
    user.audit()
    user.press("Create project")
    page.wait_for_url("**/projects/default/settings/projects")
    row = page.get_by_role("row", name="press.v2")
    expect(row).to_contain_text("0 B of 2.5 GB")
    user.press("Limits", within=row)
    dialog_of(user).get_by_label("GPUs at once").fill("2")
    user.press("Save")
    expect(row).to_contain_text("0 of 2")
    assert service.client.project("press.v2")["max_storage_bytes"] == 2_500_000_000
    user.audit()

    user.field("Project").select_option("press.v2")
    page.wait_for_url("**/projects/press.v2/settings")
    user.follow("Audit record")
    user.sees_page("Settings")
    expect(page.get_by_role("row", name="Created the project")).to_contain_text("press.v2")
    user.audit()
    user.follow("Projects")
    user.press("Delete", within=row)
    expect(dialog_of(user).get_by_role("button", name="Delete for good")).to_be_disabled()
    dialog_of(user).get_by_label("Type its name").fill("press.v2")
    user.audit()
    user.press("Delete for good")
    page.wait_for_url(f"{service.url}/settings")
    expect(user.card("Characters by key")).to_be_visible()
    expect(user.field("Project")).to_have_count(0)


def test_each_tab_keeps_its_project_in_its_address_and_in_every_request(service, legal, visit, tmp_path):
    first = visit(service).sign_in(at="/corpora")
    first.page.wait_for_url("**/projects/default/corpora")
    second = User(first.page.context.new_page(), service)
    second.page.goto("/corpora?project=legal")
    second.sees("No corpora yet")
    requests = []
    second.page.on("request", lambda request: "/api/v1/" in request.url and requests.append(request))
    second.page.reload()

    (path := tmp_path / "train.tsv").write_text("Der Vertrag gilt.\tThe contract holds.\n")
    second.page.get_by_label("Drop files here").set_input_files(path)
    second.page.get_by_text("Import options").click()
    second.field("Source language").fill("de")
    second.field("Target language").fill("en")
    second.press("Upload and import")
    second.sees("The contract holds.")
    assert second.page.url == f"{service.url}/projects/legal/corpora/train"
    with second.page.expect_download() as download:
        second.follow("Download as TSV")
    assert "The contract holds." in download.value.path().read_text()

    second.page.goto("/projects/legal/settings/audit")
    second.field("Action").select_option("corpus.add")
    second.page.wait_for_url("**/projects/legal/settings/audit?action=corpus.add")
    assert any("/events" in request.url for request in requests)
    for request in requests:
        assert request.headers.get("tolmach-project") == "legal" or "project=legal" in request.url

    first.follow("train")
    expect(first.card("Preview").get_by_role("table")).to_be_visible()
    expect(first.page.get_by_text("The contract holds.")).to_have_count(0)
    first.field("Project").select_option("legal")
    first.page.wait_for_url("**/projects/legal/corpora")
    expect(first.page.get_by_role("main").get_by_role("link")).to_have_text(["train"])
    assert second.complaints == []

    second.page.goto("/projects/elsewhere/corpora")
    second.sees("You have no project named “elsewhere”")
    expect(second.page.get_by_role("navigation")).to_have_count(0)
    second.audit()
    second.page.close()


@pytest.mark.slow
@pytest.mark.usefixtures("trained")
def test_a_person_gets_a_role_uses_a_borrowed_model_and_is_removed(service, legal, visit):
    service.client.lend_model("toy", "legal")
    legal.http.post("/borrowed-models/default/toy/default").raise_for_status()
    operator = visit(service).sign_in(at="/projects/legal/settings/members")
    operator.field("E-mail address").fill("Agent@example.org")
    operator.press("Add member")
    member = operator.page.get_by_role("row", name="agent@example.org")
    expect(member.get_by_role("cell", name="Translate", exact=True)).to_be_visible()
    operator.field("Who").select_option("group")
    operator.field("Group").fill("lawyers")
    operator.press("Add member")
    expect(operator.page.get_by_role("row", name="lawyers")).to_contain_text("Group")
    operator.audit()

    person = sign_in_person(visit(service), "agent")
    sections = person.page.get_by_role("navigation", name="Main").get_by_role("link")
    expect(sections).to_have_text(["Translate"])
    person.field("Text").fill("Der Hund")
    expect(person.card("Translation by default/toy:")).to_contain_text("Estimated quality")
    person.sees("Ask a manager for one")
    assert "project" not in person.page.url
    person.audit()
    person.page.goto("/jobs")
    person.sees("This page needs the role “read”")

    operator.press("Change role", within=member)
    dialog_of(operator).get_by_label("Role", exact=True).select_option("read")
    operator.press("Save")
    expect(member.get_by_role("cell", name="Read", exact=True)).to_be_visible()
    person.page.reload()
    person.sees_page("Jobs")
    operator.follow("Usage")
    usage = operator.card("Characters by person").get_by_role("row", name="agent@example.org")
    expect(usage.get_by_role("cell", name="8", exact=True)).to_be_visible()
    operator.audit()

    operator.page.goto("/projects/legal/settings/people")
    row = operator.page.get_by_role("row", name="agent@example.org")
    expect(row).to_contain_text("Read in legal")
    operator.audit()
    operator.press("Remove", within=row)
    operator.press("Remove now")
    person.sees("Sign in to Tolmach")
    operator.press("Restore", within=row)
    operator.press("Restore now")
    expect(row).to_contain_text("None")
    person.complaints[:] = [text for text in person.complaints if "401" not in text]  # if a read was under way


@pytest.mark.slow
@pytest.mark.usefixtures("trained")
def test_a_model_is_lent_tuned_by_its_borrower_and_taken_back(service, legal, visit, phrasebook):
    legal.client.add_corpus("own", phrasebook["val"], source_language="de", target_language="en")
    lender = visit(service).sign_in(at="/projects/default/models/toy")
    lender.press("Lend")
    dialog_of(lender).get_by_label("Borrower").fill("legal")
    dialog_of(lender).get_by_role("checkbox", name="Reports").check()
    dialog_of(lender).get_by_role("checkbox", name="Data").check()
    lender.audit()
    lender.press("Lend now")
    expect(lender.card("Lending")).to_contain_text("With its data")
    lender.audit()

    borrower = visit(service)
    borrower.page.goto(f"/models?project=legal#token={service.http.post('/session/links').json()['token']}")
    borrower.page.wait_for_url("**/projects/legal/models")
    entry = borrower.page.get_by_role("listitem", name="default/toy")
    expect(entry).to_contain_text("sentences of val")
    expect(entry.get_by_role("link")).to_have_text(["default/toy", "Try", "Attack", "train"])
    with borrower.page.expect_download() as download:
        borrower.follow("Download train")
    assert toys.lines(phrasebook["train"][0])[0] in download.value.path().read_text()
    borrower.audit()

    borrower.follow("Try")
    borrower.page.get_by_label("Attention map").click()
    borrower.field("Text").fill("Der Hund")
    expect(borrower.page.get_by_role("table")).to_contain_text("Hund")
    borrower.sees("Tolmach-Project: legal")
    borrower.go("Keys")
    borrower.field("Own model").select_option("default/toy")
    borrower.go("Models")

    lender.press("Change terms")
    dialog_of(lender).get_by_label("Use").select_option("tune")
    lender.press("Save")
    borrower.follow("Tune")
    expect(borrower.field("Model name")).to_have_value("default-toy")
    expect(borrower.field("Base model").locator("option:checked")).to_have_text("default/toy (de → en, borrowed)")
    recipe = {"kind": "tune", "name": "tuned", "base": "default/toy", "data": {"train": "own", "valid": "own"}}
    recipe |= {"training": {"max_updates": 3, "num_validations": 1}, "resources": {"device": "cpu"}}
    legal.client.wait(legal.client.submit(recipe)["id"])
    borrower.page.goto("/projects/legal/models/tuned")
    expect(borrower.page.get_by_role("button", name="No export: borrowed weights")).to_be_disabled()
    borrower.audit()
    borrower.page.get_by_role("link", name="default/toy").click()
    borrower.sees_page("default/toy")
    expect(entry).to_contain_text("For translating and tuning")
    borrower.audit()

    borrower.press("Make default")
    borrower.press("Make it the default")
    expect(entry).to_contain_text("de → en, the default")
    borrower.press("Give back")
    borrower.press("Give back now")
    lender.sees("No other project can use this model")

    service.client.lend_model("toy", "legal")
    expect(entry).to_be_visible()
    lender.press("Take back")
    lender.press("Take back now")
    lender.sees("No other project can use this model")
    borrower.sees("This model is not lent to this project")


def test_a_key_can_expire_and_only_the_operator_is_offered_the_scope_monitor(service, legal, visit):
    with transaction_of(service) as db:
        keys.create(db, "bygone trial", ["translate"], expires_at=datetime(2020, 1, 1, tzinfo=UTC))
    operator = visit(service, timezone_id="Europe/Berlin").sign_in(at="/keys")
    expect(operator.page.get_by_role("row", name="bygone trial")).to_contain_text("Expired")
    operator.field("Name").fill("prometheus")
    operator.field("Expires").fill("2099-01-31")
    operator.page.get_by_role("checkbox", name="Monitor").check()
    operator.press("Create key")
    expect(operator.page.get_by_role("row", name="prometheus")).to_contain_text("It works until 31 Jan 2099, 23:59")
    all_keys = service.client.keys()
    (stored,) = (key for key in all_keys if key["name"] == "prometheus")
    assert (stored["expires_at"], stored["scopes"]) == ("2099-01-31T22:59:59Z", ["monitor", "translate"])
    operator.audit()
    service.client.revoke_key(stored["id"])

    legal.client.add_member("manage", group="partners")
    manager = sign_in_person(visit(service, viewport={"width": 360, "height": 700}), "partner", ["partners"], "/keys")
    expect(manager.page.get_by_role("checkbox")).to_have_count(4)
    manager.go("Settings")
    tabs = manager.page.get_by_role("navigation", name="Settings").get_by_role("link")
    expect(tabs).to_have_text(["Usage", "Members", "Audit record"])
    manager.audit()
