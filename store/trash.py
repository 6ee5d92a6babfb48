"""Files whose rows have gone, or never came. Nothing else is swept, so a wrong database costs no artifacts."""

from collections.abc import Iterable
from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from tolmach.store.installation import Store
from tolmach.store.sql.database import insert_if_absent, now
from tolmach.store.tables import Trash

_SWEPT_FOR = timedelta(days=1)  # a worker that was frozen may wake, and write there once more


def add(db: Session, storage_keys: Iterable[str]) -> None:
    for key in list(storage_keys):
        insert_if_absent(db, Trash, storage_key=key, created_at=now(db))


def sweep(store: Store) -> None:
    with store.transaction() as db:
        due = Trash.created_at <= now(db)  # a later one waits for its row: see `adding`
        keys = db.scalars(select(Trash.storage_key).where(due)).all()
    store.artifacts.remove(keys)
    gone = [key for key in keys if not store.artifacts.path(key).exists()]
    with store.transaction() as db:
        old = set(db.scalars(select(Trash.storage_key).where(Trash.created_at < now(db) - _SWEPT_FOR)))
        for key in old.intersection(gone):
            db.execute(delete(Trash).filter_by(storage_key=key))
