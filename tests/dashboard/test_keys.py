"""The Keys screen, numbers as people type them, and the documents of all keys."""

import re
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.support.service import only_on

pytestmark = only_on("sqlite")

PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True}


def limits_of(service, key):
    all_keys = service.client.keys()
    (stored,) = (listed for listed in all_keys if listed["id"] == key["id"])
    return stored["requests_per_minute"], stored["characters_per_month"]


def test_the_limits_dialog_saves_only_what_is_typed_and_reads_it_as_meant(service, visit):
    key = service.client.create_key("rationed", ["translate"], requests_per_minute=60, characters_per_month=500)
    user = visit(service).sign_in(at="/keys")
    row, dialog = user.page.get_by_role("row", name="rationed"), user.page.get_by_role("dialog")
    rate, quota = dialog.get_by_label("Requests a minute"), dialog.get_by_label("Characters a month")

    for abandon in (lambda: user.press("Go back"), lambda: user.page.keyboard.press("Escape")):
        user.press("Limits", within=row)
        rate.fill("")
        abandon()
        expect(row.get_by_label("Requests a minute")).to_have_value("60")

    user.press("Limits", within=row)
    quota.fill("1.5 million")
    user.press("Save")
    expect(dialog).to_contain_text("Characters a month: give a whole number")
    assert limits_of(service, key) == (60, 500)

    service.client.limit_key(key["id"], requests_per_minute=90)  # another admin, while the dialog is open
    quota.fill("")
    quota.press_sequentially("1.000.000")
    expect(dialog).to_contain_text("Read as 1,000,000.")
    user.press("Save")
    expect(dialog).to_be_hidden()
    assert limits_of(service, key) == (90, 1_000_000)


def test_the_job_form_does_not_read_ten_thousand_as_ten(service, visit):
    recipe = "{kind: train, name: dotted, data: {train: train}}"
    user = visit(service).sign_in(at=f"/jobs/new#recipe={quote(recipe)}")
    user.unfold("Advanced settings")
    user.unfold("Training")
    user.field("Max updates").fill("10.000")
    expect(user.field("Max updates")).to_have_accessible_description(re.compile("without dots, such as 10000"))


@pytest.mark.slow
@pytest.mark.usefixtures("trained")
def test_a_key_is_made_limited_and_revoked_on_a_phone_without_scrolling_sideways(service, visit):
    name = "a_kiosk_whose_name_has_no_place_at_which_to_break"
    user = visit(service, **PHONE).sign_in(at="/keys")
    user.field("Name").fill(name)
    user.field("Own model").select_option("toy")
    user.press("Create key")
    row = user.page.get_by_role("row", name=name)
    expect(row).to_contain_text("only toy")
    table = user.page.get_by_role("group", name="Keys", exact=True)
    assert table.evaluate("(table) => table.scrollWidth <= table.clientWidth")
    assert row.get_by_text(name, exact=True).bounding_box()["width"] > 250  # and not a few letters to a line
    user.audit()

    user.press("Limits", within=row)
    user.page.get_by_role("dialog").get_by_label("Characters a month").fill("5 000")
    user.audit()
    user.press("Save")
    expect(row).to_contain_text("0 of 5,000 characters this month")
    user.press("Revoke", within=row)
    user.press("Revoke for good")
    expect(row).to_contain_text("Revoked")


@pytest.mark.slow
@pytest.mark.usefixtures("trained")
def test_an_admin_sees_who_has_sent_each_document(service, visit):
    sender = service.http_with(service.client.create_key("mailroom", ["translate"])["key"])
    sender.post("/documents", params={"name": "circular.txt", "model": "toy"}, content="Der Hund")
    user = visit(service).sign_in(at="/translate/documents")
    user.pick("All keys")
    entry = user.card("All documents").get_by_role("listitem").filter(has_text="circular.txt")
    expect(entry).to_contain_text("sent by mailroom")
    user.audit()
    user.pick("This key")
    expect(user.card("Your documents")).to_be_visible()
    expect(user.page.get_by_text("circular.txt", exact=True)).to_have_count(0)
