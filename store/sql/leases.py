"""Leases: how a process holds a piece of work for only as long as it shows that it is alive.

The work is a row: one node of a job's attempt, an import into a corpus or a memory, or a document to translate. A
process claims the row, renews its lease while it works, and releases it. If the lease runs out, anyone may reap the
row, so that the work can be claimed again. Each claim has a fencing token, such as an attempt's number, which every
later write must match, so a process that was only frozen can change nothing when it wakes. All times are the
database's.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Generic, TypeVar

from sqlalchemy import ColumnElement, update
from sqlalchemy.orm import Session

from tolmach.store.sql.database import now
from tolmach.store.tables import Allocation, Corpus, DocumentTask, MemoryImport

Row = TypeVar("Row", Allocation, Corpus, DocumentTask, MemoryImport)


def expiry(db: Session, lease_seconds: float) -> datetime:
    """Return the moment at which a lease that begins now runs out."""
    return now(db) + timedelta(seconds=lease_seconds)


@dataclass(frozen=True)
class Leases(Generic[Row]):
    """The leases on the rows of one table. Each operation is one statement, so it needs no lock of its own."""

    table: type[Row]
    token: tuple[str, ...]  # the columns that identify one claim; a claim is any object with such attributes
    held: ColumnElement[bool]  # true of a row that has not been released or reaped
    released: Mapping[str, object]  # the values that make `held` false

    def claim(self, db: Session, available: ColumnElement[bool], lease_seconds: float, **values: object) -> Row | None:
        """Lease the one row that matches `available`, and set its values. Return None if another was quicker."""
        claiming = update(self.table).where(available).values(lease_expires_at=expiry(db, lease_seconds), **values)
        return db.scalar(claiming.returning(self.table))

    def renew(self, db: Session, claim: object, lease_seconds: float, **values: object) -> bool:
        """Extend a claim's lease and set the row's values. Return False, and change nothing, if the claim is lost.

        A lease that has run out can still be renewed, as long as the row has not been reaped or claimed again.
        """
        return self._write(db, claim, {"lease_expires_at": expiry(db, lease_seconds), **values})

    def release(self, db: Session, claim: object, **values: object) -> bool:
        """End a claim's lease and set the row's values. Return False, and change nothing, if the claim is lost."""
        return self._write(db, claim, {**self.released, **values})

    def expired(self, db: Session) -> ColumnElement[bool]:
        """Return the condition on a row that it is held under a lease which has run out."""
        return self.held & (self.table.lease_expires_at < now(db))

    def reap(self, db: Session, *conditions: ColumnElement[bool], **values: object) -> list[Row]:
        """Release the expired rows that match the conditions, set their values, and return them."""
        reaping = update(self.table).where(self.expired(db), *conditions).values({**self.released, **values})
        return list(db.scalars(reaping.returning(self.table)))

    def _write(self, db: Session, claim: object, values: dict[str, object]) -> bool:
        """Set the row's values only if it is still held under the claim's token, and return whether it is."""
        token = {column: getattr(claim, column) for column in self.token}
        fenced = update(self.table).filter_by(**token).where(self.held).values(values)
        return db.scalar(fenced.returning(self.table.attempt)) is not None
