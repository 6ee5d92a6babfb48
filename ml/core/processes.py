"""Starting and stopping our own processes.

A child process cannot outlive its parent, even one that was ended by SIGKILL.
The parent holds the child's standard input open and never writes to it. When the parent dies, the system
closes the pipe, and the child leaves.
"""

import gc
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import IO


def start_child(
    module: str,
    *arguments: str,
    output: IO[bytes] | None = None,
    env: Mapping[str, str] | None = None,
    descriptors: Sequence[int] = (),
) -> subprocess.Popen[bytes]:
    """Start a Python module, which must call `exit_with_parent`, as a child process.

    Its output and its errors go to `output`, and it inherits the file `descriptors`.
    """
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


def exit_with_parent() -> None:
    """Make this process, which `start_child` has started, exit as soon as its parent has ended."""

    def watch() -> None:
        os.read(0, 1)
        os._exit(1)

    threading.Thread(target=watch, name="lifeline", daemon=True).start()


def usable_cores() -> int:
    """Return the number of CPU cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def imports_without_gc() -> Iterator[None]:
    """Keep the garbage collector away from what the block imports, which lasts as long as the process anyway.

    Walking through torch's objects again and again takes seconds. No object that exists at the end of the block is
    ever collected as part of a cycle, so this is for the start of our own processes, and not for library code.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Yield an event that SIGTERM and Ctrl-C set within the block, in place of ending the process."""
    stop = threading.Event()
    handlers = {number: signal.signal(number, lambda *_: stop.set()) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield stop
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
