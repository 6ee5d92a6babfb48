"""What a test needs from the machine, and waiting for a condition."""

import os
import time
from pathlib import Path

import pytest


def need(available, what):
    """Return `available` if it is true. Otherwise skip the test, or fail it in CI."""
    if not available:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")
    return available


def exchange_files():
    """Return the folder of other tools' TMX, XLIFF and PO files.

    No single download has them, so a public CI must go without.
    """
    folder = Path(os.environ.get("TOLMACH_DATA") or "unset", "formats").absolute()
    if os.environ.get("WITHOUT_EXCHANGE_FILES"):
        pytest.skip("WITHOUT_EXCHANGE_FILES is set")
    need((folder / "expected.tsv").is_file(), "real exchange files in the folder that TOLMACH_DATA names")
    return folder


def eventually(condition, seconds=120):
    """Poll a condition, and return its first true value. The limit only ends a test that hangs."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.1)
    return value
