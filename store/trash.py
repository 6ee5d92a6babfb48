"""The trash keeps rows and files in step, so that a crash leaves neither a row without its file nor a file for ever.

A deletion lists its storage keys in the table `trash`, in the transaction that deletes their rows. A new file is
listed there until its row has been committed. Nothing else is swept, so a wrong database costs no artifacts.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from tolmach.store.auth import idempotency
from tolmach.store.errors import Conflict
from tolmach.store.installation import Store
from tolmach.store.sql.database import insert_if_absent, now
from tolmach.store.tables import Trash

ROW_TIMEOUT = timedelta(minutes=20)  # after which a new file without a row is swept
_SWEPT_FOR = timedelta(days=1)  # a worker that was frozen may wake, and write there once more


def add(db: Session, storage_keys: Iterable[str]) -> None:
    """List files or folders for the next sweep after the commit."""
    for key in list(storage_keys):
        insert_if_absent(db, Trash, storage_key=key, created_at=now(db))


def sweep(store: Store) -> None:
    """Remove from the disk what is in the trash and due, and forget the entries that have been gone for a day."""
    with store.transaction() as db:
        due_keys = db.scalars(select(Trash.storage_key).where(Trash.created_at <= now(db))).all()
    store.artifacts.remove(due_keys)
    removed_keys = [key for key in due_keys if not store.artifacts.path(key).exists()]
    with store.transaction() as db:
        old_keys = set(db.scalars(select(Trash.storage_key).where(Trash.created_at < now(db) - _SWEPT_FOR)))
        for key in old_keys.intersection(removed_keys):
            db.execute(delete(Trash).filter_by(storage_key=key))


@contextmanager
def transaction_with_file(store: Store, *storage_keys: str) -> Iterator[Session]:
    """Yield a transaction whose block first writes a file or folder under each storage key, and then adds its row.

    The keys are put into the trash beforehand, dated a little later, and the rows' commit takes them out again.
    """
    with store.transaction() as db:
        db.add_all([Trash(storage_key=key, created_at=now(db) + ROW_TIMEOUT) for key in storage_keys])
    # If the commit itself fails, only the database knows whether it took effect, so the trash decides.
    with store.transaction() as db:
        try:
            yield db
            db.flush()
            idempotency.record(db)
            for key in storage_keys:
                _take_out(db, key)
        except BaseException:
            store.artifacts.remove(storage_keys)
            raise


def _take_out(db: Session, storage_key: str) -> None:
    """Take a new file out of the trash. Raise `Conflict` if a sweep could reach it before this commits."""
    safe_from_sweeps = Trash.created_at > now(db) + ROW_TIMEOUT / 2
    removal = delete(Trash).where(Trash.storage_key == storage_key, safe_from_sweeps)
    if db.scalar(removal.returning(Trash.storage_key)) is None:
        raise Conflict("The server took too long to store the file. Send it again.")
