import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from tolmach.store import attempts, corpora, history, jobs
from tolmach.store.attempts import ClaimLost
from tolmach.store.database import OUTAGES, Database
from tolmach.store.errors import Conflict
from tolmach.store.tables import Checkpoint, Key
from tolmach.workers import reconciler

LONG, EXPIRED = 600, -1  # leases, in seconds


def queue_job(store):
    with store.transaction() as db:
        return jobs.create(db, {"kind": "train", "name": "m"}, db.get(Key, "admin"), None).id


def do(store, action, *arguments, **options):
    with store.transaction() as db:
        return action(db, *arguments, **options)


def test_racing_workers_get_each_job_once(store):
    ids, together = [queue_job(store) for _ in range(3)], threading.Barrier(8)

    def race(worker):
        together.wait()
        return do(store, attempts.claim, str(worker), LONG)

    with ThreadPoolExecutor(8) as pool:
        won = [claim for claim in pool.map(race, range(8)) if claim]
    assert sorted((claim.job_id, claim.attempt) for claim in won) == sorted((job_id, 1) for job_id in ids)


def test_the_oldest_job_goes_first(store):
    ids = [queue_job(store) for _ in range(4)]
    assert [do(store, attempts.claim, "w", LONG).job_id for _ in ids] == ids


def test_a_reaped_attempt_can_write_nothing_more(store):
    queue_job(store)
    stale = do(store, attempts.claim, "w", EXPIRED)
    do(store, attempts.reap, 3)
    with pytest.raises(ClaimLost):
        do(store, attempts.renew, stale, LONG)
    fresh = do(store, attempts.claim, "w", LONG)
    with pytest.raises(ClaimLost):
        do(store, attempts.renew, stale, LONG)
    assert do(store, attempts.renew, fresh, LONG).attempt == 2


def test_an_owner_that_renews_before_the_reaper_comes_keeps_its_job(store):
    job_id = queue_job(store)
    do(store, attempts.renew, do(store, attempts.claim, "w", EXPIRED), LONG)
    do(store, attempts.reap, 3)
    assert do(store, jobs.get, job_id).state == "running"


def test_lost_attempts_are_capped_but_clean_shutdowns_are_free(store):
    job_id, states = queue_job(store), []
    for _ in range(3):
        with store.transaction() as db:
            attempts.finish(db, attempts.renew(db, attempts.claim(db, "w", LONG), LONG), "interrupted")
    for _ in range(2):
        do(store, attempts.claim, "w", EXPIRED)
        do(store, attempts.reap, 2)
        states.append(do(store, jobs.get, job_id).state)
    assert states == ["queued", "failed"]
    assert "lost its worker 2 times" in do(store, jobs.get, job_id).error


def test_cancelling_a_job_whose_worker_is_lost_does_not_queue_it_again(store):
    job_id = queue_job(store)
    do(store, attempts.claim, "w", EXPIRED)
    assert do(store, jobs.cancel, job_id).state == "running"
    do(store, attempts.reap, 3)
    assert do(store, jobs.get, job_id).state == "cancelled"


def test_a_cancelled_job_is_not_claimed_until_it_is_resumed(store):
    job_id = queue_job(store)
    with pytest.raises(Conflict):
        do(store, jobs.resume, job_id)
    assert do(store, jobs.cancel, job_id).state == "cancelled"
    assert do(store, attempts.claim, "w", LONG) is None
    do(store, jobs.resume, job_id)
    assert do(store, attempts.claim, "w", LONG).job_id == job_id


def test_a_new_attempt_forgets_the_metrics_after_the_last_checkpoint(store):
    job_id = queue_job(store)
    with store.transaction() as db:
        job = attempts.renew(db, attempts.claim(db, "w", LONG), EXPIRED)
        for step in (10, 20, 20, 30):
            history.add_metrics(db, job, step, {"loss": 1.0}, datetime.now(UTC))
        saved = Checkpoint(job_id=job_id, attempt=1, step=20, best=False, weights_sha256="", storage_key="")
        history.add_checkpoint(db, saved)
    do(store, attempts.reap, 3)
    do(store, attempts.claim, "w", LONG)
    assert [metric.step for metric in do(store, history.metrics, job_id)] == [10, 20]


def test_a_checkpoint_keeps_its_id_when_a_later_attempt_scores_it(store):
    same = {"job_id": queue_job(store), "step": 5, "weights_sha256": "", "storage_key": ""}
    do(store, history.add_checkpoint, Checkpoint(attempt=1, best=False, **same))
    unscored = do(store, history.last_checkpoint, same["job_id"])
    for _ in range(2):  # as after a commit whose answer was lost
        do(store, history.add_checkpoint, Checkpoint(attempt=2, best=True, score=7, **same))
    scored = do(store, history.last_checkpoint, same["job_id"])
    assert (scored.id, scored.score, scored.best) == (unscored.id, 7, True)


@pytest.mark.parametrize("empty_store", ["postgres"], indirect=True)
def test_a_worker_that_freezes_with_its_job_locked_does_not_block_the_reaper(store):
    job_id = queue_job(store)
    claim = do(store, attempts.claim, "w", EXPIRED)

    def freeze_while_reaping():
        with Database(store.database.engine.url, patience_seconds=1).transaction() as frozen:
            attempts.renew(frozen, claim, LONG)
            do(store, attempts.reap, 3)

    with pytest.raises(OUTAGES):
        freeze_while_reaping()
    assert do(store, jobs.get, job_id).state == "queued"


def test_imports_are_leased_fenced_and_capped_too(store):
    do(store, corpora.create, "c", [], "de", "en")
    stale = do(store, corpora.claim, EXPIRED)
    assert do(store, corpora.claim, LONG) is None
    do(store, corpora.reap, 2)
    assert do(store, corpora.claim, EXPIRED).attempt == 2
    assert not do(store, corpora.write_if_held, stale, state="ready")
    do(store, corpora.reap, 2)
    assert do(store, corpora.get, "c").state == "failed"


def test_after_a_sleep_the_reconciler_gives_owners_time_to_renew(store, monkeypatch):
    clock = [0]
    monkeypatch.setattr(reconciler, "time", type("Clock", (), {"time": lambda: clock[0]}))
    job_id, watchful, states = queue_job(store), reconciler.Reconciler(store), []
    do(store, attempts.claim, "w", EXPIRED)
    for clock[0] in (5000, 5010, 5020):  # the lease is 30 seconds
        watchful.run_once()
        states.append(do(store, jobs.get, job_id).state)
    assert states == ["running", "running", "queued"]
