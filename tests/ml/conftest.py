import pytest
import torch

from tests.ml.training_runs import Runner
from tests.support import toys


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def runner(tmp_path_factory, phrasebook):
    runner = Runner(tmp_path_factory.mktemp("runs"))
    for split, files in phrasebook.items():
        runner.add_corpus(split, zip(*map(toys.lines, files), strict=True))
    return runner
