"""One process of a job: `python -m tolmach.ml.tasks PLAN`, started by a worker or by its torchrun."""

import importlib
import logging
import sys
from pathlib import Path

from tolmach.ml.core.events import EventLog
from tolmach.ml.core.processes import exit_with_parent, imports_without_gc
from tolmach.ml.tasks.plan import Plan
from tolmach.ml.tasks.train.recipe import TrainingRecipe


def main() -> None:
    exit_with_parent()
    plan = Plan.model_validate_json(Path(sys.argv[1]).read_bytes())
    # After the lifeline, because torch takes seconds to load.
    with imports_without_gc():
        from tolmach.ml.tasks.runner import LOG_FORMAT, run_job
        from tolmach.ml.training.distributed.process_group import ProcessGroup

        if isinstance(plan.recipe, TrainingRecipe):
            importlib.import_module("torch._dynamo")  # any optimiser would, later and half again as slowly

    process_group = ProcessGroup.join()
    logging.basicConfig(level=logging.INFO if process_group.is_main else logging.WARNING, format=LOG_FORMAT)
    sys.exit(0 if run_job(plan, EventLog(plan.folder, process_group.rank).append, process_group) else 1)


if __name__ == "__main__":
    main()
