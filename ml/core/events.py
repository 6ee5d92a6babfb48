"""How a job reports outward: events, one JSON document a line, in a file that its worker follows."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from tolmach.ml.core.signature import ModelSignature


class RecipeResolved(BaseModel):
    """The job has made every automatic choice, and this is its recipe with them."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    type: Literal["resolved"] = "resolved"
    recipe: dict[str, Any]
    signature: ModelSignature | None = Field(None, alias="scope")  # of an imported model


class Started(BaseModel):
    """The work goes on from here. Whatever an earlier attempt reported of later steps is void."""

    type: Literal["started"] = "started"
    step: int
    fraction: float  # of the job's work that is done


class Working(BaseModel):
    """A heartbeat from work that has no steps, which shows that the job does not hang."""

    type: Literal["working"] = "working"


class Progressed(BaseModel):
    """The job has come this far."""

    type: Literal["progressed"] = "progressed"
    step: int
    fraction: float
    eta_seconds: float | None


class Measured(BaseModel):
    """The job has measured points of its curves, by their names. A value that is not finite is written as null."""

    type: Literal["measured"] = "measured"
    step: int
    values: dict[str, float | None]
    time: datetime = Field(default_factory=lambda: datetime.now(UTC))


class AttentionMap(BaseModel):
    """Which source tokens a model attended to as it wrote each target token."""

    source_tokens: list[str]
    target_tokens: list[str]
    weights: list[list[list[float]]]  # [layers, target, source], the mean of each layer's heads


class Sample(BaseModel):
    """A validation example with the model's output for it."""

    source: str  # with its fields
    reference: str
    output: str
    reconstruction: str | None = None  # of the reference, from its own latent vectors
    attention: AttentionMap | None = None  # as the output was written


class Sampled(BaseModel):
    """A validation has translated these examples, for users to look at."""

    type: Literal["sampled"] = "sampled"
    step: int
    samples: list[Sample]


class Saved(BaseModel):
    """A checkpoint is whole on disk, at `path` within the attempt's folder."""

    type: Literal["saved"] = "saved"
    step: int
    path: str
    averaged: bool
    metric: str | None
    score: float | None
    best: bool
    weights_sha256: str


class Pruned(BaseModel):
    """These checkpoints are surplus, damaged or gone. Paths are relative to the attempt's folder."""

    type: Literal["pruned"] = "pruned"
    dropped: list[str]
    best: str | None  # of those that remain


class Stopped(BaseModel):
    """The job was asked to stop, and has saved its work."""

    type: Literal["stopped"] = "stopped"


class Succeeded(BaseModel):
    """The job has finished, with this result."""

    type: Literal["succeeded"] = "succeeded"
    result: dict[str, Any]


class Failed(BaseModel):
    """The job has failed, for a reason that its user is shown."""

    type: Literal["failed"] = "failed"
    error: str


Outcome = Succeeded | Stopped | Failed
Event = RecipeResolved | Started | Working | Progressed | Measured | Sampled | Saved | Pruned | Outcome
Report = Callable[[Event], None]  # how a job sends an event

_EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="type")])


class Heartbeat:
    """A callback for each bit of work, which reports `Working` once a second at most."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._due = time.monotonic() + 1

    def __call__(self) -> None:
        if time.monotonic() > self._due:
            self._due = time.monotonic() + 1
            self._report(Working())


class EventLog:
    """The file of a job's events, which one process appends to while another reads.

    Each rank has its own, because NFS mixes appends up.
    """

    def __init__(self, folder: Path, rank: int = 0) -> None:
        self._path = folder / (f"events-{rank}.jsonl" if rank else "events.jsonl")
        self._read_bytes = 0

    def append(self, event: Event) -> None:
        """Write an event as one whole line, or if that fails, nothing."""
        size = self._path.stat().st_size if self._path.exists() else 0
        try:
            with self._path.open("ab") as file:
                file.write(event.model_dump_json().encode() + b"\n")
        except OSError:  # on a full disk, half a line would spoil the next one
            with suppress(OSError):
                os.truncate(self._path, size)
            raise

    def read_new(self) -> list[Event]:
        """Return the events since the last call. A line still being written is left for the next."""
        if not self._path.exists():
            return []
        with self._path.open("rb") as file:
            file.seek(self._read_bytes)
            *lines, _unfinished = file.read().split(b"\n")
        self._read_bytes += sum(len(line) + 1 for line in lines)
        return [_EVENT.validate_json(line) for line in lines]
