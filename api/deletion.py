"""The transaction in which any domain deletes something that jobs may depend on."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy.orm import Session

from tolmach.api.auth import model_access
from tolmach.store import trash
from tolmach.store.auth import audit
from tolmach.store.installation import Store
from tolmach.store.sql import locks
from tolmach.store.tables import Key


@contextmanager
def deletion_transaction(store: Store, key: Key, action: audit.Action, subject: str) -> Iterator[Session]:
    """Open a transaction for a deletion, audit it, and remove the deleted rows' files once it has committed.

    If the block is refused because something depends on the subject, the refusal names only what the key may see.
    """
    with store.transaction() as db:
        locks.begin_deletion(db)
        with model_access.hiding_others(db, key):
            yield db
        audit.note(db, key, action, subject)
    trash.sweep(store)
