import pytest
import torch

from tests.support import toys
from tolmach.cli.demo.phrasebook import pairs


@pytest.fixture(autouse=True)
def _one_thread():
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def victim(runner):
    """A checkpoint that has nearly learned the phrasebook."""
    runner.add_corpus("twenty", pairs(4020)[4000:])
    return runner(toys.recipe("victim", max_updates=150, num_validations=1)).checkpoint()
