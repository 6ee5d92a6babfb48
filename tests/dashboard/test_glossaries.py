"""Editing a glossary on its page."""

from playwright.sync_api import expect

from tests.support.service import only_on


def fill(user, values):
    for label, value in values.items():
        user.field(label).fill(value)
    user.page.keyboard.press("Enter")


@only_on("sqlite")
def test_terms_are_added_changed_forbidden_and_removed(service, visit):
    client = service.client
    glossary = client.add_glossary("edited", {"Hund": "hound"}, source_language="de", target_language="en")["id"]
    user = visit(service).sign_in(at=f"/translate/glossaries/{glossary}")
    cells = user.page.get_by_role("cell")
    fill(user, {"Term": "Katze", "Translation": "<b>tabby", "Forbidden translations": "puss | kitty"})
    expect(cells).to_contain_text(["Hund", "Katze", "<b>tabby", "pusskitty"])
    expect(user.field("Term")).to_have_value("")
    fill(user, {"Forbidden translations": "Hound"})
    expect(user.page.get_by_role("alert")).to_contain_text("requires 'hound', which row 3 forbids")
    user.forgive("422")

    user.press("Edit Hund")
    expect(user.field("Term")).to_be_focused()
    user.audit()
    fill(user, {"Translation": "cur"})
    expect(cells.nth(1)).to_have_text("cur")
    user.press("Remove Katze")
    user.sees("“Katze” has been removed.")
    assert client.glossary_entries(glossary) == {"Hund": "cur"}
    user.press("Undo")
    expect(cells).to_contain_text(["Hund", "Katze"])
    assert client.forbidden_terms(glossary) == [("Katze", "puss"), ("Katze", "kitty")]

    user.press("Edit Hund")
    client.edit_glossary(glossary, {"Hund": "mutt"})
    expect(cells.nth(1)).to_have_text("mutt")
    fill(user, {"Translation": "pooch"})
    expect(user.page.get_by_role("alert")).to_contain_text("changed or deleted since it was read")
    user.forgive("409")
    user.leave()
    client.delete_glossary(glossary)


@only_on("sqlite")
def test_a_multilingual_glossary_is_pasted_searched_and_edited(service, visit):
    user = visit(service).sign_in(at="/translate/glossaries")
    user.page.get_by_label("Multilingual").check()
    user.field("Name").fill("termbase")
    user.field("Terms").fill("English\tGerman\tFrench\ncart\tKorb\tpanier\nshop\t\tboutique")
    user.press("Add glossary")
    user.sees("en ↔ de ↔ fr")
    user.field("Search the glossary").fill("BOUT")
    expect(user.page.get_by_role("cell")).to_have_text(["shop", "", "boutique", ""])
    user.press("Edit shop")
    fill(user, {"Term in de": "Laden"})
    expect(user.page.get_by_role("cell", name="Laden")).to_be_visible()
    user.audit()
    entries = service.client.glossary_entries("termbase", source_language="fr", target_language="de")
    assert entries == {"panier": "Korb", "boutique": "Laden"}
    user.leave()
    service.client.delete_glossary("termbase")
