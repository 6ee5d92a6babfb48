"""What the dashboard says of versions, their scores and their gates."""

import pytest
from playwright.sync_api import expect

from tests.support import toys
from tests.support.service import only_on

pytestmark = only_on("sqlite")

CHECK = {"corpus": "val", "passed": True, "warnings": []}


def show_with(user, job, **result):
    """Open the job's page as if its result had these parts."""
    changed = job | {"result": job["result"] | result}
    user.page.unroute(f"**/api/v1/jobs/{job['id']}")
    user.page.route(f"**/api/v1/jobs/{job['id']}", lambda route: route.fulfill(json=changed))
    user.page.goto(f"/jobs/{job['id']}")


def test_only_a_version_that_was_checked_on_unseen_sentences_has_passed_its_gate(service, trained, visit):
    user = visit(service).sign_in()
    for promoted, checks, texts in [
        (True, [CHECK | {"left_out": {}}], ["Passed its gate"]),
        (True, [], ["Served without any check"]),
        (True, [CHECK | {"warnings": ["All are seen."]}], ["from an earlier release", "val: All are seen."]),
        (False, [CHECK | {"left_out": {}, "passed": False}], ["Held back by its gate"]),
    ]:
        show_with(user, trained, gate={"promoted": promoted, "against": "toy:1", "reason": "So.", "checks": checks})
        for text in texts:
            user.sees(text)
        expect(user.page.get_by_text("Passed its gate")).to_have_count(texts.count("Passed its gate"))


def test_a_base_that_has_won_is_not_called_hardened_and_its_domain_is_reported(service, trained, visit):
    user, scores = visit(service).sign_in(), {"bleu": 30, "chrf": 50}
    row = {"job": trained["id"], "clean": scores, "attacked": scores}
    report = {"corpus": "val", "sentences": 95, "left_out": {"validated_on": 105}, "attack": {"kind": "noise"}}
    domain = {"corpora": ["val"], "pairs": 200, "before": {"bleu": 41}, "after": {"bleu": 38.6}}
    base = {"score": 30, "won": True, "domain": domain, "replayed": [{"corpus": "train", "pairs": 500}]}
    show_with(user, trained, base=base, hardening=report | {"models": {"base": row, "hardened": row | {"step": 0}}})
    expect(user.card("Hardening")).to_contain_text("Base, kept as the best")
    expect(user.card("Hardening")).not_to_contain_text("Hardened")
    user.sees("95 unseen sentences. Left out: 105 used to choose the checkpoint.")
    user.sees("On 200 pairs of val, BLEU went from 41.0 to 38.6. Each epoch replayed 500 pairs of train.")


def test_a_best_score_that_is_an_averages_says_so(service, trained, visit):
    model = service.client.model("toy")
    model["versions"][0]["averaged"] = True
    user = visit(service).sign_in()
    user.page.route("**/api/v1/models/toy", lambda route: route.fulfill(json=model))
    user.page.goto(f"/jobs/{trained['id']}")
    user.sees(
        "On 200 sentences of val. It is the score of the average of the best checkpoints, so it is not on the curve."
    )


def test_scores_side_by_side_say_what_they_are_of(service, trained, visit):
    job = service.client.job(trained["id"])
    learned = {"corpora": ["few"], "part": "trained_on", "size": 20}
    learned["description"] = "20 sentences of few, which it trained on"
    corrected = job | {
        "id": "0123456789ab",
        "name": "corrected",
        "metric": "chrf",
        "validation": learned,
        "version": None,
    }
    job["metric"] = "bleu"
    user = visit(service).sign_in()
    user.page.route("**/api/v1/jobs?*", lambda route: route.fulfill(json={"items": [job, corrected], "total": 2}))
    user.page.route("**/metrics?*", lambda route: route.fulfill(json={}))
    for shown in (job, corrected):
        user.page.route(f"**/api/v1/jobs/{shown['id']}", lambda route, _, shown=shown: route.fulfill(json=shown))
    user.page.goto("/jobs")
    expect(user.page.get_by_role("cell", name="BLEU on 200 sentences of val")).to_be_visible()
    expect(user.page.get_by_role("cell", name="chrF on 20 sentences of few, which it trained on")).to_be_visible()
    user.audit()
    user.page.goto(f"/compare?jobs={job['id']}_{corrected['id']}")
    user.sees("They are of different metrics. They were measured on different data. A score on training pairs")
    expect(user.page.get_by_role("row", name="Measured on")).to_contain_text("20 sentences of few, which it trained on")
    user.page.goto(f"/compare?jobs={job['id']}")
    expect(user.page.get_by_role("row", name="Measured on")).to_contain_text("200 sentences of val")
    expect(user.page.get_by_text("These scores do not compare")).to_have_count(0)


@pytest.mark.slow
def test_a_job_says_what_is_served_and_a_reused_name_starts_afresh(service, trained, visit):
    client, recipe = service.client, toys.brief("reborn", max_updates=2, num_validations=2)
    job = client.wait(client.submit(recipe | {"gate": {"better_on": "val"}})["id"])
    user = visit(service).sign_in(at=f"/jobs/{job['id']}")
    user.sees("Its gate could not judge it")
    user.sees("Version 1 is not served")
    user.audit()
    user.press("Promote")
    user.sees("It has not passed its gate.")
    user.press("Promote now")
    user.sees("It answers requests for reborn. It is not the default for its languages.")
    expect(user.page.get_by_role("button", name="Make default")).to_be_visible()

    user.page.goto(f"/jobs/{job['id']}?tab=checkpoints")
    user.page.get_by_role("button", name="Make a version").first.click()
    user.press("Make the version")
    user.follow("Version 2")
    entry = user.page.get_by_role("listitem", name="Version 2")
    expect(entry).to_contain_text(
        f"Measured on {job['result']['valid_pairs']} sentences of the validation half of val."
    )
    expect(entry).to_contain_text("It compares with version 1.")
    user.audit()

    evaluation = {"kind": "evaluate", "name": "of-the-first", "models": ["reborn"], "data": {"test": "val"}}
    client.wait(client.submit(evaluation | {"metrics": ["chrf"], "search": {"beam_size": 1}})["id"])
    expect(user.card("Evaluations")).to_contain_text("of-the-first")
    user.go("Jobs")
    client.delete_model("reborn")
    client.wait(client.submit(recipe)["id"])
    user.page.goto("/models/reborn")
    expect(user.card("Evaluations")).to_contain_text("None yet.")
    user.go("Jobs")
    client.delete_model("reborn")
