import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.proofs.fuzzing.targets import TARGETS
from tests.support.service import ROOT

SECONDS = int(os.environ.get("FUZZ_SECONDS", 600))
FINDINGS = sorted(Path(__file__).parent.glob("fuzzing/findings/*/*"))


@pytest.mark.parametrize("name", TARGETS)
def test_the_fuzzer_starts_from_inputs_that_are_accepted(name):
    assert all(map(TARGETS[name], TARGETS[name].seeds()))


@pytest.mark.parametrize("path", FINDINGS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_what_the_fuzzer_has_found_is_accepted_or_refused_as_its_name_says(path):
    assert TARGETS[path.parent.name](path.read_bytes()) == path.name.startswith("accepted")


@pytest.mark.proof
@pytest.mark.timeout(SECONDS + 300)
@pytest.mark.parametrize("name", TARGETS)
def test_fuzzing_finds_no_fault(name, report):
    folder = ROOT / "build" / "fuzzing" / name  # where a later run goes on from this one's inputs
    for old in folder.glob("faults/*"):
        old.unlink()
    command = [sys.executable, "-m", "tests.proofs.fuzzing", name, str(SECONDS), folder]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr[-5000:]
    runs, edges = re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", done.stderr).groups()
    report(target=name, inputs=int(runs), edges=int(edges))
    assert list(folder.glob("faults/*")) == []
