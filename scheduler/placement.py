"""Which queued job gets which devices, and why the others wait. It reads rows and changes none.

Jobs are taken in line. A job gets all its nodes or none, so two can never each hold half of what the other needs.
One that must wait keeps later jobs off the devices that it waits for, so small jobs cannot starve a large one.
"""

import ipaddress
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from tolmach.scheduler.devices import UUID_PREFIXES
from tolmach.store.tables import Allocation, Worker


class Queued(NamedTuple):
    """As much of a job as placing it takes. A long line has too many recipes to parse."""

    id: str
    device: str
    processes: int
    nodes: int


@dataclass(frozen=True)
class Seat:
    """One node of a job."""

    worker: Worker
    gpus: list[str]  # none: it takes a CPU slot


@dataclass(frozen=True)
class Turn:
    job: Queued
    position: int  # in line, from 1
    seats: list[Seat]  # none: it cannot start now
    reason: str


@dataclass
class Usage:
    """The job that has each device."""

    gpus: dict[str, str] = field(default_factory=dict)
    cpu_slots: Counter[str] = field(default_factory=Counter)  # taken, by worker
    serving: set[str] = field(default_factory=set)  # GPUs that any worker has set aside

    @classmethod
    def of(cls, allocations: Iterable[Allocation], workers: Iterable[Worker]) -> Self:
        usage = cls(serving={_identity(w.host, w.serving_gpu) for w in workers if w.serving_gpu})
        for allocation in allocations:
            usage.take(allocation.job_id, allocation.worker_id, allocation.host, allocation.gpus)
        return usage

    def take(self, job_id: str, worker_id: str, host: str, gpus: list[str]) -> None:
        self.gpus |= {_identity(host, gpu): job_id for gpu in gpus}
        self.cpu_slots[worker_id] += not gpus

    def job_on(self, worker: Worker, gpu: str) -> str | None:
        return self.gpus.get(_identity(worker.host, gpu))

    def free_gpus(self, worker: Worker) -> list[str]:
        offered = {_identity(worker.host, gpu["id"]): gpu["id"] for gpu in worker.gpus}
        return [gpu for identity, gpu in offered.items() if identity not in self.gpus and identity not in self.serving]

    def free_cpu_slots(self, worker: Worker) -> int:
        return max(worker.cpu_slots - self.cpu_slots[worker.id], 0)

    def has_part_of(self, seat: Seat) -> bool:
        """Whether any of it is still free."""
        if seat.gpus:
            return not set(seat.gpus).isdisjoint(self.free_gpus(seat.worker))
        return self.free_cpu_slots(seat.worker) > 0


def turns(
    queue: Iterable[Queued], workers: Sequence[Worker], known: Sequence[Worker], allocations: Sequence[Allocation]
) -> Iterator[Turn]:
    """Of `workers` that would do equally well, the earlier is taken. `known` adds those that have lately gone."""
    running, promised = Usage.of(allocations, workers), Usage.of(allocations, workers)
    idle = Usage.of([], workers)
    stuck: dict[tuple[str, int, int], str] = {}  # by demand, why a job waits that has changed nothing
    for position, job in enumerate(queue, 1):
        if reason := stuck.get(demand := (job.device, job.processes, job.nodes), ""):
            yield Turn(job, position, [], reason)
            continue
        # A job keeps the device that it first gets, so a restart of the GPUs' worker must not send it to a CPU.
        on_gpus = job.device == "cuda" or (job.device == "auto" and bool(_seats(job, True, known, idle)))
        if seats := _seats(job, on_gpus, workers, promised):
            reason, held = "A worker is about to start it.", seats
        elif not (held := _seats_to_wait_for(job, on_gpus, workers, promised)):
            reason = _lack(job, on_gpus, workers)
        elif _seats(job, on_gpus, workers, running):
            reason = "The devices that are free are kept for jobs ahead of it."
        else:
            reason = f"It needs {_demand(job, on_gpus)}, and other jobs are in the way."
        if seats or any(map(promised.has_part_of, held)):
            stuck.clear()
        else:
            stuck[demand] = reason
        for seat in held:
            promised.take(job.id, seat.worker.id, seat.worker.host, seat.gpus)
        yield Turn(job, position, seats, reason)


def _seats(job: Queued, on_gpus: bool, workers: Sequence[Worker], usage: Usage) -> list[Seat]:
    for network in _networks(workers) if job.nodes > 1 else [workers]:
        seats: list[Seat] = []
        chosen = Usage()  # two workers of one machine may offer the same GPU
        for worker in network:
            free = [gpu for gpu in usage.free_gpus(worker) if chosen.job_on(worker, gpu) is None] if on_gpus else []
            if len(free) >= job.processes if on_gpus else usage.free_cpu_slots(worker):
                seats.append(Seat(worker, free[: job.processes]))
                chosen.take(job.id, worker.id, worker.host, seats[-1].gpus)
            if len(seats) == job.nodes:
                return seats
    return []


def _seats_to_wait_for(job: Queued, on_gpus: bool, workers: Sequence[Worker], usage: Usage) -> list[Seat]:
    """What is free on the workers that come nearest to having room. None, if even idle workers would not do."""

    def room(worker: Worker) -> tuple[int, str]:
        return len(usage.free_gpus(worker)) if on_gpus else usage.free_cpu_slots(worker), worker.id

    ideal = _seats(job, on_gpus, sorted(workers, key=room, reverse=True), Usage(serving=usage.serving))
    return [Seat(s.worker, (usage.free_gpus(s.worker) or s.gpus)[: len(s.gpus)]) for s in ideal]


def _networks(workers: Sequence[Worker]) -> list[list[Worker]]:
    """Groups of workers that can reach each other. One with a loopback address reaches its own machine alone."""
    groups = defaultdict(list)
    for worker in workers:
        groups[worker.host if ipaddress.ip_address(worker.address).is_loopback else None].append(worker)
    return list(groups.values())


def _identity(host: str, gpu: str) -> str:
    """A UUID is the same in every container; a number means something on one machine only."""
    return gpu if gpu.startswith(UUID_PREFIXES) else f"{host}/{gpu}"


def _demand(job: Queued, on_gpus: bool) -> str:
    each = "a CPU slot" if not on_gpus else "a GPU" if job.processes == 1 else f"{job.processes} GPUs"
    return f"{each} on one worker" if job.nodes == 1 else f"{each} on each of {job.nodes} workers"


def _lack(job: Queued, on_gpus: bool, workers: Sequence[Worker]) -> str:
    if not workers:
        return "No worker is running. Start one with `tolmach worker`."
    able = sum(len(worker.gpus) >= job.processes if on_gpus else worker.cpu_slots > 0 for worker in workers)
    if able >= job.nodes:
        return (
            f"It needs {_demand(job, on_gpus)}, but those that would do share GPUs or cannot reach each "
            "other. Check their TOLMACH_GPUS, TOLMACH_SERVING_GPU and TOLMACH_WORKER_ADDRESS."
        )
    advice = "It waits a while for one that has just gone." if on_gpus and job.device == "auto" else "Add a worker."
    return f"It needs {_demand(job, on_gpus)}, and {able} of the {len(workers)} running can offer that. {advice}"
