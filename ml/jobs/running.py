"""The entry point that workers and `tolmach run` share."""

import logging
from collections.abc import Callable
from typing import Any

from tolmach.ml.errors import InputError
from tolmach.ml.events import Failed, Report, Succeeded
from tolmach.ml.jobs.plan import ARTIFACTS, Plan
from tolmach.ml.jobs.train import train

JOBS: dict[str, Callable[[Plan, Report], dict[str, Any] | None]] = {"train": train}

log = logging.getLogger(__name__)


def run_job(plan: Plan, report: Report) -> None:
    """Ends with the event `Succeeded` or `Failed`, or with neither if it was asked to stop."""
    try:
        (plan.folder / ARTIFACTS).mkdir(parents=True, exist_ok=True)
        if (result := JOBS[plan.recipe.kind](plan, report)) is not None:
            report(Succeeded(result=result))
    except InputError as error:
        log.error("%s", error)
        report(Failed(error=str(error)))
    except Exception as error:
        log.exception("The job crashed.")
        report(Failed(error=f"The job crashed with {type(error).__name__}: {error}"))
