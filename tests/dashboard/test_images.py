from playwright.sync_api import expect

from tests.support import shapes
from tests.support.service import only_on


@only_on("sqlite")
def test_from_a_corpus_of_images_to_the_operations(service, image_models, visit):
    user = visit(service).sign_in(at="/corpora/bars")
    expect(user.card("Preview").locator("figure", has_text="<b>lying")).to_have_count(20)
    user.audit()
    user.follow("Train PixelCNN")
    user.unfold("Advanced settings")
    user.unfold("Model")
    user.field("Number of components").fill("3")
    expect(user.field("Recipe as YAML")).to_contain_text("num_components: 3")
    expect(user.page.get_by_role("list", name="Errors")).to_have_count(0)

    user.page.goto(f"/jobs/{image_models[0]['id']}")
    expect(user.chart("Validation bits per dimension")).to_be_visible()
    for sheet in ("samples", "switches"):
        expect(user.page.get_by_alt_text(f"Grid of {sheet}")).to_have_js_property("naturalWidth", 78)
    user.audit()

    user.follow("Try")
    user.press("Draw")
    expect(user.card("Images that it draws").get_by_role("img")).to_have_count(8)
    files = [
        {"name": "a.png", "mimeType": "image/png", "buffer": shapes.file_of(pixels)} for pixels in shapes.images(2)[0]
    ]
    user.page.locator("input[type=file]").set_input_files(files)
    for card, count in {"Encoded and decoded": 4, "Switched": 2, "From one to the other": 25, "Attention": 8}.items():
        expect(user.card(card).get_by_role("img")).to_have_count(count)
    user.audit()
    user.field("Model").select_option("pixels")
    expect(user.card("Your images").get_by_role("img")).to_have_count(0)  # or the file would go to the other model
    user.page.locator("input[type=file]").set_input_files(files[:1])
    expect(user.card("Your images").get_by_text("bits per dimension")).to_contain_text(".")
    expect(user.card("Encoded and decoded")).to_have_count(0)
