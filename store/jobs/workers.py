"""The register of workers. Each holds a lease on its own row, and gets jobs only while that lasts."""

from datetime import timedelta

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from tolmach.store.sql.database import now
from tolmach.store.sql.leases import expiry
from tolmach.store.tables import Allocation, Worker

FORGOTTEN_AFTER = timedelta(minutes=15)  # a worker that has gone may only be restarting


def announce(db: Session, worker: Worker, lease_seconds: float) -> None:
    """Register the worker, or extend its lease. It needs no fencing, because a worker has a new id at every start."""
    worker.seen_at = now(db)
    worker.lease_expires_at = expiry(db, lease_seconds)
    db.merge(worker)


def begin_stopping(db: Session, worker_id: str) -> None:
    """Give the worker no more jobs, and release the nodes that are reserved for it but that it has not claimed."""
    db.execute(update(Worker).where(Worker.id == worker_id).values(stopping=True))
    db.execute(update(Allocation).where(Allocation.worker_id == worker_id, ~Allocation.started).values(released=True))


def sign_off(db: Session, worker_id: str) -> None:
    """End the worker's lease now."""
    db.execute(update(Worker).where(Worker.id == worker_id).values(lease_expires_at=now(db)))


def forget_gone(db: Session) -> None:
    """Delete the workers whose leases ran out more than a quarter of an hour ago."""
    db.execute(delete(Worker).where(Worker.lease_expires_at < now(db) - FORGOTTEN_AFTER))


def held_allocations(db: Session) -> list[Allocation]:
    """Return the allocations of all workers that still hold their devices."""
    return list(db.scalars(select(Allocation).where(~Allocation.released)))
