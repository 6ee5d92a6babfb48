"""From two files to a served, tested model, without a terminal."""

import json
import os
import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.support import toys
from tests.support.service import Service

MARKUP = "<img src=x onerror=alert(1)>"
ARABIC = "يرى الكلب القطة."


@pytest.fixture
def fresh(tmp_path, postgres, redis):
    servers = {
        "TOLMACH_DATABASE_URL": postgres.new_database(),
        "TOLMACH_BROKER_URL": f"{redis.url.rpartition('/')[0]}/9",
    }
    with Service(tmp_path / "home", **servers) as service:
        yield service


@pytest.mark.slow
def test_the_whole_workflow(fresh, visit, phrasebook):
    user = visit(fresh)
    sign_in_by_link(user)
    upload_corpora(user, phrasebook)
    train(user)
    translate(user, *(toys.lines(file)[0] for file in phrasebook["val"]))
    tune(user)
    compare(user)
    attack(user)
    evaluate_and_promote(user)
    cancel(user)
    assert fresh.key not in fresh.output()


def sign_in_by_link(user):
    user.service.wait_for_output("Open the dashboard")
    user.page.goto(re.search(r"http\S+#token=\S+", user.service.output())[0])
    user.sees("No jobs yet")
    assert "token" not in user.page.url
    assert user.page.evaluate("document.cookie") == ""
    user.audit()


def upload_corpora(user, phrasebook):
    page = user.page
    user.go("Corpora")
    page.get_by_label("Drop files here").set_input_files(phrasebook["train"][::-1])
    user.press("Swap source and target")
    expect(page.get_by_role("listitem").filter(has_text="Source")).to_contain_text(".de")
    user.field("Name").fill("train")
    user.audit()
    user.press("Upload and import")
    user.sees_state("Ready")

    user.go("Corpora")
    texts = ["\n".join([MARKUP, "", ARABIC, *toys.lines(file)[:20]]) for file in phrasebook["val"]]
    dropped = page.evaluate_handle(
        """(files) => {
            const data = new DataTransfer();
            for (const [name, text] of files) data.items.add(new File([text], name));
            return data;
        }""",
        list(map(list, zip(["odd.de", "odd.en"], texts, strict=True))),
    )
    page.get_by_text("Drop files here").dispatch_event("drop", {"dataTransfer": dropped})
    user.press("Upload and import")
    user.sees("Line 2")
    expect(page.get_by_role("cell", name=MARKUP, exact=True)).to_have_count(2)
    expect(page.get_by_text(ARABIC).first).to_have_css("direction", "rtl")
    expect(user.chart("Sentences by words")).to_be_visible()
    user.audit()


def train(user):
    page, yaml = user.page, user.field("Recipe as YAML")
    user.go("Jobs")
    user.follow("New job")
    user.press("Start job")
    expect(user.field("Model name")).to_have_accessible_description(re.compile("This is required"))

    recipe = toys.recipe("first", max_updates=10**6, validate_every=100, num_validations=None, warmup_updates=50)
    yaml.fill(f"# Ours.\n{json.dumps(recipe | {'data': {'train': 'train'}})}")
    expect(user.field("Model name")).to_have_value("first")
    user.field("Model name").fill("toy")
    user.field("Validation corpus").select_option("odd")
    user.field("Minutes").fill("-1")
    expect(user.field("Minutes")).to_have_accessible_description(re.compile("greater than 0"))
    user.field("Minutes").fill("")
    user.unfold("Advanced settings")
    user.unfold("Training")
    user.field("Max updates").fill("10.000")
    user.sees("Write a whole number without dots")
    user.field("Max updates").fill("300")
    expect(yaml).to_have_value(re.compile(r"# Ours\..*toy.*odd.*300", re.DOTALL))
    user.audit()

    # Every size that the curve has on this page, which is never loaded again.
    page.evaluate("""() => {
        window.sizes = new Set();
        const note = () => sizes.add(document.querySelector("[aria-label^='Training loss by']")?.ariaLabel);
        new MutationObserver(note).observe(document.body, {subtree: true, childList: true, attributes: true});
    }""")
    user.start_job()
    user.sees_state("Succeeded")
    expect(user.chart("Training loss")).to_have_accessible_name(re.compile(", 30 points"))
    assert len(page.evaluate("[...sizes].filter(Boolean)")) > 1
    expect(user.card("Sample translations")).to_contain_text(MARKUP)
    user.audit()
    for tab, text in {"Checkpoints": "Best", "Recipe": "name: toy", "Attempts": "CPU", "Files": "recipe.yaml"}.items():
        user.pick(tab)
        user.sees(text)
    user.audit()


def translate(user, source, reference):
    page = user.page
    user.follow("Try")
    user.field("Text").fill(f"{source}\n{MARKUP} it's $HOME")
    output = user.card("Translation by toy:1")
    expect(output).to_contain_text(reference)
    page.get_by_label("Alternatives").click()
    expect(output.get_by_role("list", name="Alternatives").first.get_by_role("listitem")).not_to_have_count(0)
    page.get_by_label("Attention map").click()
    page.wait_for_url(re.compile("attention=1"))
    page.reload()
    expect(user.card("Attention of toy:1").get_by_role("columnheader", name="end")).to_be_visible()
    user.audit()

    for language, command in {"curl": ["sh", "-c"], "Python": [sys.executable, "-c"]}.items():
        user.pick(language)
        expect(user.card("From your own code").locator("pre")).to_contain_text(
            "curl '" if language == "curl" else "import"
        )
        user.press("Copy code")
        expect(page.get_by_role("button", name="Copied")).to_be_visible()
        code = page.evaluate("navigator.clipboard.readText()")
        done = subprocess.run([*command, code], env=os.environ | {"TOLMACH_KEY": user.service.key}, capture_output=True)
        assert reference in done.stdout.decode(), done.stderr

    user.pick("Markdown")
    user.field("Text").fill(f"# {source}\n\n{(source[:-1] + ', ') * 30}")
    expect(output).to_contain_text(f"# {reference}")
    expect(output).to_contain_text(f"Line 3, column 1: {source[:-1]}")
    attention = user.card("Attention of toy:1")
    expect(attention.get_by_role("columnheader", name="end")).to_have_count(1)
    with page.expect_response(lambda response: '"sentence":2' in (response.request.post_data or "")) as mapped:
        attention.get_by_label("Sentence").select_option("2")
    assert mapped.value.request.post_data_json["format"] == "markdown"
    expect(attention.get_by_role("columnheader")).to_have_count(len(mapped.value.json()["source_tokens"]))
    user.audit()


def tune(user):
    user.go("Models")
    user.follow("toy")
    user.follow("Tune")
    expect(user.field("Base model")).to_have_value("toy:1")
    user.field("Training corpus").select_option("odd")
    user.field("Minutes").fill("0.02")
    user.start_job()
    user.sees_state("Succeeded")
    user.sees("at the start")


def compare(user):
    page = user.page
    user.go("Jobs")
    expect(page.get_by_role("img", name=re.compile("^Training loss, from"))).not_to_have_count(0)
    for row in (0, 1):
        page.get_by_role("checkbox", name="Select toy").nth(row).click()
    user.audit()
    user.follow("Compare 2")
    expect(user.card("Settings")).to_contain_text("data.train")
    expect(user.card("Settings")).not_to_contain_text("model.width")
    user.pick("Tokens")
    expect(user.chart("Training loss")).to_have_accessible_name(re.compile("by tokens"))

    box = user.chart("Training loss").bounding_box()
    page.mouse.move(box["x"] + 100, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 200, box["y"] + 50, steps=3)
    page.mouse.up()
    page.wait_for_url(re.compile("zoom="))
    page.reload()
    expect(page.get_by_role("button", name="Reset zoom")).to_be_visible()
    for form, start in {"CSV": b'"series","tokens","Training loss"', "PNG": b"\x89PNG"}.items():
        with page.expect_download() as saved:
            user.press(f"Save Training loss as {form}")
        assert saved.value.path().read_bytes().startswith(start)
    user.audit()


def attack(user):
    user.go("Models")
    user.follow("toy")
    user.follow("Attack", within=user.field("Version 1"))
    user.field("Test corpus").select_option("odd")
    job = user.start_job()
    user.sees_state("Succeeded")
    result = user.service.client.job(job)["result"]
    expect(user.page.locator(".stats")).to_contain_text(f"Under attack{result['attacked']['bleu']:.1f}")
    expect(user.chart("BLEU under attack")).to_be_visible()
    worst = user.card("Worst sentences").get_by_role("listitem").first
    for text in ("source", "perturbed", "clean_output", "attacked_output"):
        expect(worst).to_contain_text(result["worst"][0][text])
    expect(worst.locator("ins").first).to_be_visible()
    user.audit()
    user.field("Find a word").fill("onerror")
    expect(user.card("Worst sentences").get_by_role("listitem")).to_contain_text([MARKUP])
    user.follow("Harden")
    user.sees("It tunes toy:1 on sources with noise")
    expect(user.field("Base model")).to_have_value("toy:1")


def evaluate_and_promote(user):
    client = user.service.client
    user.go("Models")
    user.follow("toy")
    expect(user.card("Attacks")).to_contain_text("toy-attack")
    user.follow("Evaluate")
    user.field("Test corpus").select_option("odd")
    user.start_job()
    expect(user.card("Scores").get_by_role("row", name="toy:2")).to_contain_text("p = ")
    expect(user.card("Sentences")).to_contain_text("Baseline")
    user.audit()

    user.go("Models")
    user.follow("toy")
    expect(user.field("Version 2")).to_contain_text("toy:1 → toy:2")
    user.press("Promote")
    user.audit()
    user.press("Promote now")
    expect(user.field("Version 2")).to_contain_text("Served")
    assert client.model("toy")["served_version"] == 2
    with user.page.expect_download() as saved:
        user.follow("Export")
    assert (saved.value.suggested_filename, saved.value.path().read_bytes()[:2]) == ("toy-2.zip", b"PK")
    user.press("Roll back")
    user.press("Roll back now")
    expect(user.field("Version 1")).to_contain_text("Served")
    user.audit()


def cancel(user):
    user.follow("Version 1")
    user.follow("Clone")
    yaml = user.field("Recipe as YAML")
    yaml.fill(yaml.input_value().replace("max_updates: 300", "max_updates: 1000000"))
    job = user.start_job()
    expect(user.chart("Training loss")).to_be_visible()
    user.sees("Time left")
    user.press("Cancel")
    user.press("Cancel the job")
    user.sees_state("Cancelled")
    assert user.service.client.job(job)["state"] == "cancelled"
    user.press("Resume")
    user.sees_state(re.compile("Queued|Running"))
