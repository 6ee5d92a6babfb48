import json

import pytest


@pytest.fixture
def report(capsys):
    """Shows a proof's figures, whether or not it passes."""

    def show(**figures):
        with capsys.disabled():
            print("\n", json.dumps(figures, indent=1))

    return show
