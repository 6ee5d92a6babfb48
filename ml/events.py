"""How a job reports outward: events, one JSON document a line, in a file that its worker follows."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter


class Resolved(BaseModel):
    """The recipe with every automatic choice made."""

    type: Literal["resolved"] = "resolved"
    recipe: dict[str, Any]


class Progressed(BaseModel):
    type: Literal["progressed"] = "progressed"
    step: int
    fraction: float
    eta_seconds: float | None


class Measured(BaseModel):
    """Points of the job's curves. A value that is not finite is written as null."""

    type: Literal["measured"] = "measured"
    step: int
    values: dict[str, float | None]
    time: datetime = Field(default_factory=lambda: datetime.now(UTC))


class Sample(BaseModel):
    source: str
    reference: str
    output: str


class Sampled(BaseModel):
    type: Literal["sampled"] = "sampled"
    step: int
    samples: list[Sample]


class Saved(BaseModel):
    """A checkpoint is whole on disk, at `path` within the attempt's folder."""

    type: Literal["saved"] = "saved"
    step: int
    path: str
    metric: str | None
    score: float | None
    best: bool
    weights_sha256: str


class Succeeded(BaseModel):
    type: Literal["succeeded"] = "succeeded"
    result: dict[str, Any]


class Failed(BaseModel):
    type: Literal["failed"] = "failed"
    error: str


Event = Resolved | Progressed | Measured | Sampled | Saved | Succeeded | Failed
Report = Callable[[Event], None]

_EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="type")])


class EventLog:
    """One process appends to it while another reads."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "events.jsonl"
        self._read_bytes = 0

    def append(self, event: Event) -> None:
        with self._path.open("ab") as file:
            file.write(event.model_dump_json().encode() + b"\n")

    def read_new(self) -> list[Event]:
        """The events since the last call. A line still being written is left for the next."""
        if not self._path.exists():
            return []
        with self._path.open("rb") as file:
            file.seek(self._read_bytes)
            *lines, _unfinished = file.read().split(b"\n")
        self._read_bytes += sum(len(line) + 1 for line in lines)
        return [_EVENT.validate_json(line) for line in lines]
