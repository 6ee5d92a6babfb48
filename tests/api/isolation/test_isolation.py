"""Another project's things do not exist for a caller: no route shows them, hints at them or changes them."""

import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.api.isolation.requests import delete, get, patch, routes_of
from tests.api.isolation.routes import REQUESTS
from tests.api.isolation.walk import WALKERS, Secrets, Walk, Walker
from tolmach.api.app import create_app
from tolmach.store.installation import Store
from tolmach.store.settings import ServiceSettings


def test_the_walk_knows_every_route(tmp_path):
    routes = routes_of(create_app(Store(ServiceSettings(home=tmp_path))))
    walked = {request.route for request in REQUESTS}
    unknown, gone = sorted(routes - walked), sorted(walked - routes)
    assert not unknown, f"Add a request to tests/api/isolation/routes.py for each of {unknown}."
    assert not gone, f"Remove the requests from tests/api/isolation/routes.py for {gone}."


def walk_everywhere(walker, secret_project, is_thorough):
    """Walk all routes in all ways, and require that nothing leaks or changes. Return the answers about own things."""
    rows, files = secret_project.rows(), secret_project.files()
    walk = Walk(walker, secret_project, is_thorough)
    walk.ask_for_secret_things()
    if is_thorough or walker.name in {"manage", "nobody"}:  # a project is refused before the scope is looked at
        walk.ask_in_secret_project()
    answers = walk.ask_for_own_things()
    secret_project.installation.settle()

    assert not walk.faults, "\n".join(map(str, walk.faults))
    assert secret_project.rows() == rows
    assert secret_project.files() == files
    assert not Secrets(secret_project).found_in(repr(walker.project.rows()).encode())
    return answers


def require_that_all_have_acted(answers):
    """Fail for a line of the table that is refused for a mistake of its own, because that would prove nothing."""
    surprises = [
        f"{request} gets {answer}"
        for request, answer in zip(REQUESTS, answers, strict=True)
        if (answer.status if answer.status >= 400 else None) != request.refused
    ]
    assert not surprises, "\n".join(surprises)


# So many requests must succeed, or the walker is not who it should be. For the admin key, each line says if it must.
MIN_SUCCESSES = {
    "translate": 30,
    "read": 65,
    "train": 90,
    "manage": 110,
    "train key": 65,
    "read key": 45,
    "translate key": 55,
    "monitor key": 12,
    "key for one model": 85,
    "nobody": 8,
}
SLOW_WALKERS = {"train key", "read key", "translate key"}  # other walkers may do all that these may


@pytest.mark.parametrize(
    "walker_name", [pytest.param(name, marks=[pytest.mark.slow] if name in SLOW_WALKERS else []) for name in WALKERS]
)
def test_no_caller_of_another_project_finds_or_changes_anything_of_default(two_projects, walker_name):
    default, other = two_projects
    is_thorough = walker_name == "admin key"  # an admin key gets furthest into every route
    answers = walk_everywhere(Walker(other, walker_name), default, is_thorough)
    if walker_name == "admin key":
        require_that_all_have_acted(answers)
    else:
        assert sum(answer.status < 400 for answer in answers) >= MIN_SUCCESSES[walker_name]


def test_an_admin_of_default_finds_and_changes_nothing_of_another_project(two_projects):
    default, other = two_projects
    require_that_all_have_acted(walk_everywhere(Walker(default, "admin key"), other, is_thorough=False))


def test_the_walk_finds_the_secrets_and_the_changes_in_the_walkers_own_project(two_projects):
    project, _ = two_projects
    rows, files = project.rows(), project.files()
    walk = Walk(Walker(project, "admin key"), secret_project=project)
    walk.ask_for_own_things()

    leaks = {(fault.request.route, secret) for fault in walk.faults for secret in fault.leaked}
    assert leaks >= {
        ("GET /api/v1/corpora/train/export", project.word),
        ("GET /api/v1/models/news/export", project.word),  # within a zip archive
        ("GET /api/v1/memories/approved/export", project.word),
        ("GET /api/v1/events", project.things["running_job"]),
        ("GET /api/v1/workers", project.things["running_job"]),
        ("GET /deepl/v2/languages", project.language),
    }
    assert project.rows() != rows
    assert project.files() != files


def test_jobs_read_their_own_projects_things_under_equal_names(two_projects):
    for project, other in (two_projects, reversed(two_projects)):
        files, secrets = project.files(), Secrets(other)
        assert not secrets.found_in(repr(project.rows()).encode())
        assert not {key for key, content in files.items() if secrets.found_in(content)}
        for job in ("training_job", "attack_job", "spare_job"):
            outputs = [content for key, content in files.items() if key.startswith(f"jobs/{project.things[job]}/")]
            assert any(project.word.encode() in content for content in outputs)


def test_the_number_of_another_projects_entry_names_nothing(two_projects):
    """The walk cannot try this, because a number is no secret that it could misspell."""
    default, other = two_projects
    rows, walker = default.rows(), Walker(other, "admin key")
    path = f"/memories/approved/entries/{default.things['entry']}"
    assert [walker.send(request).status for request in (patch(path, {"target": "dog"}), delete(path))] == [404, 404]
    assert default.rows() == rows


def test_counts_leave_the_other_project_out(two_projects):
    for project in two_projects:
        walker = Walker(project, "read key")
        metrics = text_string_to_metric_families(walker.send(get("/metrics", root="")).body.decode())
        (jobs,) = (family for family in metrics if family.name == "tolmach_jobs")
        assert sum(sample.value for sample in jobs.samples) == len(project.rows()["jobs"])
        assert project.get(f"/jobs/{project.things['queued_job']}")["waiting"]["position"] == 1
        assert project.get(f"/projects/{project.name}")["usage"]["gpus"] == 1


def test_the_stream_of_changes_is_silent_about_the_other_project(two_projects):
    default, other = two_projects
    headers = {"Authorization": f"Bearer {other.keys['read key']}"}
    with other.installation.http.stream("GET", "/api/v1/events", headers=headers) as stream:
        events = (json.loads(line.removeprefix("data: ")) for line in stream.iter_lines() if line.startswith("data: "))
        next(events)
        default.add_corpus("unseen")
        default.post(f"/jobs/{default.things['queued_job']}/cancel")
        default.post("/models/news/promote", {"version": 2})
        default.post("/memories/approved/entries", {"entries": [{"source": "Maus", "target": "mouse"}]})
        other.post("/keys", {"name": "seen", "scopes": ["read"]})
        assert next(events) == ["keys"]
