"""The entry point that workers and `tolmach run` share."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from tolmach.ml.distributed.team import Team, lost_a_member
from tolmach.ml.errors import DISK_FULL, InputError, is_disk_full
from tolmach.ml.events import Event, Failed, Report, Stopped, Succeeded
from tolmach.ml.jobs.attack import attack
from tolmach.ml.jobs.evaluate import evaluate
from tolmach.ml.jobs.importing import import_model
from tolmach.ml.jobs.plan import ARTIFACTS, Plan
from tolmach.ml.jobs.train import train
from tolmach.ml.jobs.translate import translate
from tolmach.ml.recipes.attack import AttackRecipe
from tolmach.ml.recipes.evaluation import EvaluateRecipe
from tolmach.ml.recipes.images import ImageRecipe
from tolmach.ml.recipes.importing import ImportRecipe
from tolmach.ml.recipes.recipe import TrainingRecipe, TrainRecipe, TuneRecipe
from tolmach.ml.recipes.sweep import SweepRecipe
from tolmach.ml.recipes.translation import TranslateRecipe
from tolmach.ml.reporting.tensorboard import TensorBoard
from tolmach.ml.reporting.wandb import WeightsAndBiases

LOG_FORMAT = "%(asctime)s %(levelname)s %(message)s"

log = logging.getLogger(__name__)


def run_job(plan: Plan, report: Report, team: Team) -> bool:
    """False if it failed. The leader ends with `Succeeded` or `Stopped`; any process may end with `Failed`.

    A process that has only lost its team says nothing, so that the job is tried again.
    """
    try:
        with _reporting(plan, report, team) as report_to_all:
            result = _do(plan, report_to_all, team)
    except InputError as error:
        log.error("%s", error)
        report(Failed(error=str(error)))
    except Exception as error:
        if lost_a_member(error):
            log.error("Process %d lost the others: %s", team.rank, error)
        elif is_disk_full(error):
            report(Failed(error=DISK_FULL))
        else:
            log.exception("The job crashed.")
            report(Failed(error=f"The job crashed with {type(error).__name__}: {error}"))
    else:
        if team.leads:
            report(Stopped() if result is None else Succeeded(result=result))
        team.leave()
        return True
    return False


def _do(plan: Plan, report: Report, team: Team) -> dict[str, Any] | None:
    """The job's result, or None if it was asked to stop first."""
    match recipe := plan.recipe:
        case TrainRecipe() | TuneRecipe():
            # Only the leader reads corpora.
            return train(recipe, plan.with_validation_halves() if team.leads else plan, report, team)
        case ImageRecipe():
            from tolmach.ml.jobs.train_images import train_images  # with Pillow, which no other job needs

            return train_images(recipe, plan, report, team)
        case AttackRecipe():
            return attack(recipe, plan, report, team)
        case EvaluateRecipe():
            return evaluate(recipe, plan, report, team)
        case TranslateRecipe():
            return translate(recipe, plan, report, team)
        case ImportRecipe():
            return import_model(recipe, plan, report)
        case SweepRecipe():
            raise ValueError("A sweep has no process of its own.")


@contextmanager
def _reporting(plan: Plan, report: Report, team: Team) -> Iterator[Report]:
    """Closed before the verdict, because a worker ends the processes as soon as it has one."""
    with ExitStack() as stack:
        listeners = []
        if team.leads:
            (plan.folder / ARTIFACTS).mkdir(parents=True, exist_ok=True)
            tensorboard = stack.enter_context(closing(TensorBoard(plan.folder / ARTIFACTS / "tensorboard")))
            listeners += [report, tensorboard.report]
            if isinstance(plan.recipe, TrainingRecipe | ImageRecipe) and (settings := plan.recipe.reporting.wandb):
                try:
                    listeners.append(stack.enter_context(closing(WeightsAndBiases(settings, plan))).report)
                except InputError as error:
                    if not plan.earlier:
                        raise
                    log.warning("%s The job goes on without it.", error)  # its work matters more than its curves

        def report_to_all(event: Event) -> None:
            for listener in listeners:
                listener(event)

        yield report_to_all
