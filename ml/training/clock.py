"""The time, and the wish to stop, as a whole team sees them."""

import threading
import time

from tolmach.ml.training.distributed.process_group import ProcessGroup


class Clock:
    """Processes that each went by their own clock and signals would part ways, and wait for each other forever."""

    def __init__(self, process_group: ProcessGroup, stop: threading.Event, earlier_seconds: float) -> None:
        self._team = process_group
        self.own_stop = stop  # of this process alone
        self._origin = time.monotonic() - earlier_seconds
        self.seconds = earlier_seconds
        self.stopping = False

    def tick(self) -> float:
        self.seconds, stopping = self._team.largest(time.monotonic() - self._origin, self.own_stop.is_set())
        self.stopping = bool(stopping)
        return self.seconds

    def must_stop(self) -> bool:
        self.tick()
        return self.stopping
