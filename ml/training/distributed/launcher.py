"""Starts one node's processes of a job under torchrun.

A worker runs `python -m tolmach.ml.training.distributed.launcher RENDEZVOUS MODULE ARGUMENT...`.
"""

import logging
import os
import signal
import sys
from pathlib import Path

from pydantic import BaseModel

from tolmach.ml.core.processes import exit_with_parent, imports_without_gc

# If a signal has ended a process, the launcher exits with this plus the signal's number, as a shell would.
SIGNALLED = 128
_A_DAY = 24 * 3600


class Rendezvous(BaseModel):
    """Where the nodes of a job meet, and this node's part in it. A worker passes it to the launcher as JSON."""

    nodes: int
    node: int  # the rank of this one
    processes: int  # on each node
    host: str  # of the first node
    port: int
    listener: int | None  # on the first node, the descriptor of a socket that is bound to that address
    scratch: Path  # for torchrun's logs


def launch(rendezvous: Rendezvous, module: str, *arguments: str) -> int:
    """Run a module in each of this node's processes. Return the exit status of the first to fail, or 0."""
    with imports_without_gc():
        from torch.distributed import TCPStore, run  # type: ignore[attr-defined]
        from torch.distributed.elastic.multiprocessing.api import SignalException
        from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    logging.getLogger("torch.distributed.elastic").setLevel(logging.CRITICAL)  # the worker says what has happened
    host, port = rendezvous.host, rendezvous.port
    if rendezvous.listener is not None:
        # torchrun's own store would listen on every interface, without a password. It shares one that exists.
        _store = TCPStore(
            host, port, is_master=True, multi_tenant=True, wait_for_workers=False, master_listen_fd=rendezvous.listener
        )
    options = {
        "nnodes": rendezvous.nodes,
        "node-rank": rendezvous.node,
        "nproc-per-node": rendezvous.processes,
        "rdzv-backend": "static",
        "master-addr": host,
        "master-port": port,
        "log-dir": rendezvous.scratch,
    }
    # After SIGTERM, torchrun would kill ranks that are still saving in 30 seconds. That is for its parent to decide.
    os.environ["TORCH_ELASTIC_SHUTDOWN_TIMEOUT"] = str(_A_DAY)
    command = ["--no-python", sys.executable, "-P", "-u", "-m", module, *arguments]
    try:
        run.run(run.parse_args([*(f"--{name}={value}" for name, value in options.items()), *command]))
    except SignalException as signalled:
        return SIGNALLED + signalled.sigval
    except ChildFailedError as error:
        # The others fail because one was killed, so a signal is the cause. SIGTERM is torchrun's own doing.
        statuses = [failure.exitcode for failure in error.failures.values()]
        status = min(statuses, key=lambda status: (status == -signal.SIGTERM, status > 0))
        return SIGNALLED - status if status < 0 else status
    return 0


if __name__ == "__main__":
    exit_with_parent()  # the ranks inherit the same pipe
    sys.exit(launch(Rendezvous.model_validate_json(sys.argv[1]), *sys.argv[2:]))
