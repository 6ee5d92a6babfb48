"""A job's progress as server-sent events."""

from dataclasses import dataclass
from typing import Self

from fastapi.sse import ServerSentEvent
from sqlalchemy.orm import Session

from tolmach.api.jobs.schemas import CheckpointView, JobView, group_into_curves
from tolmach.api.jobs.service import describe_job, select_checkpoints
from tolmach.store.jobs import history, jobs


@dataclass
class JobFollower:
    """Remembers what one client has been sent of a job, so that it is sent only what is new."""

    job_id: str
    attempt: int
    step: int  # all points before it have been sent; more may come for the step itself, when it is validated
    sent_job: JobView | None = None
    sent_curves: frozenset[str] = frozenset()  # the names of those whose points at `step` have been sent
    sent_checkpoints: frozenset[tuple[str, float | None]] = frozenset()  # ids and scores

    @classmethod
    def after(cls, job_id: str, last_event_id: str | None) -> Self:
        """Return a follower that goes on from a client's `Last-Event-ID`, which is ATTEMPT:STEP, or from the start."""
        attempt, step = map(int, (last_event_id or "0:0").split(":"))
        return cls(job_id, attempt, step)

    @property
    def has_sent_end(self) -> bool:
        """Whether the client has been told that the job has ended."""
        return self.sent_job is not None and self.sent_job.state in jobs.ENDED

    def new_events(self, db: Session) -> list[ServerSentEvent]:
        """Return the events for all that has happened since the last call."""
        job = describe_job(db, jobs.get(db, self.job_id))  # read first, so that nothing before its end is missed
        # A new attempt rewrites the steps after its checkpoint, and goes back further if that is damaged.
        if job.attempt != self.attempt or job.progress.step < self.step:
            self._start_over(job.attempt)
        events = self._metric_events(db) + self._checkpoint_events(db)
        if job != self.sent_job:
            self.sent_job = job
            events.append(ServerSentEvent(event="job", data=job))
        return events

    def _start_over(self, attempt: int) -> None:
        self.attempt = attempt
        self.step = 0
        self.sent_curves = frozenset()
        self.sent_checkpoints = frozenset()

    def _metric_events(self, db: Session) -> list[ServerSentEvent]:
        """Return one event with all the new points of the curves, or none if there are none."""
        points = history.metrics(db, self.job_id, from_step=self.step)
        new_points = [point for point in points if point.step > self.step or point.name not in self.sent_curves]
        if not new_points:
            return []
        self.step = points[-1].step
        self.sent_curves = frozenset(point.name for point in points if point.step == self.step)
        return [ServerSentEvent(event="metrics", data=group_into_curves(new_points), id=f"{self.attempt}:{self.step}")]

    def _checkpoint_events(self, db: Session) -> list[ServerSentEvent]:
        """Return an event for each checkpoint that is new or has a new score."""
        checkpoints = db.scalars(select_checkpoints(self.job_id)).all()
        events = [
            ServerSentEvent(event="checkpoint", data=CheckpointView.model_validate(checkpoint))
            for checkpoint in checkpoints
            if (checkpoint.id, checkpoint.score) not in self.sent_checkpoints
        ]
        self.sent_checkpoints = frozenset((checkpoint.id, checkpoint.score) for checkpoint in checkpoints)
        return events
