"""Child processes that cannot outlive their parent, even one ended by SIGKILL.

The parent holds the child's standard input open and never writes to it. When the parent dies, the system
closes the pipe, and the child leaves.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from typing import IO


def start_child(
    module: str,
    *arguments: str,
    output: IO[bytes] | None = None,
    env: Mapping[str, str] | None = None,
    descriptors: Sequence[int] = (),
) -> subprocess.Popen[bytes]:
    """Run a module that calls `leave_with_parent`."""
    return subprocess.Popen(
        [sys.executable, "-P", "-u", "-m", module, *arguments],  # -P: never import from the current folder
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=output,
        env=env,
        pass_fds=descriptors,
        start_new_session=True,  # Ctrl-C reaches the parent alone, which stops its children in order
    )


def join_child(child: subprocess.Popen[bytes], grace_seconds: float) -> None:
    """Wait for a child that has been asked to stop, and kill it if it has not within the grace period."""
    try:
        child.wait(grace_seconds)
    except subprocess.TimeoutExpired:
        child.kill()
    child.communicate()  # closes the pipe


def leave_with_parent() -> None:
    def watch() -> None:
        os.read(0, 1)
        os._exit(1)

    threading.Thread(target=watch, name="lifeline", daemon=True).start()
