import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from starlette.requests import ClientDisconnect

from tests.support.needs import eventually
from tolmach.api.translation import cache
from tolmach.api.translation.batching import Batcher, Caller, Party
from tolmach.ml.search.options import SearchOptions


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
    with ThreadPoolExecutor(8) as pool, Batcher(1) as batcher:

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
    party = Party(members=[Caller(gone=True), last := Caller()])
    party.pulse()
    last.gone = True
    with pytest.raises(ClientDisconnect):
        party.pulse()


def test_a_failed_batch_fails_its_requests_and_no_later_one(line):
    bad, good = line.order("bad"), line.order("good")
    line.permit(2)
    with pytest.raises(RuntimeError, match="broken"):
        bad()
    assert good()


def test_the_cache_lets_the_least_recent_models_go_until_it_fits(monkeypatch):
    monkeypatch.setattr(cache, "ServedCheckpoint", lambda size, _gpu: SimpleNamespace(bytes=size))
    models = cache.ModelCache(100, None)
    old, recent = models.get(40), models.get(50)
    assert models.get(40) is old
    models.get(30)
    models.trim()
    assert models.get(40) is old
    assert models.get(50) is not recent
    huge = models.get(500)
    models.trim()
    assert models.get(500) is huge
