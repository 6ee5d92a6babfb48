"""One process of a job: `python -m tolmach.ml.jobs PLAN`, started by a worker or by its torchrun."""

import importlib
import logging
import sys
from pathlib import Path

from tolmach.ml.events import EventLog
from tolmach.ml.jobs.plan import Plan
from tolmach.ml.lifeline import leave_with_parent
from tolmach.ml.recipes.recipe import TrainingRecipe
from tolmach.ml.startup import long_imports


def main() -> None:
    leave_with_parent()
    plan = Plan.model_validate_json(Path(sys.argv[1]).read_bytes())
    # After the lifeline, because torch takes seconds to load.
    with long_imports():
        from tolmach.ml.distributed.team import Team
        from tolmach.ml.jobs.running import LOG_FORMAT, run_job

        if isinstance(plan.recipe, TrainingRecipe):
            importlib.import_module("torch._dynamo")  # any optimiser would, later and half again as slowly

    team = Team.join()
    logging.basicConfig(level=logging.INFO if team.leads else logging.WARNING, format=LOG_FORMAT)
    sys.exit(0 if run_job(plan, EventLog(plan.folder, team.rank).append, team) else 1)


if __name__ == "__main__":
    main()
