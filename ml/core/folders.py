"""Folders that appear whole or not at all."""

import fnmatch
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_folder(destination: Path) -> Iterator[Path]:
    """Yield an empty folder to fill with files. It becomes `destination` once they are all on disk."""
    draft = destination.with_name(f".{destination.name}.{uuid.uuid4().hex}.draft")
    draft.mkdir(parents=True)
    try:
        yield draft
        for path in [*draft.iterdir(), draft]:
            sync(path)
        draft.rename(destination)
        sync(destination.parent)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def drafts_in(folder: Path) -> list[Path]:
    """Return the folders that an `atomic_folder` is filling, or has left, anywhere below `folder`."""
    # Not by `rglob`, which in Python 3.11 raises if a folder is renamed or removed during the search.
    return [Path(parent, name) for parent, names, _ in os.walk(folder) for name in fnmatch.filter(names, ".*.draft")]


def remove_drafts(folder: Path) -> None:
    """Remove what a killed `atomic_folder` has left anywhere below `folder`."""
    for draft in drafts_in(folder):
        shutil.rmtree(draft, ignore_errors=True)


def sync(path: Path) -> None:
    """Wait until a file's bytes, or a folder's names, are on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
