"""Copying a translation memory for a job, once, before the processes of its first attempt start."""

import time
from collections.abc import Iterable, Iterator

from sqlalchemy import select

from tolmach.ml.core.memory import Entry
from tolmach.ml.tasks.memories import MemorySnapshot
from tolmach.store.installation import Store
from tolmach.store.jobs import attempts, jobs
from tolmach.store.jobs.attempts import Claim
from tolmach.store.memories import entries, memories
from tolmach.store.sql import locks
from tolmach.store.tables import MemoryEntry


def ensure_snapshot(store: Store, claim: Claim, snapshot: MemorySnapshot) -> None:
    """Write the snapshot, unless an earlier attempt or another evaluation of the same gate has."""
    if snapshot.folder.exists():
        return
    with store.snapshot() as reader:
        # An erasure either ends before the reader's first query, or finds this job among those that have the text.
        with store.transaction() as db:
            locks.prevent_deletions(db)
            holder = jobs.lock(db, jobs.get(db, claim.job_id).parent_id or claim.job_id)
            attempts.renew(db, claim, store.settings.lease_seconds)
            memory = memories.get(reader, snapshot.name)
            corpus_ids = reader.scalars(select(MemoryEntry.corpus_id).filter_by(memory_id=memory.id).distinct())
            holder.memory_corpus_ids = sorted({*holder.memory_corpus_ids, *filter(None, corpus_ids)})
        snapshot.write(_renewing_lease(store, claim, entries.current(reader, memory)))


def _renewing_lease(store: Store, claim: Claim, memory_entries: Iterable[Entry]) -> Iterator[Entry]:
    """Yield the entries, and keep the job's lease for as long as they take to copy."""
    lease_seconds = store.settings.lease_seconds
    renewed_at = time.monotonic()
    for entry in memory_entries:
        if time.monotonic() - renewed_at > lease_seconds / 6:
            with store.transaction() as db:
                attempts.renew(db, claim, lease_seconds)
            renewed_at = time.monotonic()
        yield entry
