"""How much of the artifact folder a project uses, and the refusal of more than its limit.

The folders are measured and not accounted for, so no crash, pruning or deletion can make the figure drift.
"""

import math
import os
import threading
from contextlib import suppress
from pathlib import Path

from cachetools import TTLCache
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from tolmach.store import tenancy
from tolmach.store.artifacts import corpus_root, document_key, job_root
from tolmach.store.errors import Conflict
from tolmach.store.installation import Store
from tolmach.store.tables import Corpus, DocumentTask, File, Job, Project, TranslationMemory

# The bytes in a project's folders, so that a burst of documents does not measure them all for each one.
_recent_folder_bytes: TTLCache[tuple[Path, str], int] = TTLCache(maxsize=1000, ttl=5)
_recent_lock = threading.Lock()


def used_bytes(store: Store) -> int:
    """Return the size of the current project's uploads, corpora, memories, documents and outputs of jobs."""
    return _recorded_bytes(store) + _measure_folders(store)


def require_room(store: Store, num_bytes: int = 1) -> float:
    """Return how many more bytes the current project may store. Raise `Conflict` if that is less than `num_bytes`."""
    with store.transaction() as db:
        limit = db.scalar(select(Project.max_storage_bytes).filter_by(name=tenancy.current()))
    if limit is None:
        return math.inf
    with _recent_lock:
        folder_bytes = _recent_folder_bytes.get((store.artifacts.root, tenancy.current()), math.inf)
    used = _recorded_bytes(store) + folder_bytes
    if used + num_bytes > limit:  # nothing is refused on an old figure
        used = used_bytes(store)
    if used + num_bytes > limit:
        raise Conflict(
            f"This project may store {limit:,} bytes, and its {used:,} leave no room for this. Delete uploads, "
            "corpora, memories, models or jobs, or ask the operator to raise the limit."
        )
    return limit - used


def folder_keys(db: Session) -> list[str]:
    """Return the storage keys of the folders of the current project's corpora, jobs and documents."""
    return [
        *map(corpus_root, db.scalars(select(Corpus.id))),
        *map(job_root, db.scalars(select(Job.id))),
        *map(document_key, db.scalars(select(DocumentTask.id))),
    ]


def _recorded_bytes(store: Store) -> int:
    """Return the bytes of the project's uploads, and of the texts in its memories."""
    with store.transaction() as db:
        return sum(int(db.scalar(select(func.sum(table.bytes))) or 0) for table in (File, TranslationMemory))


def _measure_folders(store: Store) -> int:
    """Return the bytes in the project's folders, and remember that for a while."""
    with store.transaction() as db:
        storage_keys = folder_keys(db)
    total = sum(_folder_bytes(store.artifacts.path(key)) for key in storage_keys)
    with _recent_lock:
        _recent_folder_bytes[store.artifacts.root, tenancy.current()] = total
    return total


def _folder_bytes(folder: Path) -> int:
    total = 0
    for parent, _, file_names in os.walk(folder):
        for name in file_names:
            with suppress(FileNotFoundError):  # a running job prunes its checkpoints
                total += Path(parent, name).stat().st_size
    return total
