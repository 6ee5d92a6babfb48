"""Running a system's command, and seeing what it costs."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

# A process's peak memory begins at its parent's, so a small one stands in between, and prints its children's.
_LAUNCHER = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
print(f"\\n{resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss}")
sys.exit(status)
"""


@dataclass(frozen=True)
class CommandResult:
    """The output of a command that has ended, with its time and its memory."""

    lines: list[tuple[float, str]]  # of its output, each with the seconds after which it came
    seconds: float
    peak_megabytes: int  # of its largest process


def run(command: Sequence[str | Path | int], log: Path, stdin: Path = Path(os.devnull)) -> CommandResult:
    """Run a command without GPUs, and copy its output to `log`. Exit if it fails."""
    start, lines = time.perf_counter(), []
    with stdin.open() as source, log.open("w", buffering=1, encoding="utf-8") as copy:
        process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _LAUNCHER, *map(str, command)],
            stdin=source,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            env=os.environ | {"PYTHONUNBUFFERED": "1", "CUDA_VISIBLE_DEVICES": ""},
        )
        for line in process.stdout or ():
            lines.append((time.perf_counter() - start, line))
            copy.write(line)
    if process.wait():
        sys.exit(f"{command[0]} ended with the status {process.returncode}. Its output is in {log}.")
    peak = int(lines.pop()[1]) * (1 if sys.platform == "darwin" else 1024)
    return CommandResult(lines, time.perf_counter() - start, round(peak / 1e6))
