"""The process in which one attempt of a job runs."""

import os
import shutil
import signal
import time
from pathlib import Path

from tolmach.ml.events import Event, EventLog, Failed, Succeeded
from tolmach.ml.folders import remove_drafts
from tolmach.ml.jobs.plan import SCRATCH, Plan
from tolmach.ml.lifeline import start_child, stop_child


class JobProcess:
    def __init__(self, plan: Plan, log_path: Path) -> None:
        self._scratch = plan.folder / SCRATCH
        self._scratch.mkdir(parents=True)
        plan_path = self._scratch / "plan.json"
        plan_path.write_text(plan.model_dump_json(), encoding="utf-8")
        # A job has no business with the service's passwords, and its log is shown to users.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("TOLMACH_")}
        with log_path.open("ab") as log:
            self._child = start_child("tolmach.ml.jobs", str(plan_path), output=log, env=environment)
        self._events = EventLog(plan.folder)
        self._kill_at: float | None = None
        self.verdict: Succeeded | Failed | None = None  # the job's own last word

    def has_ended(self) -> bool:
        return self._child.poll() is not None

    def new_events(self) -> list[Event]:
        events = self._events.read_new()
        if events and isinstance(events[-1], Succeeded | Failed):
            self.verdict = events[-1]
        return events

    def wind_down(self, grace_seconds: float) -> None:
        """Call again and again: first it asks for a checkpoint and a stop, and after the grace period it kills."""
        if self._kill_at is None:
            self._kill_at = time.monotonic() + grace_seconds
            self._child.terminate()
        elif time.monotonic() > self._kill_at:
            self._child.kill()

    def cause_of_death(self) -> str:
        """For a process that ended without a verdict."""
        code = self._child.returncode
        if code == -signal.SIGKILL:
            return (
                "The job's process was killed (SIGKILL), most often for lack of memory. Try a smaller model or batch."
            )
        if code == 0:
            return "The job's process was stopped by a signal from outside the service. Resume the job to go on."
        how = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exit status {code}"
        return f"The job's process ended with {how}. Its log may say why."

    def close(self) -> None:
        stop_child(self._child, grace_seconds=0)
        shutil.rmtree(self._scratch, ignore_errors=True)
        remove_drafts(self._scratch.parent)
