"""A Celery worker for one queue: `python -m tolmach.workers.consumer QUEUE THREADS WORKER`."""

import gc
import sys
import threading
import warnings
from contextlib import suppress

from celery.signals import setup_logging, worker_shutting_down

from tolmach.ml.core.processes import exit_with_parent
from tolmach.store import logs
from tolmach.store.installation import Store
from tolmach.store.settings import ServiceSettings
from tolmach.store.sql.database import OUTAGES
from tolmach.store.wake_ups import WAKE_TASK, worker_queue
from tolmach.workers.imports import import_next_corpus
from tolmach.workers.memory_imports import import_next_memory
from tolmach.workers.runner import run_next_job


def consume(store: Store, queue: str, threads: int, worker_id: str) -> None:
    """Run a Celery worker until it is told to stop. A woken thread does the queue's work until none is left."""
    shutting_down = threading.Event()
    worker_shutting_down.connect(lambda **_: shutting_down.set(), weak=False)
    setup_logging.connect(lambda **_: None, weak=False)  # a listener keeps Celery from setting up its own
    # It concerns pickled messages, which this worker does not accept.
    warnings.filterwarnings("ignore", "You're running the worker with superuser")
    warnings.filterwarnings("ignore", r"\s*In Celery 5.1 we introduced")  # about a default that we do not rely on

    def do_next() -> bool:
        if queue == "jobs":
            return run_next_job(store, worker_id, shutting_down)
        return import_next_corpus(store) or import_next_memory(store, shutting_down)

    @store.wake_ups.celery.task(name=WAKE_TASK)
    def wake() -> None:
        store.wake_ups.forget_delivered()
        with suppress(*OUTAGES):  # the reconciler says so, and wakes us again
            while not shutting_down.is_set() and do_next():
                pass

    # Threads, because a prefork child never hears of the shutdown, and so could not ask for a checkpoint.
    options = [
        "--pool=threads",
        f"--concurrency={threads}",
        f"--queues={queue},{worker_queue(worker_id)}" if queue == "jobs" else f"--queues={queue}",
        f"--hostname={queue}@%h",
    ]
    without_chatter = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    store.wake_ups.celery.worker_main(["--quiet", "worker", *options, *without_chatter])


if __name__ == "__main__":
    exit_with_parent()
    gc.freeze()  # or the collector walks through all that is imported, again and again
    settings = ServiceSettings.from_environment()
    logs.configure(settings)
    consume(Store(settings), queue=sys.argv[1], threads=int(sys.argv[2]), worker_id=sys.argv[3])
