"""The one step of the build that pyproject.toml cannot state: the dashboard. Without npm, all else is installed."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

FRONTEND = Path(__file__).parent / "frontend"


class BuildWithDashboard(build_py):
    def run(self) -> None:
        super().run()
        if FRONTEND.is_dir() and not self.editable_mode:  # in a clone, `make dashboard` builds it
            build_dashboard(Path(self.build_lib, "tolmach", "api", "static").absolute())


def build_dashboard(target: Path) -> None:
    """In a copy, so that a developer's own node_modules is neither used nor changed."""
    with tempfile.TemporaryDirectory(prefix="tolmach-") as scratch:
        copy = shutil.copytree(FRONTEND, Path(scratch, "frontend"), ignore=shutil.ignore_patterns("node_modules"))
        try:
            subprocess.run(["npm", "ci", "--omit=dev", "--engine-strict", "--prefer-offline"], cwd=copy, check=True)
        except (OSError, subprocess.CalledProcessError) as error:  # no npm, an old Node.js, or no registry
            print(f"The dashboard is left out, for lack of its tools: {error}", file=sys.stderr)
            return
        subprocess.run(["npm", "run", "build", "--", "--outDir", target], cwd=copy, check=True)


setup(cmdclass={"build_py": BuildWithDashboard})
