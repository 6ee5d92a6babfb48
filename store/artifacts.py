"""The artifact folder, which holds uploads, corpora, documents and everything that jobs write.

Rows hold storage keys, which are paths relative to that folder, so it can be moved, and be mounted anywhere.
"""

import errno
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from sqlalchemy import select
from sqlalchemy.orm import Session

from tolmach.store.tables import Checkpoint, Corpus, DocumentTask, File, Job

DRAFT_PREFIX = ".passing-"  # marks the temporary files and folders at the top of the artifact folder


@dataclass(frozen=True)
class Artifacts:
    """The artifact folder of one installation."""

    root: Path
    reserve_bytes: int = 0  # are left free, so that the database can go on if it shares the disk

    def path(self, key: str) -> Path:
        """Return the path of a storage key. Raise `ValueError` if it would lie outside the folder."""
        parts = PurePosixPath(key).parts
        if not parts or parts[0].startswith("/") or ".." in parts:
            raise ValueError(f"The key {key!r} leads out of the artifact folder.")
        return self.root / key

    def draft(self, name: str) -> Path:
        """Return a path for a temporary file or folder. Garbage collection removes what a crash leaves there."""
        self.root.mkdir(exist_ok=True)
        return self.path(DRAFT_PREFIX + name)

    def keys_in(self, key: str) -> set[str]:
        """Return the storage keys of all that a folder holds, hidden or not. A missing folder holds nothing."""
        return {f"{key}/{path.name}" for path in self.path(key).glob("*")}

    def remove(self, keys: Iterable[str]) -> None:
        """Remove the files or folders with these storage keys, and ignore those that are not there."""
        for path in map(self.path, keys):
            shutil.rmtree(path, ignore_errors=True)
            with suppress(OSError):
                path.unlink()

    def free_bytes(self) -> int:
        """Return the free space on the folder's disk, the reserve included."""
        return shutil.disk_usage(self.root if self.root.exists() else self.root.parent).free

    def is_full(self) -> bool:
        """Return whether less than the reserve is free."""
        return self.free_bytes() < self.reserve_bytes

    def require_room(self) -> None:
        """Raise the `OSError` of a full disk if less than the reserve is free."""
        if self.is_full():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def file_key(file_id: str) -> str:
    """Return the storage key of an uploaded file."""
    return f"files/{file_id}"


def document_key(document_id: str) -> str:
    """Return the storage key of the folder with a document and its translation."""
    return f"documents/{document_id}"


def corpus_root(corpus_id: str) -> str:
    """Return the storage key of the folder with all attempts to import a corpus."""
    return f"corpora/{corpus_id}"


def job_root(job_id: str) -> str:
    """Return the storage key of the folder with all attempts of a job."""
    return f"jobs/{job_id}"


# An attempt's number fences rows but not files, so each attempt writes to a folder of its own.
def corpus_key(corpus_id: str, attempt: int) -> str:
    """Return the storage key of the folder that one attempt to import a corpus writes."""
    return f"{corpus_root(corpus_id)}/{attempt}"


def attempt_key(job_id: str, attempt: int) -> str:
    """Return the storage key of the folder that one attempt of a job writes."""
    return f"{job_root(job_id)}/{attempt}"


def log_name(node: int) -> str:
    """Return the name of a node's log file within its attempt's folder."""
    return f"log-{node}.txt" if node else "log.txt"


def recorded_keys(db: Session) -> list[str]:
    """Return the storage keys that the rows say exist, beginning with those that may be pruned soonest."""
    running_first = (Job.state == "running").desc()
    return [
        *db.scalars(select(Checkpoint.storage_key).join(Job).order_by(running_first)),
        *map(document_key, db.scalars(select(DocumentTask.id))),
        *db.scalars(select(File.storage_key)),
        *filter(None, db.scalars(select(Corpus.storage_key))),
    ]
