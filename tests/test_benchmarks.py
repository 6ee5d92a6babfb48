"""The benchmarks' mechanics. No test here looks at a time."""

import json
import subprocess
import sys

import pytest

from benchmarks.comparison.bench import Row
from benchmarks.comparison.processes import run
from tests.support.service import ROOT

ONLY_TORCH = """
import runpy, sys
sys.modules.update(dict.fromkeys(["pydantic", "numpy", "httpx", "yaml", "safetensors", "sentencepiece"]))
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


def test_the_gpu_benchmark_runs_on_a_cpu_with_torch_alone(tmp_path):
    small = "--device cpu --presets micro --modes eager --batch-tokens 20 --vocabulary 50 --batches 1 --rounds 1"
    subprocess.run(
        [sys.executable, "-c", ONLY_TORCH, ROOT / "benchmarks/gpu.py", *small.split()], cwd=tmp_path, check=True
    )
    rows = json.loads((tmp_path / "gpu.json").read_text())["rows"]
    assert [row["system"] for row in rows] == ["nn.Transformer", "Tolmach, AdamW", "Tolmach, Muon"]
    assert len({round(row["utilisation"] / row["tokens_per_second"], 12) for row in rows}) == 1


def test_peak_memory_is_the_commands_own(tmp_path):
    ballast = b"x" * 200_000_000
    finished = run([sys.executable, "-c", "print(len(b'x' * 50_000_000))"], tmp_path / "log")
    assert finished.lines[0][1] == "50000000\n"
    assert 50 < finished.peak_megabytes < len(ballast) / 1e6


@pytest.mark.parametrize(
    ("row", "verdict"),
    [
        (Row("speed", [1, 1.1, 9], 1.2, 1.5), "missed"),
        (Row("speed", [1.2], 1.2, 1.5), "reached"),
        (Row("speed", [1.5], 1.2, 1.5), "aim reached"),
        (Row("wait", [6], 5, 2, lower_is_better=True), "missed"),
        (Row("wait", [3], 5, 2, lower_is_better=True), "reached"),
        (Row("wait", [3]), ""),
    ],
)
def test_the_median_decides_whether_a_figure_is_reached(row, verdict):
    assert row.cells()[-1] == verdict
