"""Starting a process quickly."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def long_imports() -> Iterator[None]:
    """Keeps the garbage collector away from what is imported here, which lasts as long as the process anyway.

    Walking through torch's objects again and again takes seconds. No object that exists at the end of the block is
    ever collected as part of a cycle, so this is for the start of our own processes, and not for library code.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
