import os
import time

import pytest


def need(available, what):
    """On a user's machine, something missing skips the test. In CI it fails it."""
    if not available:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")
    return available


def eventually(condition, seconds=120):
    """The condition's first true value. The limit only ends a test that hangs; it measures nothing."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.1)
    return value
