"""Jobs as users move them. Workers move them in `attempts`.

queued -> running -> succeeded | failed | cancelled
running -> queued             it was stopped in good order, or was lost
queued -> cancelled
failed | cancelled -> queued  resumed

A parent that only waits for its children is `running` throughout: see `parents`.
"""

from sqlalchemy import ColumnElement, exists, or_, select, update
from sqlalchemy.orm import Session, aliased

from tolmach.store import links
from tolmach.store.errors import Conflict, NotFound
from tolmach.store.links import Blocked
from tolmach.store.sql.database import contains, now
from tolmach.store.tables import Job, JobState, JsonObject, Key

ENDED: frozenset[JobState] = frozenset({"succeeded", "failed", "cancelled"})
_PARENT = aliased(Job)
_OUTLIVED = Job.state.in_(ENDED) & exists().where(_PARENT.id == Job.parent_id, _PARENT.state == "succeeded")
MAY_RUN = (Job.state != "succeeded") & ~Job.discarded & ~_OUTLIVED  # now, or if it is resumed


def mentions(text: str) -> ColumnElement[bool]:
    """Anywhere in a job's recipe, pins or bases."""
    return or_(*(contains(column, text) for column in (Job.recipe, Job.pins, Job.bases)))


def pinned_models(job: Job) -> dict[str, str]:
    """Return the job's pins without that of a glossary. There are none until the job first starts."""
    return {path: pin for path, pin in job.pins.items() if not path.endswith("glossary")}


def create(db: Session, recipe: JsonObject, resources: JsonObject, key: Key, idempotency_key: str | None) -> Job:
    """Raises IntegrityError if this key has used the idempotency key before."""
    job = Job(
        kind=recipe["kind"],
        name=recipe["name"],
        recipe=recipe,
        **{name: resources[name] for name in ("device", "processes", "nodes", "priority")},
        key_id=key.id,
        idempotency_key=idempotency_key,
    )
    db.add(job)
    db.flush()
    return job


def submitted_before(db: Session, recipe: JsonObject, key: Key, idempotency_key: str | None) -> Job | None:
    if idempotency_key is None:
        return None
    job = db.scalar(select(Job).where(Job.key_id == key.id, Job.idempotency_key == idempotency_key))
    if job is not None and job.recipe != recipe:
        link = links.to_job(job)
        raise Blocked(f"That Idempotency-Key was used for {link}, with another recipe. Use a new one.", link)
    return job


def get(db: Session, job_id: str) -> Job:
    if (job := db.get(Job, job_id)) is None:
        raise missing(job_id)
    return job


def missing(job_id: str) -> NotFound:
    return NotFound(f"There is no job with the id {job_id!r}. `tolmach jobs` lists them.")


def lock(db: Session, job_id: str) -> Job:
    """The job as it is now, which nobody else can change until this transaction ends."""
    # An empty write, because SQLite has no SELECT FOR UPDATE.
    db.execute(update(Job).where(Job.id == job_id).values(attempt=Job.attempt))
    db.refresh(job := get(db, job_id))
    return job


def cancel(db: Session, job_id: str) -> Job:
    """A running job stays running until its worker has ended its processes."""
    job = lock(db, job_id)
    if job.state == "queued" or (job.state == "running" and job.supervising):
        job.state, job.finished_at = "cancelled", now(db)
        cancel_children(db, job)
    elif job.state == "running":
        job.cancel_requested = True
    elif job.state != "cancelled":
        raise Conflict(f"Job {job.id} has already {job.state}, so there is nothing to cancel.")
    return job


def children(db: Session, job: Job) -> list[Job]:
    return list(db.scalars(select(Job).filter_by(parent_id=job.id).order_by(Job.created_at, Job.id)))


def locked_children(db: Session, job: Job) -> list[Job]:
    """In the order in which the reaper locks jobs."""
    return [lock(db, child_id) for child_id in sorted(child.id for child in children(db, job))]


def cancel_children(db: Session, job: Job) -> None:
    for child in locked_children(db, job):
        if child.state not in ENDED and not child.cancel_requested:
            child.role = child.role | {"cancelled_with_parent": True}
            db.flush()
            cancel(db, child.id)


def resume(db: Session, job_id: str) -> Job:
    job = lock(db, job_id)
    if job.state not in {"failed", "cancelled"}:
        raise Conflict(f"Only a failed or cancelled job can be resumed, but job {job.id} is in the state {job.state}.")
    if job.role.get("invalid"):
        raise Conflict(f"Job {job.id} is a trial whose values do not go together, so it cannot run.")
    if job.parent_id and get(db, job.parent_id).state == "succeeded":
        parent = links.to_job(get(db, job.parent_id))
        raise Blocked(f"The job {parent} has finished without this part of it. Submit its recipe as a new job.", parent)
    if job.discarded:
        raise Conflict(f"The version that job {job.id} made has been deleted. Submit its recipe again.")
    for child in locked_children(db, job):
        with_parent = child.role.get("cancelled_with_parent")
        child.role = {key: value for key, value in child.role.items() if key != "cancelled_with_parent"}
        if with_parent:
            child.cancel_requested = False  # it may not have stopped yet
        db.flush()
        mendable = job.state == child.state == "failed" and not child.role.get("invalid")
        if mendable or (with_parent and child.state == "cancelled"):
            resume(db, child.id)
    job.state = "running" if job.supervising else "queued"
    job.error, job.finished_at, job.queued_at = None, None, now(db)
    job.cancel_requested, job.lost_attempts = False, 0
    return job
