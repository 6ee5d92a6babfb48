"""The thread that repeats the API's housekeeping."""

from sqlalchemy.exc import OperationalError

from tests.support.needs import eventually
from tests.support.web import PATIENCE
from tolmach.api.concurrency.background import PeriodicThread


def test_no_failure_ends_the_thread_and_only_an_unexpected_one_is_logged(caplog):
    errors, successes = [ValueError(), OperationalError("", None, Exception())], []

    def work():
        if errors:
            raise errors.pop()
        successes.append(None)

    thread = PeriodicThread("test", work, 0.001, "It has failed.")
    thread.start()
    try:
        eventually(lambda: successes)
    finally:
        thread.stop()
    assert [(record.message, record.exc_info[0]) for record in caplog.records] == [("It has failed.", ValueError)]


def test_waking_and_stopping_cut_a_pause_short():
    calls = []
    thread = PeriodicThread("test", lambda: calls.append(None), 10 * PATIENCE, "It has failed.")
    thread.wake()
    thread.start()
    try:
        eventually(lambda: len(calls) == 1)
        thread.wake()
        eventually(lambda: len(calls) == 2)
    finally:
        thread.stop()
    assert len(calls) == 2
