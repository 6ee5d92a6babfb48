import pytest

from tests.workers.stage import Stage


@pytest.fixture
def stage(store):
    return Stage(store)
