"""A job's own process: `python -m tolmach.ml.jobs PLAN`, started by a worker."""

import logging
import sys
from pathlib import Path

from tolmach.ml.events import EventLog
from tolmach.ml.jobs.plan import Plan
from tolmach.ml.lifeline import leave_with_parent


def main() -> None:
    leave_with_parent()
    from tolmach.ml.jobs.running import run_job  # after the lifeline, because torch takes seconds to load

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    plan = Plan.model_validate_json(Path(sys.argv[1]).read_bytes())
    run_job(plan, EventLog(plan.folder).append)


if __name__ == "__main__":
    main()
