"""A peer's own virtual environment, so that no system's packages decide another's speed."""

import json
import subprocess
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

SAME_TORCH = f"torch=={version('torch').partition('+')[0]}"


def python_with(installs: Sequence[Sequence[str]], folder: Path) -> Path:
    """Return the Python of a virtual environment in `folder`, which is made only once.

    Each item of `installs` holds the arguments of one `pip install`.
    """
    python, receipt = folder / "bin" / "python", folder / "installed.json"
    if not receipt.exists() or receipt.read_text() != json.dumps(installs):
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        for arguments in installs:
            subprocess.run([python, "-m", "pip", "install", "--quiet", *arguments], check=True, stdout=sys.stderr)
        receipt.write_text(json.dumps(installs))
    return python
