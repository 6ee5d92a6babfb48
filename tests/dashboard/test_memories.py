"""Translation memories in the dashboard: their own pages, and their part in translating, keys and jobs."""

import re

import pytest
from playwright.sync_api import expect

from tests.api.protocols.test_protocols import SOURCE
from tests.dashboard.test_screens import PHONE
from tests.support.service import only_on

LANGUAGES = {"source_language": "de", "target_language": "en"}
NEAR_SOURCE = SOURCE.replace("Hund", "Mann")


@pytest.fixture
def add_memory(service):
    """Adds memories with these translations by their sources. They go afterwards, since the service is shared."""
    names = []

    def add(name, translations):
        service.http.post("/memories", json={"name": name, **LANGUAGES}).raise_for_status()
        names.append(name)
        write(service, name, translations)

    yield add
    for name in names:
        service.http.delete(f"/memories/{name}").raise_for_status()


def write(service, memory, translations):
    entries = [{"source": source, "target": target} for source, target in translations.items()]
    service.http.post(f"/memories/{memory}/entries", json={"entries": entries}).raise_for_status()


def stored(service, memory):
    entries = service.http.get(f"/memories/{memory}/entries").json()["items"]
    return {(entry["source"], entry["context"]): entry["target"] for entry in entries}


def items_of(user, label):
    return user.page.get_by_role("list", name=label, exact=True).get_by_role("listitem")


@only_on("sqlite")
def test_a_memory_is_filled_searched_corrected_exported_and_deleted(service, visit, tmp_path):
    (pairs := tmp_path / "shop.tsv").write_text("Der Korb ist leer\tThe <b>basket is empty\nZur Kasse\tCheck out\n")
    user = visit(service).sign_in(at="/memories")
    user.page.get_by_label("Drop files here").set_input_files(pairs)
    expect(user.field("Name")).to_have_value("shop")
    user.field("Source language").fill("de")
    user.field("Target language").fill("en")
    user.audit()
    user.press("Add memory")
    user.sees_page("shop")
    entries = items_of(user, "Entries")
    expect(entries).to_contain_text(["Check out", "The <b>basket is empty"])

    user.press("Add an entry")
    for label, text in {"Source": "Zur Kasse", "Translation": "Pay", "Context": "button.pay"}.items():
        user.field(label).fill(text)
    user.page.keyboard.press("Control+Enter")
    expect(entries.first).to_contain_text(re.compile("Pay.*admin.*Context: button.pay"))
    expect(user.page.get_by_role("button", name="Add an entry")).to_be_focused()
    user.press("Remove", within=entries.filter(has_text="Check out"))
    user.press("Remove for good")
    expect(entries).to_have_count(2)

    user.press("Correct", within=entries.filter(has_text="Korb"))
    user.field("Translation").fill("The cart is empty")
    user.audit()
    write(service, "shop", {f"Ware {letter}": f"Item {letter}" for letter in "ABCDEFGHIJKLMNOPQRSTU"})
    user.sees("1–20 of 23")  # so the entry in correction is now on the second page
    user.press("Save")
    expect(entries.first).to_contain_text("The cart is empty")
    assert stored(service, "shop")["Der Korb ist leer", ""] == "The cart is empty"

    user.field("Search the entries").fill("button.pay")
    expect(entries).to_have_text([re.compile("Pay")])
    user.field("Search the entries").fill("Der Korb ist voll")
    user.sees("No entry matches")
    user.pick("Similar")
    expect(entries.first).to_contain_text("75%")
    expect(entries.first.locator("ins")).to_have_text("leer")

    user.pick("Imports")
    user.field("Corpus").select_option("val")
    user.press("Fill memory")
    expect(items_of(user, "Imports")).to_contain_text([re.compile("Done.*val"), re.compile("shop.tsv.*2 pairs")])
    user.audit()
    with user.page.expect_download() as saved:
        user.follow("Export TMX")
    assert saved.value.suggested_filename == "shop.tmx"
    assert "The cart is empty" in saved.value.path().read_text(encoding="utf-8")

    user.press("Make default")
    user.press("Make it the default")
    user.sees("The default of its languages")
    user.press("Unset default")
    user.press("Unset it")
    expect(user.page.get_by_role("button", name="Make default")).to_be_visible()
    user.press("Delete")
    user.press("Delete for good")
    user.sees_page("Memories")
    expect(user.page.get_by_role("link", name="shop", exact=True)).to_have_count(0)


@only_on("sqlite")
def test_a_failed_import_says_why_and_the_memory_is_filled_again(service, visit, tmp_path):
    unit = '<tu><tuv xml:lang="de"><seg>Hund</seg></tuv><tuv xml:lang="en"><seg>dog</seg></tuv></tu>\n'
    padding = "<!-- so that it is large enough to be left to a worker -->\n" * 36_000
    (broken := tmp_path / "cut.tmx").write_text(f'<tmx><header srclang="de"/><body>{unit}{padding}<tu><tuv')
    user = visit(service, **PHONE).sign_in(at="/memories")
    user.page.get_by_label("Drop files here").set_input_files(broken)
    user.field("Source language").fill("de")
    user.field("Target language").fill("en")
    user.press("Add memory")
    user.sees_state("Failed")
    expect(user.page.get_by_role("alert")).to_contain_text(service.http.get("/memories/cut").json()["error"])
    user.audit()
    user.field("Corpus").select_option("val")
    user.press("Fill memory")
    user.sees_state("Ready")
    expect(items_of(user, "Entries").first).to_be_visible()
    user.audit()
    user.leave()
    service.http.delete("/memories/cut").raise_for_status()


@only_on("sqlite")
def test_a_correction_counts_at_once_is_charted_and_leaves_no_text_after_sign_out(service, trained, add_memory, visit):
    add_memory("pets", {SOURCE: "Our <i>own wording."})
    user = visit(service).sign_in(at="/memories/pets?tab=editing")
    user.sees("Nothing has been reviewed yet")
    user.page.goto("/translate?model=toy")
    user.field("Memory").select_option("pets")
    user.field("Context").fill("kennel.title")
    user.field("Text").fill(NEAR_SOURCE)
    card = user.card("Translation by toy:")
    expect(card).to_contain_text("From the model")
    expect(card).to_contain_text(re.compile(r"Estimated quality: 0\.\d\d"))
    match = items_of(user, "Matches in the memory").first
    expect(match).to_contain_text("Our <i>own wording.")
    expect(match.locator("ins")).to_have_text("Hund")
    expect(user.card("From your own code")).to_contain_text('"memory":"pets","context":"kennel.title"')

    user.press("Correct")
    user.field("Your translation").fill("Just as we say it.")
    user.audit()
    user.press("Save to memory")
    expect(card).to_contain_text("From the memory")
    expect(card.locator(".sentence").first).to_have_text("Just as we say it.")
    assert stored(service, "pets")[NEAR_SOURCE, "kennel.title"] == "Just as we say it."
    assert "kennel" not in user.page.url

    user.page.goto("/memories/pets?tab=editing")
    expect(user.chart("Segments reviewed")).to_be_visible()
    (day,) = service.http.get("/memories/pets/editing").json()["items"]
    with user.page.expect_download() as saved:
        user.press("Save Segments reviewed as CSV")
    assert f'"All",{day["day"]},1' in saved.value.path().read_text(encoding="utf-8")
    user.audit()

    assert "kennel.title" in user.page.evaluate("JSON.stringify(sessionStorage)")
    user.press("Sign out admin")
    user.page.wait_for_url(f"{service.url}/")
    user.sees_page("Sign in to Tolmach")
    assert "kennel.title" not in user.page.evaluate("JSON.stringify(sessionStorage)")
    user.complaints[:] = [complaint for complaint in user.complaints if "401" not in complaint]  # a request under way


@only_on("sqlite")
def test_a_key_gets_its_default_memory_and_its_suggestions_wait_for_a_writer(service, trained, add_memory, visit):
    add_memory("house", {SOURCE: "The old wording."})
    admin = visit(service).sign_in(at="/keys")
    admin.field("Name").fill("freelancer")
    admin.field("Default memory").select_option("house")
    admin.press("Create key")
    key = admin.page.get_by_role("status").locator("code").inner_text()

    freelancer = visit(service).sign_in(key, at=f"/translate?model=toy#text={SOURCE}")
    card = freelancer.card("Translation by toy:")
    expect(card).to_contain_text("With the memory house")
    freelancer.press("Suggest a correction")
    freelancer.field("Your translation").fill("The new wording.")
    freelancer.press("Suggest")
    freelancer.sees("Your suggestion counts once")
    for source in ("Unsinn", "Tippfehler"):
        service.http.post("/memories/house/suggestions", json={"source": source, "target": "tpyo"}).raise_for_status()
    assert stored(service, "house") == {(SOURCE, ""): "The old wording."}

    reader_key = service.client.create_key("reader of memories", ["read"])["key"]
    reader = visit(service).sign_in(reader_key, at="/memories/house")
    for tab, shown in {"Entries": "The old wording.", "Suggestions (3)": "Unsinn", "Imports": "Nothing has"}.items():
        reader.pick(tab)
        reader.sees(shown)
        expect(reader.page.get_by_role("main").get_by_role("button")).to_have_count(0)
    reader.leave()

    admin.go("Memories")
    admin.follow("3 suggestions")
    suggestions = items_of(admin, "Suggestions")
    expect(suggestions.first).to_contain_text("freelancer")
    expect(suggestions.first.locator("del, ins")).to_have_text(["old", "new"])
    admin.audit()
    admin.press("Accept", within=suggestions.filter(has_text="freelancer"))
    admin.press("Reject", within=suggestions.filter(has_text="Unsinn"))
    admin.press("Edit", within=suggestions.filter(has_text="Tippfehler"))
    admin.field("Translation").fill("typo")
    admin.press("Accept as edited")
    admin.sees("No suggestion is waiting")
    assert stored(service, "house") == {(SOURCE, ""): "The new wording.", ("Tippfehler", ""): "typo"}

    admin.go("Keys")
    row = admin.page.get_by_role("row", name="freelancer")
    expect(row).to_contain_text("with house")
    admin.press("Memories", within=row)
    row.get_by_label("Default memory", exact=True).select_option("")
    admin.press("Save")
    expect(row).not_to_contain_text("with house")
    admin.page.goto("/settings/audit?action=memory.accept")
    expect(admin.page.get_by_role("row", name="Accepted a suggestion house")).to_have_count(2)


@only_on("sqlite")
def test_a_memory_leads_to_its_tuning_and_is_reported_in_an_evaluation(service, trained, phrasebook, add_memory, visit):
    first_source = phrasebook["val"][0].read_text(encoding="utf-8").splitlines()[0]
    add_memory("gains", {first_source: "Our own wording."})
    user = visit(service).sign_in(at="/memories/gains")
    user.follow("Tune on its gains")
    expect(user.field("Memory to learn")).to_have_value("gains")
    expect(user.field("Base model")).not_to_have_value("")
    user.sees("A tuning on a memory always has a gate")
    expect(user.field("Memory to learn")).to_have_attribute("aria-invalid", "true")  # it has gained too little
    user.unfold("Hints")
    user.pick("Chosen")
    user.page.get_by_role("checkbox", name="Terms").check()
    expect(user.field("Recipe as YAML")).to_have_value(re.compile(r"hints:\W+terms"))
    user.audit()

    user.pick("Evaluate")
    user.field("Models 1").select_option("toy")
    user.field("Test corpus").select_option("val")
    user.field("Memory").select_option("gains")
    job = user.start_job()
    user.sees_state("Succeeded")
    result = service.client.job(job)["result"]
    from_memory = result["systems"][0]["from_memory"]
    assert from_memory > 0
    expect(user.card("Scores")).to_contain_text("The memory gains gave 1 entry.")
    expect(user.card("Scores")).to_contain_text(f"{from_memory} of {result['sentences']}")
    user.field("Find a word").fill("Our own wording")
    expect(user.card("Sentences").get_by_role("listitem").first).to_contain_text("From the memory")
