"""The processes that a test has started, and their descendants."""

import ipaddress
import re
import signal
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.needs import eventually


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def family(pid):
    return psutil.Process(pid).children(recursive=True)


def ranks(processes):
    """Those that run a job, by rank."""
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.cmdline()[3:5] == ["-m", "tolmach.ml.tasks"]:
                found.append((int(process.environ().get("RANK", 0)), process.pid, process))
    return [process for *_, process in sorted(found)]


def consumers(processes):
    """Those that take a worker's wake-ups."""
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.cmdline()[3:5] == ["-m", "tolmach.workers.consumer"]:
                found.append(process)
    return found


def thaw_once_told_to_stop(process):
    """So that a frozen process cannot finish its job before the signal has reached it."""

    def pending():
        status = Path(f"/proc/{process.pid}/status").read_text()
        return int(re.search(r"ShdPnd:\s*(\w+)", status)[1], 16) >> (signal.SIGTERM - 1) & 1

    eventually(pending)
    process.resume()


def all_leave(processes):
    eventually(lambda: not any(map(is_alive, processes)))


def listening_addresses(processes):
    sockets = [s for process in processes for s in process.net_connections() if s.status == psutil.CONN_LISTEN]
    return [
        getattr(address, "ipv4_mapped", None) or address
        for address in (ipaddress.ip_address(s.laddr.ip) for s in sockets)
    ]
