"""Whoever waits for a piece of work: whether they are still there, and how far the work has come."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count

from starlette.requests import ClientDisconnect

from tolmach.api.concurrency.fairness import current_key_id


@dataclass
class Caller:
    """The link between a request or a document and the thread that works for it.

    The work learns from it when to stop. It notes its progress here, which a client that hangs up is charged for.
    """

    key_id: str = ""
    is_cancelled: bool = False
    has_begun: bool = False
    progress: float = 0.0  # from 0 to 1
    _part: tuple[float, float] = (0.0, 1.0)  # the progress at the start and at the end of the present part

    def begin(self) -> None:
        """Take up the work in this thread, in the name of the caller's key. Raises if it has been cancelled."""
        self.check_cancelled()
        self.has_begun = True
        current_key_id.set(self.key_id)

    def begin_part(self, done: int, size: int, total: int) -> None:
        """Note that `done` of the work's `total` characters are done, and that the next part has `size` more."""
        self._part = done / (total or 1), (done + size) / (total or 1)
        self.note_progress(0)

    def note_progress(self, share_of_part: float) -> None:
        """Note how far the present part has come. Progress never falls, though a few sentences are searched again."""
        start, end = self._part
        self.progress = max(self.progress, min(start + (end - start) * share_of_part, 1))

    def step_callback(self, num_steps: int) -> Callable[[], None]:
        """Return a `check_cancelled` that also notes the progress of work which calls it once after each step."""
        steps = count(1)

        def check_cancelled() -> None:
            self.note_progress(next(steps) / num_steps)
            self.check_cancelled()

        return check_cancelled

    def check_cancelled(self) -> None:
        """Raise `ClientDisconnect` if nobody waits for the work any more."""
        if self.is_cancelled:
            raise ClientDisconnect


@dataclass
class CoalescedCaller(Caller):
    """Several callers who wait for the same work. It is cancelled only when all of them are."""

    members: Sequence[Caller] = ()

    def begin(self) -> None:
        """Take up the work for the members who are still there. It is no more than a batch, so it counts as done."""
        super().begin()
        for member in self.members:
            if not member.is_cancelled:
                member.has_begun = True
                member.progress = 1

    def check_cancelled(self) -> None:
        self.is_cancelled |= all(member.is_cancelled for member in self.members)
        super().check_cancelled()
