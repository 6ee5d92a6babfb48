"""Jobs' reports. Served and raw scores are told apart wherever they are shown."""

from playwright.sync_api import expect

from tests.support.service import only_on

ON_CPU = {"resources": {"device": "cpu"}}


@only_on("sqlite")
def test_an_evaluation_says_how_it_translated_and_one_of_the_last_release_is_raw(service, trained, visit):
    terms = {"Katze": "cat", "Hund": "hound"}
    service.client.add_glossary("reported", terms, source_language="de", target_language="en")
    user = visit(service).sign_in(at="/models/toy")
    user.follow("Evaluate")
    user.field("Test corpus").select_option("val")
    user.field("Glossary").select_option("reported")
    job = service.client.wait(user.start_job())
    used, total = (job["result"]["systems"][0]["terms"][name] for name in ("used", "total"))
    expect(user.card("Scores")).to_contain_text("what the endpoint serves, with the glossary reported")
    expect(user.card("Scores")).to_contain_text(f"{used} of {total}")
    user.audit()

    kept = ("name", "model", "engine", "scores", "by_length", "warnings")
    systems = [{name: system[name] for name in kept} for system in job["result"]["systems"]]
    of_last_release = job | {"result": {"sentences": job["result"]["sentences"], "systems": systems}}
    user.page.route(f"**/api/v1/jobs/{job['id']}", lambda route: route.fulfill(json=of_last_release))
    user.page.reload()
    expect(user.card("Scores")).to_contain_text("of the raw model")


@only_on("sqlite")
def test_the_noise_report_has_the_served_scores_beside_the_raw_ones(service, trained, visit):
    noise = {"kind": "noise", "kinds": ["all_capitals", "swapped_letters"]}
    job = service.client.submit({"kind": "attack", "model": "toy", "data": {"test": "val"}, "method": noise} | ON_CPU)
    result = service.client.wait(job["id"])["result"]
    user = visit(service).sign_in(at=f"/jobs/{job['id']}")
    scores = {
        "Under attack": result["attacked"],
        "Served, clean": result["served"]["clean"],
        "Served, under noise": result["served"]["attacked"],
    }
    for label, score in scores.items():
        expect(user.page.locator(".stats")).to_contain_text(f"{label}{score['bleu']:.1f}")
    capitals = result["by_kind"]["all_capitals"]
    raw_and_served = f"{capitals['attacked']['bleu']:.1f}{capitals['served']['attacked']['bleu']:.1f}"
    expect(user.card("Damage").get_by_role("row", name="All capitals")).to_contain_text(raw_and_served)
    user.audit()


@only_on("sqlite")
def test_a_kind_without_a_report_of_its_own_shows_its_result_as_it_is(service, trained, visit):
    job = trained | {"kind": "census", "version": None, "result": {"words": 1234, "base": "none"}}
    user = visit(service).sign_in()
    user.page.route(f"**/api/v1/jobs/{job['id']}", lambda route: route.fulfill(json=job))
    user.page.goto(f"/jobs/{job['id']}")
    expect(user.card("Result")).to_contain_text("words: 1234")
