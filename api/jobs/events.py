"""A job's progress as server-sent events."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Header, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse, ServerSentEvent
from sqlalchemy import select
from sqlalchemy.orm import Session

from tolmach.api.auth.dependencies import Bearer, MayRead, StoreDep, caller
from tolmach.api.http.schemas import Label
from tolmach.api.jobs.curve_routes import curves
from tolmach.api.jobs.output_routes import CheckpointView
from tolmach.api.jobs.routes import JobView
from tolmach.store.installation import Store
from tolmach.store.job import history, jobs
from tolmach.store.sql.database import OUTAGES
from tolmach.store.tables import Checkpoint

POLL_SECONDS = 0.5

router = APIRouter(tags=["jobs"])


def _existing_job_id(id: Label, store: StoreDep, _: MayRead) -> str:
    """A dependency, because once the stream has begun it is too late for a 404."""
    with store.transaction() as db:
        return jobs.get(db, id).id


@router.get("/jobs/{id}/events", response_class=EventSourceResponse)
async def stream_events(
    job_id: Annotated[str, Depends(_existing_job_id)],
    request: Request,
    store: StoreDep,
    bearer: Bearer,
    last_event_id: Annotated[str | None, Header(pattern=r"^[0-9]{1,9}:[0-9]{1,18}$")] = None,
) -> AsyncIterator[ServerSentEvent]:
    """`metrics` and `checkpoint` events as they come, and `job` when it changes. Ends with the job or the key."""
    attempt, step = map(int, (last_event_id or "0:0").split(":"))
    follower = _Follower(job_id, attempt, step)
    while True:
        try:
            await caller(request, bearer)  # the stream must not outlive its key
            events = await run_in_threadpool(follower.news, store)
        except (HTTPException, *OUTAGES):  # the client's next request is told why
            return
        for event in events:
            yield event
        if follower.job is not None and follower.job.state in jobs.ENDED:
            return
        await asyncio.sleep(POLL_SECONDS)


@dataclass
class _Follower:
    """What one client has been sent."""

    job_id: str
    attempt: int
    step: int  # the metrics before this one; more may come for the step itself, when it is validated
    job: JobView | None = None
    points: frozenset[str] = frozenset()  # the names already sent of that step
    checkpoints: frozenset[tuple[str, float | None]] = frozenset()  # ids and scores

    def news(self, store: Store) -> list[ServerSentEvent]:
        with store.transaction() as db:
            job = JobView.of(db, jobs.get(db, self.job_id))  # read first, so that nothing before its end is missed
            # A new attempt rewrites the steps after its checkpoint, and goes back further if that is damaged.
            if job.attempt != self.attempt or job.progress.step < self.step:
                self.attempt, self.step, self.points, self.checkpoints = job.attempt, 0, frozenset(), frozenset()
            events = [*self._new_metrics(db), *self._new_checkpoints(db)]
        if job != self.job:
            self.job = job
            events.append(ServerSentEvent(event="job", data=job))
        return events

    def _new_metrics(self, db: Session) -> Iterator[ServerSentEvent]:
        metrics = history.metrics(db, self.job_id, from_step=self.step)
        if new := [m for m in metrics if m.step > self.step or m.name not in self.points]:
            self.step = metrics[-1].step
            self.points = frozenset(m.name for m in metrics if m.step == self.step)
            yield ServerSentEvent(event="metrics", data=curves(new), id=f"{self.attempt}:{self.step}")

    def _new_checkpoints(self, db: Session) -> Iterator[ServerSentEvent]:
        query = select(Checkpoint).filter_by(job_id=self.job_id).order_by(Checkpoint.step, Checkpoint.averaged)
        held = {(checkpoint.id, checkpoint.score): checkpoint for checkpoint in db.scalars(query)}
        sent, self.checkpoints = self.checkpoints, frozenset(held)
        for checkpoint in (checkpoint for state, checkpoint in held.items() if state not in sent):
            yield ServerSentEvent(event="checkpoint", data=CheckpointView.model_validate(checkpoint))
