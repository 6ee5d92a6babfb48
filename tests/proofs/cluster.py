"""An API, two workers, Postgres and Redis, each of which can be broken and brought back."""

import os
import subprocess
import time
import uuid
from contextlib import ExitStack, suppress

import psutil

from tests.support import processes
from tests.support.needs import eventually
from tests.support.servers import Postgres, Redis, free_port
from tests.support.service import TOLMACH, Service

LEASE_SECONDS = 8


class Cluster:
    def __init__(self, folder, random):
        self._folder, self._random = folder, random
        self._mark = uuid.uuid4().hex  # in the environment of every process, however it was orphaned

    def __enter__(self):
        with ExitStack() as stack:
            self.postgres, self.redis = stack.enter_context(Postgres()), stack.enter_context(Redis())
            self.api = Service(
                self._folder / "home",
                (TOLMACH, "serve", "--port", str(free_port())),
                TOLMACH_DATABASE_URL=self.postgres.new_database(),
                TOLMACH_BROKER_URL=self.redis.url,
                TOLMACH_LEASE_SECONDS=str(LEASE_SECONDS),
                TOLMACH_MAX_ATTEMPTS="51",  # so that even all the faults on one job would not make it give up
                TOLMACH_LOG_LEVEL="info",
                CLUSTER_MARK=self._mark,
            )
            subprocess.run([TOLMACH, "migrate"], env=os.environ | self.api.environment, check=True)
            stack.enter_context(self.api)
            self._log = stack.enter_context((self._folder / "workers.log").open("ab"))
            self._workers = [self._start_worker(), self._start_worker()]
            stack.callback(self._stop_workers)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def processes(self):
        """Return every living process of the cluster, orphans included."""
        everything = psutil.process_iter(["environ"])
        marked = (
            process for process in everything if (process.info["environ"] or {}).get("CLUSTER_MARK") == self._mark
        )
        return list(filter(processes.is_alive, marked))

    def kill_a_rank(self):
        while True:
            with suppress(psutil.NoSuchProcess):
                return self._random.choice(eventually(lambda: processes.ranks(self.processes()))).kill()

    def kill_a_worker(self):
        (worker := self._workers.pop(self._random.randrange(2))).kill()
        worker.wait()
        self._workers.append(self._start_worker())

    def kill_the_api(self):
        self.api.process.kill()
        self.api.process.wait()
        self.api.start()

    def pause_a_worker(self):
        """Suspend a worker for longer than its lease.

        Half of the time its ranks are spared, and go on writing while their job is given to the other worker.
        """
        pid = self._random.choice(self._workers).pid
        paused = [psutil.Process(pid), *processes.family(pid)]
        if self._random.random() < 0.5:
            paused = set(paused) - set(processes.ranks(paused))
        try:
            _signal_all(paused, psutil.Process.suspend)
            time.sleep(LEASE_SECONDS * self._random.uniform(1.3, 2))
        finally:
            _signal_all(paused, psutil.Process.resume)

    def restart_redis(self):
        self._restart(self.redis)

    def restart_postgres(self):
        self._restart(self.postgres)

    def _restart(self, server):
        server.stop()
        time.sleep(LEASE_SECONDS * self._random.uniform(0, 1.5))
        server.start()

    def _start_worker(self):
        environment = os.environ | self.api.environment
        return subprocess.Popen([TOLMACH, "worker"], env=environment, stdout=self._log, stderr=self._log)

    def _stop_workers(self):
        for worker in self._workers:
            worker.terminate()
        for worker in self._workers:
            worker.wait()


FAULTS = [
    Cluster.kill_a_rank,
    Cluster.kill_a_worker,
    Cluster.kill_the_api,
    Cluster.pause_a_worker,
    Cluster.restart_redis,
    Cluster.restart_postgres,
]


def _signal_all(paused, send):
    for process in paused:
        with suppress(psutil.NoSuchProcess):
            send(process)
