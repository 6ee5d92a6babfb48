"""Fixtures of the API's tests."""

import pytest

from tests.support import toys


@pytest.fixture(scope="session")
def toy_checkpoint(runner):
    """The folder of a model that translates German to English, though not well."""
    return runner(toys.brief("toy")).checkpoint().folder
