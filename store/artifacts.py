"""The artifact folder. Rows hold keys relative to it, so it can move, and be mounted anywhere."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Artifacts:
    root: Path

    def path(self, key: str) -> Path:
        return self.root / key

    def remove(self, keys: Iterable[str]) -> None:
        """Folders, whether or not they are still there."""
        for key in keys:
            shutil.rmtree(self.path(key), ignore_errors=True)


def file_key(file_id: str) -> str:
    return f"files/{file_id}"


def document_key(document_id: str) -> str:
    return f"documents/{document_id}"


# An attempt number fences rows but not files, so each attempt writes to a folder of its own.
def corpus_key(corpus_id: str, attempt: int) -> str:
    return f"corpora/{corpus_id}/{attempt}"


def attempt_key(job_id: str, attempt: int) -> str:
    return f"jobs/{job_id}/{attempt}"


def log_name(node: int) -> str:
    """Within an attempt's folder."""
    return f"log-{node}.txt" if node else "log.txt"
