"""What may run side by side on Postgres, and what must still wait. SQLite has one writer at a time anyway."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from sqlalchemy import text

from tests.store.models.test_versions import start
from tests.store.rows import LONG, add_worker, create_job, do
from tests.support import toys
from tests.support.needs import eventually
from tests.workers.stage import Stage
from tolmach.api.jobs import submission
from tolmach.ml.core.signature import ModelSignature
from tolmach.ml.tasks.table import RECIPE
from tolmach.scheduler import queue
from tolmach.store import corpora, deletion, dependents
from tolmach.store.auth import keys
from tolmach.store.errors import Conflict, NotFound
from tolmach.store.jobs import inputs, jobs
from tolmach.store.models import checkpoints, models
from tolmach.store.sql import locks
from tolmach.workers import runner
from tolmach.workers.parents import advance_parents

pytestmark = pytest.mark.parametrize("store", ["postgres"], indirect=True)

TIMEOUT = 10  # seconds, after which something that should not have waited has


@pytest.fixture
def pool():
    with ThreadPoolExecutor(4) as pool:
        yield pool


def wait_until_blocked(store):
    """Return once a transaction on the store's database is waiting for a lock."""
    waiting = text("SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'")
    eventually(lambda: do(store, lambda db: db.scalar(waiting)))


def submit(store, name, corpus):
    recipe = RECIPE.validate_python({"kind": "train", "name": name, "data": {"train": corpus}})
    return submission.submit(store, recipe, do(store, keys.get, "admin"), None)


def delete_corpus(db, name):
    locks.begin_deletion(db)
    dependents.require_corpus_unneeded(db, name)
    deletion.delete_corpus(db, corpora.get(db, name))


def test_a_slow_check_holds_up_a_deletion_but_no_submission_plan_or_parent(store, pool, monkeypatch):
    is_checking, may_go_on = threading.Event(), threading.Event()

    def check(recipe, _installation):
        if recipe.name == "slow":
            is_checking.set()
            assert may_go_on.wait(TIMEOUT)

    def plan_and_advance():
        claim = do(store, queue.claim, "w", LONG)
        runner._prepare(store, claim)
        return stage.step(sweep_id)[1]

    monkeypatch.setattr(submission, "_check", check)
    monkeypatch.setattr(runner, "make_plan", lambda *_: SimpleNamespace(memories={}))
    add_worker(store, "w")
    do(store, corpora.create, "news", [], "de", "en")
    stage, search = Stage(store), {"training.learning_rate": {"low": 0.1, "high": 1}}
    sweep_id = stage.add({"kind": "sweep", "name": "m", "recipe": toys.recipe("m"), "search": search})

    slow = pool.submit(submit, store, "slow", "news")
    assert is_checking.wait(TIMEOUT)
    assert pool.submit(submit, store, "quick", "other").result(TIMEOUT).state == "queued"
    assert len(pool.submit(plan_and_advance).result(TIMEOUT)) == 2
    deleting = pool.submit(do, store, delete_corpus, "news")
    wait_until_blocked(store)
    may_go_on.set()
    with pytest.raises(Conflict, match=slow.result().id):
        deleting.result()


def test_what_would_use_a_thing_waits_for_its_deletion_and_finds_it_gone(store, pool):
    start(store, "m")
    with store.transaction() as db:
        locks.begin_deletion(db)
        pinning = pool.submit(do, store, checkpoints.pin, "m")
        wait_until_blocked(store)
        deletion.delete_versions(db, "m", None)
    with pytest.raises(NotFound):
        pinning.result()


def test_first_versions_that_are_submitted_at_once_get_their_own_numbers_and_one_spelling(store, pool, monkeypatch):
    sources, together = ["de", "de-DE", "deu", "DE"], threading.Barrier(4)

    def check(recipe, _installation):
        together.wait(TIMEOUT)
        return ModelSignature.from_pairs("text", [(recipe.data.train, "en")])

    monkeypatch.setattr(submission, "_check", check)
    list(pool.map(lambda source: submit(store, "m", source), sources))
    versions = do(store, models.get_versions, "m", None)
    assert [version.number for version in versions] == [1, 2, 3, 4]
    assert len({version.source_language for version in versions}) == 1


def test_two_jobs_can_pin_the_same_models_in_opposite_orders(store, pool):
    for name in "ab":
        start(store, name)
    halfway = threading.Barrier(2)

    def pin_both(db, names):
        for name in names:
            checkpoints.pin(db, name)
            halfway.wait(TIMEOUT)

    list(pool.map(lambda names: do(store, pin_both, names), ["ab", "ba"]))


def test_a_checkpoint_is_not_pruned_while_it_is_being_pinned_nor_afterwards(store, pool):
    job = start(store, "m")
    first = do(store, checkpoints.in_use, job.id)[0]
    with store.transaction() as db:
        user = create_job(db, {"kind": "tune", "name": "n", "base": "m", "data": {"train": "c"}})
        inputs.pin(db, user, {"base": checkpoints.pin(db, f"m@{first.id}").pinned})
        assert pool.submit(do, store, checkpoints.mark_surplus, job, [first.storage_key]).result(TIMEOUT) == []
    assert do(store, checkpoints.delete_surplus) == []
    for action in (jobs.cancel, deletion.delete_job):
        do(store, action, user.id)
    assert do(store, checkpoints.delete_surplus) == [first.storage_key]


def test_a_checkpoint_that_is_picked_twice_at_once_becomes_one_version(store, pool):
    first = do(store, checkpoints.in_use, start(store, "m").id)[0]

    def pick(db):
        return models.add_picked_version(db, checkpoints.pin(db, f"m@{first.id}")).number

    with store.transaction() as db:
        number = pick(db)
        again = pool.submit(do, store, pick)
        wait_until_blocked(store)
    assert again.result() == number == 2


def test_of_two_corpora_that_take_one_name_at_once_the_second_is_refused(store, pool):
    with store.transaction() as db:
        corpora.create(db, "news", [], "de", "en")
        second = pool.submit(do, store, corpora.create, "news", [], "de", "en")
        wait_until_blocked(store)
    with pytest.raises(Conflict, match="exists"):
        second.result()


def test_of_two_gates_that_pass_at_once_one_promotes_and_the_other_compares_again(store, pool):
    stage = Stage(store)
    stage.add(toys.recipe("m"), score=1)
    job_ids = [stage.add(toys.recipe("m") | {"gate": {"better_on": "test"}}, score=1) for _ in range(2)]
    for evaluation in [stage.step(job_id)[1][0] for job_id in job_ids]:
        stage.judge(evaluation, 20, 25, 0.001)
    list(pool.map(advance_parents, [store] * 4))
    winner, loser = (do(store, jobs.get, job_id) for job_id in job_ids)
    assert (winner.state, loser.state, stage.served()) == ("succeeded", "running", 2)
    _, comparison = do(store, jobs.children, loser)
    assert stage.compared(comparison) == ["m:2", "m:3"]
