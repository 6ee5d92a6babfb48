"""The queue of jobs: its order, and how a worker claims the next job that it has room for."""

from collections.abc import Iterator

from sqlalchemy import select
from sqlalchemy.orm import Session

from tolmach.scheduler.placement import Decision, QueuedJob, decide
from tolmach.store.jobs import attempts, jobs, workers
from tolmach.store.jobs.attempts import Claim
from tolmach.store.sql.database import now
from tolmach.store.sql.locks import advisory_lock
from tolmach.store.tables import Allocation, Job, Worker


def decisions(db: Session, preferred_worker_id: str = "") -> Iterator[Decision]:
    """Yield what each queued job could have now, by priority and then by age."""
    known_workers = db.scalars(select(Worker).order_by(Worker.id != preferred_worker_id, Worker.id)).all()
    moment = now(db)
    ready_workers = [worker for worker in known_workers if worker.is_ready(moment)]
    queued = select(Job.id, Job.device, Job.processes, Job.nodes).where(Job.state == "queued")
    rows = db.execute(queued.order_by(Job.priority.desc(), Job.created_at, Job.id))
    queue = [QueuedJob(*row) for row in rows]
    return decide(queue, ready_workers, known_workers, workers.held_allocations(db))


def has_work(db: Session, worker_id: str) -> bool:
    """Return whether there is anything that this worker could claim now."""
    return attempts.reservation(db, worker_id) is not None or _next_decision(db, worker_id) is not None


def claim(db: Session, worker_id: str, lease_seconds: float) -> Claim | None:
    """Claim a node that is reserved for this worker, or else start the first queued job that it has room for."""
    advisory_lock(db, "claims")  # or two workers could hand out the same device
    reserved = attempts.reservation(db, worker_id) or _start_next_job(db, worker_id, lease_seconds)
    return attempts.claim_reserved(db, reserved, lease_seconds) if reserved else None


def _next_decision(db: Session, worker_id: str) -> Decision | None:
    """Return the decision about the first job that this worker could start now."""
    for decision in decisions(db, worker_id):
        if any(allocation.worker.id == worker_id for allocation in decision.allocations):
            return decision
    return None


def _start_next_job(db: Session, worker_id: str, lease_seconds: float) -> Allocation | None:
    """Reserve all nodes of the first job that this worker could start. Return node 0, which is this worker's."""
    while decision := _next_decision(db, worker_id):
        job = jobs.lock(db, decision.job.id)
        if job.state == "queued":  # and not cancelled this moment
            devices = sorted(decision.allocations, key=lambda allocation: allocation.worker.id != worker_id)
            return attempts.begin(db, job, devices, lease_seconds)
    return None
