import asyncio
import threading

import pytest

from tolmach.api.concurrency.coalescing import RequestCoalescer
from tolmach.ml.core.errors import InputError
from tolmach.ml.serving.served_model import Unloadable

FAULTS = {"a bad": InputError, "a broken": OSError, "a damaged": Unloadable, "a panic": BaseException}


def behind_a_first_round(*items, cancel=None):
    """Each item's answer or error, and the rounds that came after the first. An item's first letter is its topic."""
    rounds, seen, began, go_on = RequestCoalescer(at_once=1, room=12), [], threading.Event(), threading.Event()

    def work(own):
        if own == ["a first"]:
            began.set()
            go_on.wait()
            return own
        seen.append(own)
        if fault := next(filter(None, map(FAULTS.get, own)), None):
            raise fault
        return [item.upper() for item in own]

    async def run():
        first = asyncio.create_task(rounds.join("a", "a first", work))
        await asyncio.to_thread(began.wait)
        others = [asyncio.create_task(rounds.join(item[0], item, work, len(item))) for item in items]
        await asyncio.sleep(0)
        if cancel is not None:
            others[cancel].cancel()
        go_on.set()
        found = await asyncio.gather(first, *others, return_exceptions=True)
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
        return [own if isinstance(own, str) else type(own) for own in found[1:]]

    answers = asyncio.run(run())
    assert not rounds._lines  # or every key that was ever tried would stay
    return answers, seen


def test_what_comes_meanwhile_shares_the_next_round_of_its_topic():
    answers, seen = behind_a_first_round("a1", "b1", "a2")
    assert (answers, sorted(seen)) == (["A1", "B1", "A2"], [["a1", "a2"], ["b1"]])


def test_a_round_is_bounded():
    _, seen = behind_a_first_round(*["abcd"] * 4, "a" * 20, "a")
    assert list(map(len, seen)) == [3, 1, 1, 1]


def test_bad_input_fails_only_its_own_request():
    assert behind_a_first_round("a1", "a bad", "a2")[0] == ["A1", InputError, "A2"]


@pytest.mark.parametrize(
    ("item", "error"), [("a broken", OSError), ("a damaged", Unloadable), ("a panic", RuntimeError)]
)
def test_a_fault_of_the_service_fails_its_round_at_once_and_no_later_one(item, error):
    assert behind_a_first_round("a1", item, "a later") == ([error, error, "A LATER"], [["a1", item], ["a later"]])


def test_a_cancelled_request_holds_up_no_other():
    assert behind_a_first_round("a1", "a2", cancel=0)[0] == [asyncio.CancelledError, "A2"]
