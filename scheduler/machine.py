"""What a worker has to offer, and how the other nodes of a job reach it."""

import ipaddress
import os
import socket
from contextlib import suppress
from pathlib import Path

import psutil

from tolmach.scheduler import devices
from tolmach.store.errors import SetupError
from tolmach.store.settings import ServiceSettings
from tolmach.store.tables import Worker, new_id

LOOPBACK = "127.0.0.1"


def describe(settings: ServiceSettings) -> Worker:
    """Return the row of a new worker on this machine, with its devices and its address."""
    host = socket.gethostname()
    serving = devices.serving_gpu(settings)
    address = str(settings.worker_address or _address_towards(settings.database().host))
    interface_of(address)  # so that a wrong one is refused now, and not by the first job
    return Worker(
        id=new_id(),
        name=f"{host}:{os.getpid()}",
        host=host,
        address=address,
        gpus=devices.training_gpus(settings),
        serving_gpu=serving["id"] if serving else None,
        cpu_slots=settings.cpu_slots,
        memory_mb=_memory_bytes() // 2**20,
    )


def _memory_bytes() -> int:
    """Return the machine's memory, or less if a container limits it."""
    limits = [psutil.virtual_memory().total]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):  # it says `max` if there is none
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limits)


def interface_of(address: str) -> str:
    """Return the name of the network interface that has this address, or raise `SetupError`."""
    listed_address = LOOPBACK if ipaddress.ip_address(address).is_loopback else address
    for interface, entries in psutil.net_if_addrs().items():
        if any(entry.address == listed_address for entry in entries):
            return interface
    raise SetupError(f"No network interface of this machine has the address {address}. Check TOLMACH_WORKER_ADDRESS.")


def _address_towards(database_host: str | None) -> str:
    """Return this machine's address on the route to the database, where the other workers most likely are too."""
    try:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
            probe.connect((database_host or LOOPBACK, 5432))  # it only looks the route up, and sends nothing
            return str(probe.getsockname()[0])
    except OSError:
        return LOOPBACK
