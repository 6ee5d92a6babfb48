"""The job form's gate, hardening and model."""

import re
from urllib.parse import quote

from playwright.sync_api import expect

from tests.support.service import only_on


@only_on("sqlite")
def test_a_gate_is_set_and_removed_without_opening_a_fold(service, trained, visit):
    recipe = "{kind: tune, name: toy, base: toy, data: {train: train}}"
    user = visit(service).sign_in(at=f"/jobs/new#recipe={quote(recipe)}")
    yaml = user.field("Recipe as YAML")
    user.sees("It is served only if it passes")
    user.field("Must be better on").select_option("val")
    expect(yaml).to_have_value(re.compile(r"gate:.*better_on: val", re.DOTALL))
    user.audit()
    user.field("Must be better on").select_option("")
    expect(yaml).not_to_have_value(re.compile("gate"))


@only_on("sqlite")
def test_a_hardening_says_what_it_will_do(service, trained, visit):
    recipe = "{kind: tune, name: toy, base: 'toy:1', data: {}, harden: {method: gradient, test: val}}"
    user = visit(service).sign_in(at=f"/jobs/new#recipe={quote(recipe)}")
    notice = user.page.get_by_role("status").filter(has_text="This job hardens a model")
    expect(notice).to_contain_text("It tunes toy:1 on sources with the replacements of words that hurt it most")
    expect(notice).to_contain_text("attacks the base, the result and any controls on the corpus “val”")
    user.unfold("Hardening")
    user.audit()
    user.field("Turned on").uncheck()
    expect(notice).to_have_count(0)


@only_on("sqlite")
def test_the_models_fields_follow_its_family(service, visit):
    recipe = "{kind: train, name: switched, data: {train: train}, model: {width: 64, num_heads: 2}}"
    user = visit(service).sign_in(at=f"/jobs/new#recipe={quote(recipe)}")
    user.unfold("Advanced settings")
    user.unfold("Model")
    expect(user.field("Number of heads")).to_have_value("2")
    user.field("Family").select_option("recurrent")
    expect(user.field("Cell")).to_be_visible()
    expect(user.field("Number of heads")).to_have_count(0)
    expect(user.field("Width")).to_have_value("64")
    expect(user.field("Recipe as YAML")).not_to_have_value(re.compile("num_heads"))
