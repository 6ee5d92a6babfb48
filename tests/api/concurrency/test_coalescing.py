"""Which requests share a call, and whose error fails whom."""

import asyncio
import threading

import pytest

from tolmach.api.concurrency.coalescing import RequestCoalescer
from tolmach.ml.core.errors import InputError
from tolmach.ml.serving.served_checkpoint import UnloadableCheckpoint

FAULTS = {"a bad": InputError, "a broken": OSError, "a damaged": UnloadableCheckpoint, "a panic": BaseException}


def behind_a_first_call(*items, cancel=None):
    """Submit items during a first call. Return each one's result or type of error, and the later calls.

    An item's first letter is its group.
    """
    coalescer = RequestCoalescer(max_concurrent_calls=1, max_size=12)
    calls, began, go_on = [], threading.Event(), threading.Event()

    def work(batch):
        if batch == ["a first"]:
            began.set()
            go_on.wait()
            return batch
        calls.append(batch)
        if fault := next(filter(None, map(FAULTS.get, batch)), None):
            raise fault
        return [item.upper() for item in batch]

    async def run():
        first = asyncio.create_task(coalescer.submit("a", "a first", work))
        await asyncio.to_thread(began.wait)
        later = [asyncio.create_task(coalescer.submit(item[0], item, work, len(item))) for item in items]
        await asyncio.sleep(0)
        if cancel is not None:
            later[cancel].cancel()
        go_on.set()
        results = await asyncio.gather(first, *later, return_exceptions=True)
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
        return [result if isinstance(result, str) else type(result) for result in results[1:]]

    answers = asyncio.run(run())
    assert not coalescer._groups  # or every key that was ever tried would stay
    return answers, calls


def test_what_comes_meanwhile_shares_the_next_call_of_its_group():
    answers, calls = behind_a_first_call("a1", "b1", "a2")
    assert (answers, sorted(calls)) == (["A1", "B1", "A2"], [["a1", "a2"], ["b1"]])


def test_a_call_is_bounded():
    _, calls = behind_a_first_call(*["abcd"] * 4, "a" * 20, "a")
    assert list(map(len, calls)) == [3, 1, 1, 1]


def test_bad_input_fails_only_its_own_request():
    assert behind_a_first_call("a1", "a bad", "a2")[0] == ["A1", InputError, "A2"]


@pytest.mark.parametrize(
    ("item", "error"), [("a broken", OSError), ("a damaged", UnloadableCheckpoint), ("a panic", RuntimeError)]
)
def test_a_fault_of_the_service_fails_its_call_at_once_and_no_later_one(item, error):
    assert behind_a_first_call("a1", item, "a later") == ([error, error, "A LATER"], [["a1", item], ["a later"]])


def test_a_cancelled_request_holds_up_no_other():
    assert behind_a_first_call("a1", "a2", cancel=0)[0] == [asyncio.CancelledError, "A2"]
