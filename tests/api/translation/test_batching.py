import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from starlette.requests import ClientDisconnect

from tests.support.needs import eventually
from tests.support.web import PATIENCE
from tolmach.api.translation.batching import Batcher, Caller, CoalescedCaller
from tolmach.ml.inference.options import SearchOptions


class Gated:
    """An engine that answers each source with itself, one batch for each permit."""

    def __init__(self):
        self.batches, self.permits = [], threading.Semaphore(0)

    def search(self, sources, bounds, options):
        self.batches.append([source[0] for source in sources])
        self.permits.acquire()
        if "bad" in self.batches[-1]:
            raise RuntimeError("broken")
        return sources


@pytest.fixture
def line():
    engine = Gated()
    with ThreadPoolExecutor(12) as pool, Batcher(1) as batcher:

        def order(name, count=1, caller=None, **options):
            """Returns once the order is in line."""
            sources, before = [[name, *[n] * 9] for n in range(count)], (len(engine.batches), len(batcher._orders))
            answer = pool.submit(
                batcher.search, engine, sources, [1] * count, SearchOptions(**options), caller or Caller()
            )
            eventually(lambda: len(engine.batches) > before[0] or (before[0] and len(batcher._orders) > before[1]))
            return lambda: answer.result() == sources

        yield SimpleNamespace(order=order, batches=engine.batches, permit=engine.permits.release)
        engine.permits.release(100)


def test_requests_that_come_meanwhile_share_a_batch_if_their_options_agree(line):
    answers = [line.order("first"), line.order("a"), line.order("greedy", beam_size=1), line.order("b", 2)]
    line.permit(3)
    assert all(answer() for answer in answers)
    assert line.batches == [["first"], ["a", "b", "b"], ["greedy"]]


def test_a_short_request_is_in_the_next_batch_of_a_long_one(line):
    long, short = line.order("long", 500), line.order("short")
    line.permit(2)
    assert short()
    assert sum(map(len, line.batches)) < 200
    line.permit(20)
    assert long()


def test_the_work_of_a_client_that_has_gone_is_dropped(line):
    long = line.order("long", 500, caller := Caller())
    caller.gone = True
    with pytest.raises(ClientDisconnect):
        long()
    line.permit(20)
    assert line.order("next")()
    assert line.batches[1:] == [["next"]]


def test_shared_work_is_dropped_only_when_all_its_clients_have_gone():
    party = CoalescedCaller(members=[Caller(gone=True), last := Caller()])
    party.heartbeat()
    last.gone = True
    with pytest.raises(ClientDisconnect):
        party.heartbeat()


def test_a_failed_batch_fails_its_requests_and_no_later_one(line):
    bad, good = line.order("bad"), line.order("good")
    line.permit(2)
    with pytest.raises(RuntimeError, match="broken"):
        bad()
    assert good()


def test_keys_get_equal_turns_however_many_requests_each_has(line):
    answers = [line.order("greedy", 80, Caller("greedy")) for _ in range(6)]
    answers.append(line.order("modest", 120, Caller("modest")))
    line.permit(30)
    assert all(answer() for answer in answers)
    assert [set(batch) for batch in line.batches[:6]] == [{"greedy"}, {"modest"}] * 3


def test_other_keys_fill_the_room_that_a_turn_leaves(line):
    answers = [line.order(name, caller=Caller(name)) for name in ("first", "a", "b", "c")]
    line.permit(2)
    assert all(answer() for answer in answers)
    assert line.batches == [["first"], ["a", "b", "c"]]


def test_a_key_with_slow_batches_keeps_only_its_share_of_the_threads():
    slow, fast = Gated(), Gated()
    fast.permits.release(100)
    with ThreadPoolExecutor() as pool, Batcher(2) as batcher:

        def search(engine, key_id):
            return pool.submit(batcher.search, engine, [[1] * 10] * 400, [1] * 400, SearchOptions(), Caller(key_id))

        try:
            search(slow, "slow")
            eventually(lambda: len(slow.batches) == 2)
            quick = search(fast, "fast")
            eventually(lambda: len(batcher._orders) == 2)
            slow.permits.release()  # the one batch that it ever finishes before the other key's ten
            assert len(quick.result(timeout=PATIENCE)) == 400
        finally:
            slow.permits.release(100)


def test_progress_counts_the_tokens_that_have_gone_to_the_engine_and_never_falls(line):
    long = line.order("long", 80, caller := Caller())
    assert caller.share_done == 0.5
    line.permit(2)
    assert long()
    line.order("again", 80, caller)
    eventually(lambda: len(line.batches) == 3)
    assert caller.share_done == 1
