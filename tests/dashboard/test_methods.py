from playwright.sync_api import expect

from tests.support.service import only_on


@only_on("sqlite")
def test_diagnostics_maps_fields_and_a_language_model(service, other_models, visit):
    user = visit(service).sign_in(at=f"/jobs/{other_models[0]['id']}?all=1")
    for curve in ("Output support", "Attention support on tags", "Calibration error", "Validation tr loss"):
        expect(user.chart(curve)).to_be_visible()
    user.page.get_by_label("Attention maps").click()
    expect(user.page.get_by_role("group", name="Attention map").first).to_contain_text("language")
    expect(user.page.get_by_role("link", name="Attack")).to_have_count(0)
    user.audit()

    user.follow("Try")
    user.field("Languages").select_option("tr → tr")
    user.field("tags").fill("N;PL")
    user.field("Text").fill("moda")
    expect(user.card("Translation by forms:")).to_contain_text("modaş")
    user.page.get_by_label("Attention map", exact=True).click()
    expect(user.card("Attention of forms:")).to_contain_text("PL")
    user.audit()

    user.page.goto("/models/english")
    user.sees("Language model of en")
    user.follow("Try")
    user.field("Text").fill("<b>Today</b> the dog sees the cat.")
    expect(user.card("Scores")).to_contain_text("Perplexity")
    expect(user.page.get_by_role("cell", name="<b>Today</b>")).to_be_visible()
    user.press("Draw")
    expect(user.card("Texts that it writes").locator(".sentence")).to_have_count(5)
    user.audit()

    user.page.goto(f"/jobs/{other_models[0]['id']}")
    user.follow("Clone")
    user.unfold("Advanced settings")
    user.unfold("Tokenizer")
    expect(user.field("Field")).to_have_value("tags")
    user.field("Separator").fill("+")
    expect(user.field("Recipe as YAML")).to_contain_text("separator: +")
