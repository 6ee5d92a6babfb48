"""The artifact folder. Rows hold keys relative to it, so it can move, and be mounted anywhere."""

import errno
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

DRAFT_PREFIX = ".passing-"  # of what is on its way in or out, at the top of the folder


@dataclass(frozen=True)
class Artifacts:
    root: Path
    reserve_bytes: int = 0  # that are left free, so that the database can go on if it shares the disk

    def path(self, key: str) -> Path:
        parts = PurePosixPath(key).parts
        if not parts or parts[0].startswith("/") or ".." in parts:
            raise ValueError(f"The key {key!r} leads out of the artifact folder.")
        return self.root / key

    def draft(self, name: str) -> Path:
        """A place for passing work. What a crash leaves there is collected."""
        self.root.mkdir(exist_ok=True)
        return self.path(DRAFT_PREFIX + name)

    def keys_in(self, key: str) -> set[str]:
        """Return the keys of all that a folder holds, hidden or not. One that is not there holds nothing."""
        return {f"{key}/{path.name}" for path in self.path(key).glob("*")}

    def remove(self, keys: Iterable[str]) -> None:
        """Files or folders, whether or not they are still there."""
        for path in map(self.path, keys):
            shutil.rmtree(path, ignore_errors=True)
            with suppress(OSError):
                path.unlink()

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.root if self.root.exists() else self.root.parent).free

    def is_full(self) -> bool:
        return self.free_bytes() < self.reserve_bytes

    def require_room(self) -> None:
        if self.is_full():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def file_key(file_id: str) -> str:
    return f"files/{file_id}"


def document_key(document_id: str) -> str:
    return f"documents/{document_id}"


def corpus_root(corpus_id: str) -> str:
    return f"corpora/{corpus_id}"


def job_root(job_id: str) -> str:
    return f"jobs/{job_id}"


# An attempt number fences rows but not files, so each attempt writes to a folder of its own.
def corpus_key(corpus_id: str, attempt: int) -> str:
    return f"{corpus_root(corpus_id)}/{attempt}"


def attempt_key(job_id: str, attempt: int) -> str:
    return f"{job_root(job_id)}/{attempt}"


def log_name(node: int) -> str:
    """Within an attempt's folder."""
    return f"log-{node}.txt" if node else "log.txt"
