"""What `tolmach worker` runs: a consumer process for each queue, and the reconciler beside them."""

import logging
import subprocess
import sys
import threading
from pathlib import Path

from tolmach.ml.lifeline import start_child, stop_child
from tolmach.store.installation import Store
from tolmach.store.queue import QUEUES, QueueName
from tolmach.workers.jobs import SHUTDOWN_GRACE_SECONDS
from tolmach.workers.reconciler import Reconciler

log = logging.getLogger(__name__)


def supervise(store: Store, stop: threading.Event, heartbeat_file: Path | None = None) -> None:
    """Work until `stop` is set. A running job then saves a checkpoint and returns to the queue."""
    consumers = {queue: _start_consumer(store, queue) for queue in QUEUES}
    reconciler = Reconciler(store)
    try:
        while not stop.wait(reconciler.interval):
            try:
                if ended := [queue for queue, child in consumers.items() if child.poll() is not None]:
                    log.warning("Starting the consumers of these queues again: %s", ", ".join(ended))
                    consumers |= {queue: _start_consumer(store, queue) for queue in ended}
                reconciler.run_once()
                if heartbeat_file and not ended:
                    heartbeat_file.touch()
            except Exception as error:  # most likely the database, which will come back
                log.warning("Could not reconcile; will try again. %s", str(error).partition("\n")[0])
    finally:
        for child in consumers.values():
            stop_child(child, SHUTDOWN_GRACE_SECONDS + 5)


def _start_consumer(store: Store, queue: QueueName) -> subprocess.Popen[bytes]:
    # For work that is already waiting. It also makes the SQLite broker's tables, over which consumers would race.
    store.wake_ups.send(queue)
    return start_child("tolmach.workers.consumer", queue, output=sys.stderr.buffer)
