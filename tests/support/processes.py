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
    """Return all descendants of a process."""
    return psutil.Process(pid).children(recursive=True)


def ranks(processes):
    """Return those of the processes that run a job, in the order of their ranks."""
    ranked = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.cmdline()[3:5] == ["-m", "tolmach.ml.tasks"]:
                ranked.append((int(process.environ().get("RANK", 0)), process.pid, process))
    return [process for *_, process in sorted(ranked)]


def consumers(processes):
    """Return those of the processes that take a worker's wake-ups."""
    matching = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.cmdline()[3:5] == ["-m", "tolmach.workers.consumer"]:
                matching.append(process)
    return matching


def thaw_once_told_to_stop(process):
    """Resume a suspended process once SIGTERM is pending for it, so that it cannot finish its job first."""

    def pending():
        status = Path(f"/proc/{process.pid}/status").read_text()
        return int(re.search(r"ShdPnd:\s*(\w+)", status)[1], 16) >> (signal.SIGTERM - 1) & 1

    eventually(pending)
    process.resume()


def all_leave(processes):
    """Wait until all of the processes have ended."""
    eventually(lambda: not any(map(is_alive, processes)))


def listening_addresses(processes):
    """Return the IP addresses on which the processes listen."""
    sockets = [
        connection
        for process in processes
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]
    return [
        getattr(address, "ipv4_mapped", None) or address
        for address in (ipaddress.ip_address(connection.laddr.ip) for connection in sockets)
    ]
