"""Collecting what crashes, lost attempts and abandoned uploads have left on disk."""

import shutil
import time
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import select

from tolmach.ml.core.folders import remove_drafts
from tolmach.ml.tasks.plan import SCRATCH
from tolmach.ml.training.checkpoints.manager import CHECKPOINTS
from tolmach.store import deletion, trash
from tolmach.store.artifacts import DRAFT_PREFIX, Artifacts, attempt_key, corpus_root
from tolmach.store.installation import Store
from tolmach.store.model import checkpoints
from tolmach.store.sql.database import advisory_lock, now
from tolmach.store.tables import Attempt, Corpus, File

UNUSED_FOR = timedelta(days=7)  # of an upload that no corpus or job names
UNTOUCHED_FOR = timedelta(days=1)  # of a draft


def collect(store: Store) -> None:
    """Any number of workers may do this at once."""
    with store.transaction() as db:
        advisory_lock(db, "pins")
        checkpoints.release_pins(db)
        deletion.delete_unused_files(db, File.created_at < now(db) - UNUSED_FOR)
    trash.sweep(store)
    _collect_attempts(store)
    _collect_imports(store)
    for draft in store.artifacts.root.glob(f"{DRAFT_PREFIX}*"):
        with suppress(FileNotFoundError):
            if (
                time.time() - max(own.stat().st_mtime for own in [draft, *draft.rglob("*")])
                > UNTOUCHED_FOR.total_seconds()
            ):
                store.artifacts.remove([draft.name])


def remove_leftovers(artifacts: Artifacts, job_id: str, attempt: int, recorded: set[str]) -> None:
    """Scratch files, and checkpoints without a row. An attempt that has ended can add no row, so this is safe."""
    folder = artifacts.path(key := attempt_key(job_id, attempt))
    shutil.rmtree(folder / SCRATCH, ignore_errors=True)
    remove_drafts(folder)
    artifacts.remove(artifacts.keys_in(f"{key}/{CHECKPOINTS}") - recorded)


def _collect_attempts(store: Store) -> None:
    """A job's next attempt does the same, but there may be none."""
    with store.transaction() as db:
        ended = db.execute(select(Attempt.job_id, Attempt.number).where(Attempt.outcome.is_not(None))).all()
        recorded = checkpoints.storage_keys(db)  # afterwards, when those attempts can add none
    for job_id, number in ended:
        remove_leftovers(store.artifacts, job_id, number, recorded)


def _collect_imports(store: Store) -> None:
    """Remove what lost attempts have written for a corpus that is now ready or failed, and so never changes again."""
    with store.transaction() as db:
        ended = db.execute(select(Corpus.id, Corpus.storage_key).where(Corpus.state != "importing")).all()
    for corpus_id, storage_key in ended:
        store.artifacts.remove(store.artifacts.keys_in(corpus_root(corpus_id)) - {storage_key})
