"""Which queued job gets which devices, and why the others wait. It reads rows and changes none.

Jobs are taken in the queue's order. A job gets all its nodes or none, so two can never each hold half of what the other
needs. One that must wait keeps later jobs off the devices that it waits for, so small jobs cannot starve a large one.
"""

import ipaddress
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from tolmach.scheduler.devices import UUID_PREFIXES
from tolmach.store.tables import Allocation, Worker


class QueuedJob(NamedTuple):
    """As much of a job as placing it takes. A long queue has too many recipes to parse."""

    id: str
    device: str
    processes: int  # on each node
    nodes: int


class PlannedAllocation(NamedTuple):
    """The devices that one node of a job would get. Without GPUs, it takes a CPU slot."""

    worker: Worker
    gpus: list[str]


@dataclass(frozen=True)
class Decision:
    """What one queued job could have now."""

    job: QueuedJob
    position: int  # in the queue, from 1
    allocations: list[PlannedAllocation]  # one for each node, or none if it must wait
    reason: str  # why it is still queued, for its user


@dataclass
class DeviceUsage:
    """A record of which GPUs and CPU slots are taken."""

    gpus: dict[str, str] = field(default_factory=dict)  # the id of the job that has each
    cpu_slots: Counter[str] = field(default_factory=Counter)  # by the worker's id
    serving: set[str] = field(default_factory=set)  # the GPUs that any worker has set aside for the API

    @classmethod
    def of(cls, allocations: Iterable[Allocation], workers: Iterable[Worker]) -> Self:
        """Return the usage in which these allocations hold their devices, and these workers their serving GPUs."""
        usage = cls(serving={_gpu_key(worker.host, worker.serving_gpu) for worker in workers if worker.serving_gpu})
        for allocation in allocations:
            usage.take(allocation.job_id, allocation.worker_id, allocation.host, allocation.gpus)
        return usage

    def take(self, job_id: str, worker_id: str, host: str, gpus: list[str]) -> None:
        """Record that a job has these GPUs of a worker, or without any one of its CPU slots."""
        if gpus:
            self.gpus |= {_gpu_key(host, gpu): job_id for gpu in gpus}
        else:
            self.cpu_slots[worker_id] += 1

    def job_on(self, worker: Worker, gpu: str) -> str | None:
        """Return the id of the job that has this GPU of the worker, or None."""
        return self.gpus.get(_gpu_key(worker.host, gpu))

    def free_gpus(self, worker: Worker) -> list[str]:
        """Return the ids of the worker's GPUs that no job has, and that no worker has set aside."""
        offered = {_gpu_key(worker.host, gpu["id"]): gpu["id"] for gpu in worker.gpus}
        return [gpu for key, gpu in offered.items() if key not in self.gpus and key not in self.serving]

    def free_cpu_slots(self, worker: Worker) -> int:
        """Return how many more jobs the worker can run on CPUs."""
        return max(worker.cpu_slots - self.cpu_slots[worker.id], 0)

    def has_free_part(self, allocation: PlannedAllocation) -> bool:
        """Return whether any of the allocation's devices is still free."""
        if allocation.gpus:
            return not set(allocation.gpus).isdisjoint(self.free_gpus(allocation.worker))
        return self.free_cpu_slots(allocation.worker) > 0


def decide(
    queue: Iterable[QueuedJob],
    ready_workers: Sequence[Worker],
    known_workers: Sequence[Worker],
    held_allocations: Sequence[Allocation],
) -> Iterator[Decision]:
    """Yield a decision for each job of the queue, given what the jobs before it get or wait for.

    Of ready workers that would do equally well, the earlier is taken. The known ones include those lately gone.
    """
    idle = DeviceUsage.of([], ready_workers)
    running = DeviceUsage.of(held_allocations, ready_workers)
    promised = DeviceUsage.of(held_allocations, ready_workers)  # and also what earlier jobs get or wait for
    # For as long as no free device is promised, jobs with equal demands wait for the same reason.
    reasons_by_demand: dict[tuple[str, int, int], str] = {}
    for position, job in enumerate(queue, 1):
        demand = job.device, job.processes, job.nodes
        if demand in reasons_by_demand:
            yield Decision(job, position, [], reasons_by_demand[demand])
            continue

        # A job keeps the device that it first gets, so a restart of the GPUs' worker must not send it to a CPU.
        on_gpus = job.device == "cuda" or (job.device == "auto" and bool(_allocate(job, True, known_workers, idle)))
        granted = _allocate(job, on_gpus, ready_workers, promised)
        reserved = granted or _allocations_to_wait_for(job, on_gpus, ready_workers, promised)
        if granted:
            reason = "A worker is about to start it."
        elif not reserved:
            reason = _describe_shortage(job, on_gpus, ready_workers)
        elif _allocate(job, on_gpus, ready_workers, running):
            reason = "The devices that are free are kept for jobs ahead of it."
        else:
            reason = f"It needs {_describe_demand(job, on_gpus)}, and other jobs are in the way."

        if granted or any(map(promised.has_free_part, reserved)):
            reasons_by_demand.clear()
        else:
            reasons_by_demand[demand] = reason
        for worker, gpus in reserved:
            promised.take(job.id, worker.id, worker.host, gpus)
        yield Decision(job, position, granted, reason)


def _allocate(job: QueuedJob, on_gpus: bool, workers: Sequence[Worker], usage: DeviceUsage) -> list[PlannedAllocation]:
    """Return free devices for every node of the job, each on another worker, or an empty list."""
    networks = _networks(workers) if job.nodes > 1 else [list(workers)]
    for network in networks:
        allocations = []
        taken = DeviceUsage()  # two workers of one machine may offer the same GPU
        for worker in network:
            if on_gpus:
                gpus = [gpu for gpu in usage.free_gpus(worker) if taken.job_on(worker, gpu) is None][: job.processes]
                has_room = len(gpus) == job.processes
            else:
                gpus = []
                has_room = usage.free_cpu_slots(worker) > 0
            if has_room:
                allocations.append(PlannedAllocation(worker, gpus))
                taken.take(job.id, worker.id, worker.host, gpus)
            if len(allocations) == job.nodes:
                return allocations
    return []


def _allocations_to_wait_for(
    job: QueuedJob, on_gpus: bool, workers: Sequence[Worker], usage: DeviceUsage
) -> list[PlannedAllocation]:
    """Return the devices to keep for a waiting job, on the workers that come nearest to having room for it.

    The list is empty if even idle workers would not do.
    """

    def room(worker: Worker) -> tuple[int, str]:
        num_free = len(usage.free_gpus(worker)) if on_gpus else usage.free_cpu_slots(worker)
        return num_free, worker.id

    roomiest_first = sorted(workers, key=room, reverse=True)
    allocations = []
    for worker, gpus in _allocate(job, on_gpus, roomiest_first, DeviceUsage(serving=usage.serving)):
        candidates = usage.free_gpus(worker) or gpus
        allocations.append(PlannedAllocation(worker, candidates[: len(gpus)]))
    return allocations


def _networks(workers: Sequence[Worker]) -> list[list[Worker]]:
    """Group the workers that can reach each other. One with a loopback address reaches its own machine alone."""
    groups = defaultdict(list)
    for worker in workers:
        is_local = ipaddress.ip_address(worker.address).is_loopback
        groups[worker.host if is_local else None].append(worker)
    return list(groups.values())


def _gpu_key(host: str, gpu: str) -> str:
    """Return what identifies a GPU among all workers: its UUID, or else its machine and its number."""
    return gpu if gpu.startswith(UUID_PREFIXES) else f"{host}/{gpu}"


def _describe_demand(job: QueuedJob, on_gpus: bool) -> str:
    gpus = "a GPU" if job.processes == 1 else f"{job.processes} GPUs"
    devices = gpus if on_gpus else "a CPU slot"
    return f"{devices} on one worker" if job.nodes == 1 else f"{devices} on each of {job.nodes} workers"


def _describe_shortage(job: QueuedJob, on_gpus: bool, workers: Sequence[Worker]) -> str:
    """Say why these workers could not run the job even if they were idle."""
    if not workers:
        return "No worker is running. Start one with `tolmach worker`."
    demand = _describe_demand(job, on_gpus)
    if on_gpus:
        num_able = sum(len(worker.gpus) >= job.processes for worker in workers)
    else:
        num_able = sum(worker.cpu_slots > 0 for worker in workers)
    if num_able >= job.nodes:
        return (
            f"It needs {demand}, but those that would do share GPUs or cannot reach each other. "
            "Check their TOLMACH_GPUS, TOLMACH_SERVING_GPU and TOLMACH_WORKER_ADDRESS."
        )
    advice = "It waits a while for one that has just gone." if on_gpus and job.device == "auto" else "Add a worker."
    return f"It needs {demand}, and {num_able} of the {len(workers)} running can offer that. {advice}"
