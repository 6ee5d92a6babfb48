"""The processes of one node of an attempt: one by itself, or several under torchrun."""

import math
import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

import psutil

from tolmach.ml.core.events import Event, EventLog, Outcome
from tolmach.ml.core.folders import drafts_in, remove_drafts
from tolmach.ml.core.processes import start_child, usable_cores
from tolmach.ml.tasks.plan import SCRATCH, Plan
from tolmach.ml.training.distributed.launcher import SIGNALLED, Rendezvous
from tolmach.scheduler.machine import LOOPBACK, interface_of
from tolmach.store.artifacts import log_name

IDLE_SECONDS = 30  # after which a job that was asked to stop, and neither computes nor saves, counts as hung

_JOB, _LAUNCHER = "tolmach.ml.tasks", "tolmach.ml.training.distributed.launcher"


@dataclass(frozen=True)
class Node:
    """Where one node of an attempt runs, and how it finds the others."""

    number: int = 0
    address: str = LOOPBACK  # of this machine
    rendezvous: str | None = None  # node 0's HOST:PORT, for the others
    gpus: list[str] | None = None  # None: all that are visible
    jobs_at_once: int = 1  # how many jobs may share this machine's cores


class JobProcess:
    """The running processes of one node of an attempt."""

    def __init__(self, plan: Plan, node: Node) -> None:
        """Write the plan into the attempt's folder, and start the processes that carry it out."""
        self._plan = plan
        self._node = node
        self._world_size = plan.recipe.resources.processes * plan.recipe.resources.nodes
        self.rendezvous = node.rendezvous
        self.outcome: Outcome | None = None  # the event in which the job has said how it ended
        self._logs = [EventLog(plan.folder, rank) for rank in range(self._world_size)]
        self._descendants: set[psutil.Process] = set()
        self._asked_at: float | None = None  # when it was asked to stop
        self._active_at = 0.0  # when it was last seen at work since then
        self._cpu_seconds = 0.0  # its total when it was last seen to compute
        (plan.folder / SCRATCH).mkdir(parents=True, exist_ok=True)
        plan_path = plan.folder / f"plan-{node.number}.json"
        # What a recipe leaves out may be inherited, so its defaults are not written in.
        plan_path.write_text(plan.model_dump_json(exclude_unset=True), encoding="utf-8")
        with (plan.folder / log_name(node.number)).open("ab") as log:
            self._child = self._start(str(plan_path), log)

    def has_ended(self) -> bool:
        """Return whether the process that we started has ended. Until it has, note its descendants for `kill`."""
        if self._child.poll() is not None:
            return True
        # Each rank leads its own session, and once torchrun has gone nothing else tells whose they were.
        with suppress(psutil.Error):
            self._descendants.update(psutil.Process(self._child.pid).children(recursive=True))
        return False

    def new_events(self) -> list[Event]:
        """Return what the ranks of all nodes have written since the last call. All but rank 0 write only failures."""
        events = [event for log in self._logs for event in log.read_new()]
        self.outcome = self.outcome or next((event for event in events if isinstance(event, Outcome)), None)
        return events

    def wind_down(self, limit_seconds: float = math.inf) -> None:
        """Ask the processes to save a checkpoint and stop. Call it again and again, until they have ended.

        An update and a save take longer for a larger model, so the processes are killed only if they fall idle, or
        after `limit_seconds`.
        """
        moment = time.monotonic()
        if self._asked_at is None:
            self._child.terminate()
            self._asked_at = self._active_at = moment
        if self._has_computed() or self._is_saving():
            self._active_at = moment
        if moment - self._active_at > IDLE_SECONDS or moment - self._asked_at > limit_seconds:
            self.kill()

    def kill(self) -> None:
        """Kill all the processes, and wait until they have gone and their devices are free."""
        self.has_ended()
        self._child.kill()
        self._child.wait()
        if self._child.stdin:
            self._child.stdin.close()  # the lifeline, for a rank that we have not seen yet
        for process in self._descendants:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        deadline = time.monotonic() + 5  # a process that is stuck in a driver may never go
        while any(map(_is_alive, self._descendants)) and time.monotonic() < deadline:
            time.sleep(0.02)

    def cause_of_death(self) -> str:
        """Describe the signal or exit status of processes that have ended without saying how."""
        status = self._child.returncode
        number = -status if status < 0 else status - SIGNALLED
        if number == signal.SIGKILL:
            return "A process of the job was killed (SIGKILL), most often for lack of memory."
        is_signal = number in signal.valid_signals()
        cause = f"signal {number} ({signal.strsignal(number)})" if is_signal else f"exit status {status}"
        return f"A process of the job ended with {cause}. The job's log may say why."

    def close(self) -> None:
        """Kill the processes, and on node 0 remove the attempt's scratch files and drafts."""
        self.kill()
        if self._node.number == 0:
            shutil.rmtree(self._plan.folder / SCRATCH, ignore_errors=True)
            remove_drafts(self._plan.folder)

    def _has_computed(self) -> bool:
        """Return whether the processes have used another second of CPU, which is more than idle threads do."""
        used = sum(map(_cpu_seconds, {self._child.pid, *(process.pid for process in self._descendants)}))
        if abs(used - self._cpu_seconds) < 1:  # the sum falls when a process ends
            return False
        self._cpu_seconds = used
        return True

    def _is_saving(self) -> bool:
        """Return whether any node is writing a checkpoint, which may wait for the disk without using the CPU."""
        return bool(drafts_in(self._plan.folder))

    def _start(self, plan_path: str, log: IO[bytes]) -> subprocess.Popen[bytes]:
        """Start the job's one process, or else torchrun. Node 0 opens the socket at which all ranks meet."""
        resources, node = self._plan.recipe.resources, self._node
        address = node.address if resources.nodes > 1 else LOOPBACK
        environment = self._environment(address)
        if self._world_size == 1:  # torchrun would add seconds and a second copy of torch, and nothing else
            return start_child(_JOB, plan_path, output=log, env=environment)
        with socket.socket() as listener:
            if node.number == 0:
                listener.bind((address, 0))
                listener.listen()
                self.rendezvous = f"{address}:{listener.getsockname()[1]}"
            host, _, port = str(self.rendezvous).rpartition(":")
            rendezvous = Rendezvous(
                nodes=resources.nodes,
                node=node.number,
                processes=resources.processes,
                host=host,
                port=int(port),
                listener=listener.fileno() if node.number == 0 else None,
                scratch=self._plan.folder / SCRATCH / f"torchrun-{node.number}",
            )
            arguments = rendezvous.model_dump_json(), _JOB, plan_path
            return start_child(_LAUNCHER, *arguments, output=log, env=environment, descriptors=[listener.fileno()])

    def _environment(self, address: str) -> dict[str, str]:
        """Return the environment of the job's processes: their GPUs, their threads and their network interface."""
        # A job has no business with the service's passwords, and its log is shown to users. Nor is it a rank of
        # whatever cluster job the worker itself may run in.
        foreign = ("TOLMACH_", "WORLD_SIZE")
        environment = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
        environment.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")  # or DDP advises users to change our code
        # glibc's caches of tiny blocks keep the gaps between tensors from merging, which costs a tenth more memory.
        environment.setdefault("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0")
        if self._node.gpus is not None:
            environment["CUDA_VISIBLE_DEVICES"] = ",".join(self._node.gpus)
        num_processes = self._node.jobs_at_once * self._plan.recipe.resources.processes
        if num_processes > 1:
            environment.setdefault("OMP_NUM_THREADS", str(max(usable_cores() // num_processes, 1)))
        interfaces = dict.fromkeys(["GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"], interface_of(address))
        # Between machines an operator may know a faster network. Within one, nothing may listen outside.
        return interfaces | environment if self._plan.recipe.resources.nodes > 1 else environment | interfaces


def _cpu_seconds(pid: int) -> float:
    with suppress(psutil.NoSuchProcess):
        times = psutil.Process(pid).cpu_times()
        return times.user + times.system
    return 0


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
