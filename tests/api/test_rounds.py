import asyncio
import threading

from tolmach.api.rounds import MAX_ITEMS, Rounds
from tolmach.ml.errors import InputError


def behind_a_first_round(*items, cancel=None):
    """Each item's answer or error, and the rounds that came after the first. An item's first letter is its topic."""
    rounds, seen, began, go_on = Rounds(at_once=1), [], threading.Event(), threading.Event()

    def work(own):
        if own == ["a first"]:
            began.set()
            go_on.wait()
            return own
        seen.append(own)
        for fault in ({"a bad": InputError, "a broken": OSError}.get(item) for item in own):
            if fault:
                raise fault
        return [item.upper() for item in own]

    async def run():
        first = asyncio.create_task(rounds.join("a", "a first", work))
        await asyncio.to_thread(began.wait)
        others = [asyncio.create_task(rounds.join(item[0], item, work)) for item in items]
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
    _, seen = behind_a_first_round(*["a"] * (MAX_ITEMS + 1))
    assert list(map(len, seen)) == [MAX_ITEMS, 1]


def test_bad_input_fails_only_its_own_request():
    assert behind_a_first_round("a1", "a bad", "a2")[0] == ["A1", InputError, "A2"]


def test_a_fault_of_the_service_fails_the_round_and_is_not_tried_again():
    assert behind_a_first_round("a1", "a broken") == ([OSError, OSError], [["a1", "a broken"]])


def test_a_cancelled_request_holds_up_no_other():
    assert behind_a_first_round("a1", "a2", cancel=0)[0] == [asyncio.CancelledError, "A2"]
