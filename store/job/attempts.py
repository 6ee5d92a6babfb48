"""Claims and leases. An attempt's number is its right to write: once the job has moved on, it is void."""

from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from tolmach.store.job import history, jobs, workers
from tolmach.store.model import checkpoints, models
from tolmach.store.sql.database import advisory_lock, now
from tolmach.store.tables import Allocation, Attempt, Job, JsonObject, Outcome, Worker

# The longest that a living worker keeps a node which it does not take. The job's other nodes wait for ten minutes.
MAX_RESERVATION = timedelta(minutes=5)


@dataclass(frozen=True)
class Claim:
    """One node of an attempt. Node 0 records the job's events and decides its outcome."""

    job_id: str
    attempt: int
    node: int


class ClaimLost(Exception):
    """The job has been taken from this attempt, which must end its processes and write nothing more."""


def has_work(db: Session, worker_id: str) -> bool:
    return _reserved(db, worker_id) is not None or workers.next_turn(db, worker_id) is not None


def claim(db: Session, worker_id: str, lease_seconds: float) -> Claim | None:
    """Take a seat that is reserved for this worker, or start the first job in line that it has room for."""
    advisory_lock(db, "claims")  # or two workers could hand out the same device
    if (seat := _reserved(db, worker_id) or _start_attempt(db, worker_id, lease_seconds)) is None:
        return None
    seat.started = True
    # A reserved seat's lease has been running since it was reserved, and may be about to expire.
    seat.lease_expires_at = now(db) + timedelta(seconds=lease_seconds)
    return Claim(seat.job_id, seat.attempt, seat.node)


def renew(db: Session, held: Claim, lease_seconds: float) -> Job:
    """Extend the lease and lock the job. Every transaction of a worker starts with this.

    A lease that has run out can still be renewed, as long as it has not been reaped.
    """
    job = jobs.lock(db, held.job_id)
    if job.state != "running" or job.supervising or job.attempt != held.attempt:
        raise ClaimLost
    allocation(db, held).lease_expires_at = now(db) + timedelta(seconds=lease_seconds)
    return job


def renew_reservations(db: Session, worker_id: str, lease_seconds: float) -> None:
    """Extend the leases of the nodes that are reserved for a living worker, which may be slow to take them."""
    moment = now(db)
    reserved = select(Allocation, Attempt.started_at).filter_by(worker_id=worker_id, started=False, released=False)
    for seat, reserved_at in db.execute(reserved.join(Attempt).order_by(Allocation.job_id)):
        if moment - reserved_at < MAX_RESERVATION:
            seat.lease_expires_at = moment + timedelta(seconds=lease_seconds)


def release(db: Session, held: Claim) -> None:
    """Give the devices back, once the node's processes have gone. A claim that is lost may still do this."""
    allocation(db, held).released = True


def allocation(db: Session, held: Claim) -> Allocation:
    return db.get_one(Allocation, (held.job_id, held.attempt, held.node), populate_existing=True)


def nodes(db: Session, job_id: str, attempt: int) -> list[Allocation]:
    query = select(Allocation).filter_by(job_id=job_id, attempt=attempt).order_by(Allocation.node)
    return list(db.scalars(query.execution_options(populate_existing=True)))


def current(db: Session, job: Job) -> Attempt:
    return db.get_one(Attempt, (job.id, job.attempt), populate_existing=True)


def a_worker_is_leaving(db: Session, job: Job) -> bool:
    """In good order, and not by a crash."""
    rows = [db.get(Worker, node.worker_id) for node in nodes(db, job.id, job.attempt)]
    return any(worker and worker.stopping for worker in rows)


def finish(db: Session, job: Job, outcome: Outcome, result: JsonObject | None = None, error: str | None = None) -> None:
    """End the current attempt of a locked job. A request to cancel wins over anything but success."""
    for node in nodes(db, job.id, job.attempt):
        node.released = node.released or not node.started
    attempt = current(db, job)
    attempt.outcome = "cancelled" if job.cancel_requested and outcome != "succeeded" else outcome
    attempt.error = None if attempt.outcome == "cancelled" else error
    attempt.finished_at, job.eta_seconds = now(db), None
    if attempt.outcome == "interrupted" or attempt.outcome == "lost":
        job.state, job.queued_at = "queued", attempt.finished_at
        return
    job.state, job.finished_at, job.error = attempt.outcome, attempt.finished_at, attempt.error
    if job.state == "succeeded":
        job.result, job.fraction = result, 1.0
        models.seal(db, job)


def lose(db: Session, job: Job, cause: str, max_attempts: int) -> None:
    """End the current attempt of a locked job for a cause that may pass: queue it again, or give it up."""
    job.lost_attempts += 1
    if job.lost_attempts < max_attempts:
        finish(db, job, "lost", error=cause)
    else:
        advice = (
            f"Attempts lost in a row without a new checkpoint: {job.lost_attempts}. Mend the cause, then resume it."
        )
        finish(db, job, "failed", error=f"{cause} {advice}")


def reap(db: Session, max_attempts: int) -> None:
    """Free the devices whose leases have run out, and take their jobs back."""
    expired = (~Allocation.released, Allocation.lease_expires_at < now(db))
    for job_id in db.scalars(select(Allocation.job_id).where(*expired).distinct().order_by(Allocation.job_id)).all():
        job = jobs.lock(db, job_id)
        # Under the lock, because its worker or another reconciler may have been quicker.
        freed = update(Allocation).where(Allocation.job_id == job_id, *expired).values(released=True)
        lost = [node for node in db.scalars(freed.returning(Allocation)) if node.attempt == job.attempt]
        if job.state != "running" or job.supervising or not lost:
            continue
        if started := [node.worker for node in lost if node.started]:
            lose(db, job, f"The job lost its worker {started[0]}.", max_attempts)
        else:  # which says nothing against the job
            finish(db, job, "lost", error=f"The worker {lost[0].worker} never took its seat.")


def _reserved(db: Session, worker_id: str) -> Allocation | None:
    waiting = select(Allocation).filter_by(worker_id=worker_id, started=False, released=False)
    return db.scalar(waiting.limit(1))


def _start_attempt(db: Session, worker_id: str, lease_seconds: float) -> Allocation | None:
    """Reserves every node. Returns the first, which is this worker's."""
    if (turn := workers.next_turn(db, worker_id)) is None:
        return None
    job = jobs.lock(db, turn.job.id)
    if job.state != "queued":  # cancelled this moment
        return _start_attempt(db, worker_id, lease_seconds)
    job.state, job.attempt = "running", job.attempt + 1
    db.add(Attempt(job_id=job.id, number=job.attempt))
    db.flush()
    expiry = now(db) + timedelta(seconds=lease_seconds)
    seats = [
        Allocation(
            job_id=job.id,
            attempt=job.attempt,
            node=node,
            worker_id=seat.worker.id,
            worker=seat.worker.name,
            host=seat.worker.host,
            gpus=seat.gpus,
            lease_expires_at=expiry,
        )
        for node, seat in enumerate(sorted(turn.seats, key=lambda seat: seat.worker.id != worker_id))
    ]
    db.add_all(seats)
    history.rewind(db, job, max((checkpoint.step for checkpoint in checkpoints.in_use(db, job.id)), default=0))
    return seats[0]
