"""One process of a job: `python -m tolmach.ml.tasks PLAN`, started by a worker or by its torchrun."""

import importlib
import logging
import sys
from pathlib import Path

from tolmach.ml.core.events import EventLog
from tolmach.ml.core.processes import exit_with_parent, imports_without_gc
from tolmach.ml.tasks.plan import Plan
from tolmach.ml.tasks.table import get_task


def main() -> None:
    """Run the plan whose file the command line names, and exit with 1 if the job fails."""
    exit_with_parent()  # first, because torch takes seconds to load
    plan = Plan.model_validate_json(Path(sys.argv[1]).read_bytes())
    with imports_without_gc():
        from tolmach.ml.tasks.runner import LOG_FORMAT, run_job
        from tolmach.ml.training.distributed.process_group import ProcessGroup

        for module in get_task(plan.recipe.kind).slow_imports:
            importlib.import_module(module)

    process_group = ProcessGroup.join()
    logging.basicConfig(level=logging.INFO if process_group.is_main else logging.WARNING, format=LOG_FORMAT)
    has_ended_well = run_job(plan, EventLog(plan.folder, process_group.rank).append, process_group)
    sys.exit(0 if has_ended_well else 1)


if __name__ == "__main__":
    main()
