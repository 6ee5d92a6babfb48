"""Devices and the queue, on declared inventories."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.store.rows import EXPIRED, LONG, add_worker, do, queue_job
from tolmach.scheduler import queue
from tolmach.store.jobs import attempts, jobs, workers
from tolmach.store.jobs.attempts import ClaimLost


def claim(store, worker, lease=LONG):
    return do(store, queue.claim, worker, lease)


def allocations(store, claimed):
    return [(node.worker, node.gpus) for node in do(store, attempts.nodes, claimed.job_id, claimed.attempt)]


def finish(store, claimed):
    with store.transaction() as db:
        attempts.finish(db, attempts.renew(db, claimed, LONG), "succeeded")
        attempts.release(db, claimed)


def reasons(store):
    return {decision.job.id: decision.reason for decision in do(store, queue.decisions)}


def race(store, names):
    together = threading.Barrier(len(names))

    def run(name):
        together.wait()
        return claim(store, name)

    with ThreadPoolExecutor(len(names)) as pool:
        return [won for won in pool.map(run, names) if won]


def test_four_gpus_run_four_jobs_and_the_fifth_takes_the_first_that_is_free(store):
    add_worker(store, "w", "0123")
    ids = [queue_job(store) for _ in range(5)]
    won = race(store, ["w"] * 6)
    assert sorted(allocations(store, claimed) for claimed in won) == [[("w", [gpu])] for gpu in "0123"]
    assert reasons(store) == {ids[4]: "It needs a GPU on one worker, and other jobs are in the way."}
    finish(store, won[2])
    assert allocations(store, claim(store, "w")) == allocations(store, won[2])


@pytest.mark.parametrize(
    ("gpu", "hosts", "running"), [("0", "aa", 1), ("0", "ab", 2), ("GPU-1f", "ab", 1)], ids=["machine", "two", "uuid"]
)
def test_workers_that_offer_the_same_gpu_do_not_share_it(store, gpu, hosts, running):
    for name, host in zip("vw", hosts, strict=True):
        add_worker(store, name, [gpu], host=host)
        queue_job(store)
    assert len(race(store, "vw")) == running


def test_a_gpu_is_not_given_away_until_the_processes_of_its_ended_job_have_gone(store):
    add_worker(store, "w", "0")
    queue_job(store)
    stale = claim(store, "w")
    with store.transaction() as db:
        attempts.finish(db, attempts.renew(db, stale, LONG), "interrupted")
    assert claim(store, "w") is None
    do(store, attempts.release, stale)
    assert claim(store, "w").attempt == 2


def test_priority_goes_before_age(store):
    add_worker(store, "w", cpu_slots=9)
    ids = [queue_job(store, priority=priority) for priority in (0, -1, 5, 0, 5)]
    expected = [ids[n] for n in (2, 4, 0, 3, 1)]
    assert [(decision.position, decision.job.id) for decision in do(store, queue.decisions)] == list(
        enumerate(expected, 1)
    )
    assert [claim(store, "w").job_id for _ in ids] == expected


def test_small_jobs_do_not_starve_a_large_one_but_use_what_it_does_not_need(store):
    add_worker(store, "big", "01")
    queue_job(store)
    first = claim(store, "big")
    large, small, on_cpu = queue_job(store, processes=2), queue_job(store), queue_job(store, device="cpu")
    assert (claim(store, "big").job_id, claim(store, "big")) == (on_cpu, None)
    assert "kept for jobs ahead of it" in reasons(store)[small]
    add_worker(store, "little", "0")
    assert claim(store, "little").job_id == small
    finish(store, first)
    assert claim(store, "big").job_id == large


def test_a_job_that_no_worker_could_run_says_so_and_holds_nobody_up(store):
    impossible = queue_job(store, device="cuda", processes=8)
    assert "No worker is running" in reasons(store)[impossible]
    add_worker(store, "long gone", "01234567", lease=-3600)
    do(store, workers.forget_gone)
    add_worker(store, "w", "0")
    possible, too_wide_for_gpus = queue_job(store), queue_job(store, processes=2)
    assert "8 GPUs on one worker, and 0 of the 1 running can offer that" in reasons(store)[impossible]
    taken = [claim(store, "w") for _ in range(2)]
    assert [(claimed.job_id, allocations(store, claimed)) for claimed in taken] == [
        (possible, [("w", ["0"])]),
        (too_wide_for_gpus, [("w", [])]),
    ]


def test_a_job_waits_for_gpus_whose_worker_is_restarting(store):
    add_worker(store, "cpu")
    add_worker(store, "gpu", "0")
    for step in (workers.begin_stopping, workers.sign_off):
        do(store, step, "gpu")
    job_id = queue_job(store)
    assert claim(store, "cpu") is None
    assert "one that has just gone" in reasons(store)[job_id]
    add_worker(store, "again", "0", host="gpu")
    assert allocations(store, claim(store, "again")) == [("again", ["0"])]


def test_a_gpu_that_one_worker_sets_aside_is_safe_from_the_others(store):
    add_worker(store, "v", host="here", serving_gpu="0")
    add_worker(store, "w", "01", host="here")
    for _ in range(2):
        queue_job(store)
    assert (allocations(store, claim(store, "w")), claim(store, "w")) == ([("w", ["1"])], None)


def test_two_jobs_of_two_nodes_never_hold_one_node_each(store):
    first, second = (queue_job(store, nodes=2) for _ in range(2))
    add_worker(store, "v")
    assert claim(store, "v") is None
    add_worker(store, "w")
    for job_id in (first, second):
        leader, follower = sorted(race(store, "vwvw"), key=lambda claimed: claimed.node)
        assert (leader.job_id, follower.job_id, follower.node) == (job_id, job_id, 1)
        finish(store, leader)
        do(store, attempts.release, follower)


def test_a_worker_on_loopback_pairs_only_with_its_own_machine(store):
    job_id = queue_job(store, nodes=2)
    add_worker(store, "v", host="here", address="127.0.0.1")
    add_worker(store, "far")
    assert "TOLMACH_WORKER_ADDRESS" in reasons(store)[job_id]
    add_worker(store, "w", host="here", address="127.0.0.1")
    assert (claim(store, "far"), allocations(store, claim(store, "w"))) == (None, [("w", []), ("v", [])])


@pytest.mark.parametrize(("started", "counted"), [(True, 1), (False, 0)])
def test_losing_one_node_takes_the_job_from_all(store, started, counted):
    job_id = queue_job(store, nodes=2)
    for name in "vw":
        add_worker(store, name)
    leader = claim(store, "v", EXPIRED)
    do(store, attempts.renew, leader, LONG)
    if started:
        claim(store, "w", EXPIRED)
    do(store, attempts.reap, 3)
    job = do(store, jobs.get, job_id)
    assert (job.state, job.lost_attempts) == ("queued", counted)
    with pytest.raises(ClaimLost):
        do(store, attempts.renew, leader, LONG)


def test_a_reserved_node_that_is_claimed_at_the_last_moment_has_a_whole_lease(store):
    queue_job(store, nodes=2)
    for name in "vw":
        add_worker(store, name, cpu_slots=1)
    leader = claim(store, "v", EXPIRED)  # the node reserved for w gets the same expired lease
    do(store, attempts.renew, leader, LONG)
    follower = claim(store, "w")
    do(store, attempts.reap, 3)
    assert do(store, attempts.renew, follower, LONG).lost_attempts == 0


def test_a_stopping_worker_gives_back_its_reservation_and_gets_no_more(store):
    queue_job(store, nodes=2)
    for name in "vw":
        add_worker(store, name, cpu_slots=2)
    leader = claim(store, "v")
    do(store, workers.begin_stopping, "w")
    queue_job(store)
    assert claim(store, "w") is None
    with store.transaction() as db:
        assert attempts.has_stopping_worker(db, attempts.renew(db, leader, LONG))
        assert [node.released for node in attempts.nodes(db, leader.job_id, 1)] == [False, True]
