"""Adding a file together with its row, so that neither a failure nor a crash leaves the file without it."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from sqlalchemy import delete
from sqlalchemy.orm import Session

from tolmach.store.auth import idempotency
from tolmach.store.errors import Conflict
from tolmach.store.installation import Store
from tolmach.store.sql.database import now
from tolmach.store.tables import Trash

WAITS_FOR_ROW = timedelta(minutes=20)


@contextmanager
def adding(store: Store, storage_key: str) -> Iterator[Session]:
    """Yield a transaction whose block first writes under the storage key, and then adds the row.

    The key is put into the trash beforehand, dated a little later, and the row's commit takes it out again.
    """
    with store.transaction() as db:
        db.add(Trash(storage_key=storage_key, created_at=now(db) + WAITS_FOR_ROW))
    # If the commit itself fails, only the database knows whether it took effect, so the trash decides.
    with store.transaction() as db:
        try:
            yield db
            db.flush()
            idempotency.record(db)
            _take_from_trash(db, storage_key)
        except BaseException:
            store.artifacts.remove([storage_key])
            raise


def _take_from_trash(db: Session, storage_key: str) -> None:
    safe_from_sweeps = Trash.created_at > now(db) + WAITS_FOR_ROW / 2
    taken = delete(Trash).where(Trash.storage_key == storage_key, safe_from_sweeps)
    if db.scalar(taken.returning(Trash.storage_key)) is None:
        raise Conflict("The server took too long to store the file. Send it again.")
