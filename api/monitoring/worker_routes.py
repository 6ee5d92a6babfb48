"""The workers and their devices."""

from datetime import datetime
from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel
from sqlalchemy import select

from tolmach.api.auth.dependencies import MayRead, StoreDep
from tolmach.api.http.schemas import Limit, Offset, Page
from tolmach.scheduler.placement import Usage
from tolmach.store.job import workers
from tolmach.store.sql.database import now, page
from tolmach.store.tables import Allocation, Worker

router = APIRouter(tags=["workers"])


class GpuView(BaseModel):
    id: str
    name: str | None
    memory_mb: int | None
    job: str | None


class WorkerView(BaseModel):
    id: str
    name: str
    state: Literal["ready", "stopping", "lost"]
    address: str
    gpus: list[GpuView]
    free_gpus: int
    serving_gpu: str | None
    memory_mb: int | None
    cpu_slots: int
    free_cpu_slots: int
    jobs: list[str]
    started_at: datetime


@router.get("/workers")
def list_workers(store: StoreDep, _: MayRead, limit: Limit = 100, offset: Offset = 0) -> Page[WorkerView]:
    """One that has fallen silent is listed as `lost` for a quarter of an hour."""
    with store.transaction() as db:
        held, moment = workers.held_allocations(db), now(db)
        listed = select(Worker).where(~Worker.stopping | (Worker.lease_expires_at > moment))
        rows, total = page(db, listed.order_by(Worker.started_at, Worker.id), limit, offset)
        usage = Usage.of(held, [worker for worker in db.scalars(listed) if worker.is_ready(moment)])
    return Page(items=[_view(row, held, usage, moment) for row in rows], total=total)


def _view(worker: Worker, held: list[Allocation], usage: Usage, moment: datetime) -> WorkerView:
    ready = worker.is_ready(moment)
    return WorkerView(
        id=worker.id,
        name=worker.name,
        state="ready" if ready else "stopping" if worker.stopping else "lost",
        address=worker.address,
        gpus=[GpuView(**gpu, job=usage.job_on(worker, gpu["id"])) for gpu in worker.gpus],
        free_gpus=len(usage.free_gpus(worker)) if ready else 0,
        serving_gpu=worker.serving_gpu,
        memory_mb=worker.memory_mb,
        cpu_slots=worker.cpu_slots,
        free_cpu_slots=usage.free_cpu_slots(worker) if ready else 0,
        jobs=[allocation.job_id for allocation in held if allocation.worker_id == worker.id],
        started_at=worker.started_at,
    )
