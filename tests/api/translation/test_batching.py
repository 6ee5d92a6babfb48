"""Which sentences share a batch, and whose turn it is."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from starlette.requests import ClientDisconnect

from tests.support.needs import eventually
from tests.support.web import PATIENCE
from tolmach.api.translation.batching import Batcher
from tolmach.api.translation.caller import Caller, CoalescedCaller
from tolmach.ml.inference.options import SearchOptions


class HeldEngine:
    """An engine that answers each source with itself, one batch for each permit."""

    def __init__(self):
        self.batches, self.permits = [], threading.Semaphore(0)

    def search(self, sources, max_lengths, options, guides=()):
        self.batches.append([source[0] for source in sources])
        self.permits.acquire()
        if "bad" in self.batches[-1]:
            raise RuntimeError("broken")
        return sources


@pytest.fixture
def queue():
    engine = HeldEngine()
    with ThreadPoolExecutor(12) as pool, Batcher(1) as batcher:

        def submit(name, count=1, caller=None, **options):
            """Queue a search, and return a function that waits for it and tells whether its answer is right."""
            sources, before = [[name, *[n] * 9] for n in range(count)], (len(engine.batches), len(batcher._searches))
            answer = pool.submit(
                batcher.search, engine, sources, [1] * count, SearchOptions(**options), caller or Caller()
            )
            eventually(lambda: len(engine.batches) > before[0] or (before[0] and len(batcher._searches) > before[1]))
            return lambda: answer.result() == sources

        yield SimpleNamespace(submit=submit, batches=engine.batches, permit=engine.permits.release)
        engine.permits.release(100)


def test_requests_that_come_meanwhile_share_a_batch_if_their_options_agree(queue):
    answers = [queue.submit("first"), queue.submit("a"), queue.submit("greedy", beam_size=1), queue.submit("b", 2)]
    queue.permit(3)
    assert all(answer() for answer in answers)
    assert queue.batches == [["first"], ["a", "b", "b"], ["greedy"]]


def test_a_short_request_is_in_the_next_batch_of_a_long_one(queue):
    long, short = queue.submit("long", 500), queue.submit("short")
    queue.permit(2)
    assert short()
    assert sum(map(len, queue.batches)) < 200
    queue.permit(20)
    assert long()


def test_the_work_of_a_client_that_has_gone_is_dropped(queue):
    long = queue.submit("long", 500, caller := Caller())
    caller.is_cancelled = True
    with pytest.raises(ClientDisconnect):
        long()
    queue.permit(20)
    assert queue.submit("next")()
    assert queue.batches[1:] == [["next"]]


def test_shared_work_is_dropped_only_when_all_its_clients_have_gone():
    callers = CoalescedCaller(members=[Caller(is_cancelled=True), last := Caller()])
    callers.check_cancelled()
    last.is_cancelled = True
    with pytest.raises(ClientDisconnect):
        callers.check_cancelled()


def test_a_failed_batch_fails_its_requests_and_no_later_one(queue):
    bad, good = queue.submit("bad"), queue.submit("good")
    queue.permit(2)
    with pytest.raises(RuntimeError, match="broken"):
        bad()
    assert good()


def test_keys_get_equal_turns_however_many_requests_each_has(queue):
    answers = [queue.submit("greedy", 80, Caller("greedy")) for _ in range(6)]
    answers.append(queue.submit("modest", 120, Caller("modest")))
    queue.permit(30)
    assert all(answer() for answer in answers)
    assert [set(batch) for batch in queue.batches[:6]] == [{"greedy"}, {"modest"}] * 3


def test_other_keys_fill_the_room_that_a_turn_leaves(queue):
    answers = [queue.submit(name, caller=Caller(name)) for name in ("first", "a", "b", "c")]
    queue.permit(2)
    assert all(answer() for answer in answers)
    assert queue.batches == [["first"], ["a", "b", "c"]]


def test_a_key_with_slow_batches_keeps_only_its_share_of_the_threads():
    slow, fast = HeldEngine(), HeldEngine()
    fast.permits.release(100)
    with ThreadPoolExecutor() as pool, Batcher(2) as batcher:

        def search(engine, key_id):
            return pool.submit(batcher.search, engine, [[1] * 10] * 400, [1] * 400, SearchOptions(), Caller(key_id))

        try:
            search(slow, "slow")
            eventually(lambda: len(slow.batches) == 2)
            quick = search(fast, "fast")
            eventually(lambda: len(batcher._searches) == 2)
            slow.permits.release()  # the one batch that it ever finishes before the other key's ten
            assert len(quick.result(timeout=PATIENCE)) == 400
        finally:
            slow.permits.release(100)


def test_progress_counts_the_tokens_that_have_gone_to_the_engine_and_never_falls(queue):
    long = queue.submit("long", 80, caller := Caller())
    assert caller.progress == 0.5
    queue.permit(2)
    assert long()
    queue.submit("again", 80, caller)
    eventually(lambda: len(queue.batches) == 3)
    assert caller.progress == 1
