"""The workers that are there, and the line of jobs that wait for them."""

from collections.abc import Iterator
from datetime import timedelta

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from tolmach.scheduler import placement
from tolmach.store.sql.database import now
from tolmach.store.tables import Allocation, Job, Worker

REMEMBERED = timedelta(minutes=15)  # a worker that has gone may only be restarting


def announce(db: Session, worker: Worker, lease_seconds: float) -> None:
    """Register the worker, or extend its lease."""
    worker.seen_at = now(db)
    worker.lease_expires_at = worker.seen_at + timedelta(seconds=lease_seconds)
    db.merge(worker)


def begin_stopping(db: Session, worker_id: str) -> None:
    """It gets no more jobs, and gives back the seats that it has not taken yet."""
    db.execute(update(Worker).where(Worker.id == worker_id).values(stopping=True))
    db.execute(update(Allocation).where(Allocation.worker_id == worker_id, ~Allocation.started).values(released=True))


def sign_off(db: Session, worker_id: str) -> None:
    db.execute(update(Worker).where(Worker.id == worker_id).values(lease_expires_at=now(db)))


def forget_gone(db: Session) -> None:
    db.execute(delete(Worker).where(Worker.lease_expires_at < now(db) - REMEMBERED))


def held_allocations(db: Session) -> list[Allocation]:
    return list(db.scalars(select(Allocation).where(~Allocation.released)))


def line(db: Session, first_worker: str = "") -> Iterator[placement.Turn]:
    """The queued jobs by priority and then by age, with what each could have now."""
    known, moment = db.scalars(select(Worker).order_by(Worker.id != first_worker, Worker.id)).all(), now(db)
    ready = [worker for worker in known if worker.is_ready(moment)]
    queue = select(Job).where(Job.state == "queued").order_by(Job.priority.desc(), Job.created_at, Job.id)
    demands = db.execute(queue.with_only_columns(Job.id, Job.device, Job.processes, Job.nodes))
    return placement.turns(list(map(placement.Queued._make, demands)), ready, known, held_allocations(db))


def next_turn(db: Session, worker_id: str) -> placement.Turn | None:
    """The first job that this worker could start now."""
    return next((turn for turn in line(db, worker_id) if any(s.worker.id == worker_id for s in turn.seats)), None)
