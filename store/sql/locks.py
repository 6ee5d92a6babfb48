"""Locks that last until their transaction ends.

To avoid deadlocks, a transaction takes those that it needs in this order:

1. `prevent_deletions` or `begin_deletion`
2. any other advisory lock, and of those `claims` before `members`
3. a parent job's row, and then its children's by their ids (`jobs.lock`)
4. a model's row (`models.lock`)
5. the row of a document, or of a memory's import
6. the rows of memories, by their ids (`entries.lock`)

SQLite has one writer at a time, so there each of these is that one write lock.
"""

import zlib

from sqlalchemy import false, func, select, update
from sqlalchemy.orm import Session

from tolmach.store.sql.database import is_sqlite
from tolmach.store.tables import Worker

_DELETIONS = "pins"  # as in release 0.1.0, whose processes may still run during an upgrade


def prevent_deletions(db: Session) -> None:
    """Keep every corpus, model, file, glossary and job from being deleted until this transaction ends.

    Call it before looking up what a new row will refer to. Any number of transactions can do so at once.
    """
    advisory_lock(db, _DELETIONS, shared=True)


def begin_deletion(db: Session) -> None:
    """Wait for the transactions that prevent deletions, and keep new ones waiting until this one ends.

    Call it before asking whether anything still needs what is to be deleted.
    """
    advisory_lock(db, _DELETIONS)


def advisory_lock(db: Session, name: str, shared: bool = False) -> None:
    """Take the lock of this name. A shared holder waits only for an exclusive one, and an exclusive one for all."""
    if is_sqlite(db):
        db.execute(update(Worker).where(false()).values(stopping=True))  # any write will do
        return
    acquire = func.pg_advisory_xact_lock_shared if shared else func.pg_advisory_xact_lock
    db.execute(select(acquire(zlib.crc32(name.encode()))))
