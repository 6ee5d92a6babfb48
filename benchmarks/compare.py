"""Measure Tolmach beside Marian, Eole, JoeyNMT and CTranslate2, print a table, and write the details as JSON.

    python benchmarks/compare.py DATA [PART ...]

DATA holds multi30k/raw, multi30k/tok and tatoeba. The peers are installed from PyPI, each into its own
environment. All parts together take about three hours on two cores. Run nothing else meanwhile.
The serving parts train their models once. Delete `models` and `home` in the workshop to have new ones.
"""

import argparse
import json
import platform
from collections.abc import Callable
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from comparison import learning, serving, throughput
from comparison.bench import Bench, Findings
from comparison.peers.eole import Eole
from comparison.peers.joeynmt import JoeyNMT
from comparison.peers.marian import Marian

from tolmach.ml.core.processes import usable_cores
from tolmach.ml.nn.products import cpu_has_bfloat16

PARTS: dict[str, Callable[[Bench], Findings]] = {
    "throughput": throughput.measure,
    "five-minutes": learning.five_minutes,
    "peers": learning.against_peers,
    "serving": serving.requests,
    "student": serving.student,
    "other-corpora": learning.other_corpora,
    "published": learning.published,
}


def machine() -> dict[str, Any]:
    """Return the hardware and the versions of all systems, to store beside the figures."""
    return {
        "cpu": torch.cpu.get_capabilities()["cpu_name"],
        "instructions": torch.backends.cpu.get_cpu_capability(),
        "bfloat16": cpu_has_bfloat16(),
        "cores": usable_cores(),
        "python": platform.python_version(),
        **{name: version(name) for name in ("tolmach", "torch", "ctranslate2", "sacrebleu")},
        **{peer.name: " ".join(peer.installs[-1]) for peer in (Marian, Eole, JoeyNMT)},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"by default all: {', '.join(PARTS)}")
    parser.add_argument("--json", type=Path, default=Path("comparison.json"))
    parser.add_argument("--workshop", type=Path, default=Path.home() / ".cache/tolmach", help="keeps peers and models")
    parser.add_argument("--rounds", type=int, default=3, help="of each speed")
    parser.add_argument("--scale", type=float, default=1, help="shortens every budget, to try the mechanics")
    arguments = parser.parse_args()
    if unknown := [part for part in arguments.parts if part not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}. Choose from: {', '.join(PARTS)}.")
    if not (arguments.data / "multi30k" / "raw").is_dir():
        parser.error(f"{arguments.data} has no folder multi30k/raw.")
    # Models from shortened budgets must never be taken for the real ones.
    workshop = arguments.workshop if arguments.scale == 1 else arguments.workshop / f"scale-{arguments.scale}"
    bench = Bench(arguments.data.resolve(), workshop.resolve(), arguments.rounds, arguments.scale)

    results = (
        json.loads(arguments.json.read_bytes()) if arguments.json.exists() else {}
    )  # of parts that have run before
    print("| Measure | Median | Range | Must | Aim | |\n|---|---|---|---|---|---|")
    for part in arguments.parts or PARTS:
        findings = PARTS[part](bench)
        for row in findings.rows:
            print("|", " | ".join(row.cells()), "|", flush=True)
        rows = [asdict(row) | {"verdict": row.verdict} for row in findings.rows]
        results[part] = {"machine": machine(), "scale": bench.scale, "rows": rows, "details": findings.details}
        arguments.json.write_text(json.dumps(results, indent=2) + "\n")  # after each part, because the next may fail


if __name__ == "__main__":
    main()
