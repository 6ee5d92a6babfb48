"""The entry point that workers and `tolmach run` share."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from tolmach.ml.core.errors import DISK_FULL, InputError, is_disk_full
from tolmach.ml.core.events import Event, Failed, Report, Stopped, Succeeded
from tolmach.ml.tasks.attack.recipe import AttackRecipe
from tolmach.ml.tasks.attack.run import attack
from tolmach.ml.tasks.evaluate.recipe import EvaluateRecipe
from tolmach.ml.tasks.evaluate.run import evaluate
from tolmach.ml.tasks.import_model.recipe import ImportRecipe
from tolmach.ml.tasks.import_model.run import import_model
from tolmach.ml.tasks.plan import ARTIFACTS, Plan
from tolmach.ml.tasks.sweep.recipe import SweepRecipe
from tolmach.ml.tasks.train.images.recipe import ImageRecipe
from tolmach.ml.tasks.train.recipe import TrainingRecipe, TrainRecipe
from tolmach.ml.tasks.train.run import train
from tolmach.ml.tasks.translate.recipe import TranslateRecipe
from tolmach.ml.tasks.translate.run import translate
from tolmach.ml.tasks.tune.recipe import TuneRecipe
from tolmach.ml.tasks.tune.run import tune
from tolmach.ml.training.distributed.process_group import ProcessGroup, is_peer_failure
from tolmach.ml.training.trackers import TensorBoard, WeightsAndBiases

LOG_FORMAT = "%(asctime)s %(levelname)s %(message)s"

log = logging.getLogger(__name__)


def run_job(plan: Plan, report: Report, process_group: ProcessGroup) -> bool:
    """False if it failed. The leader ends with `Succeeded` or `Stopped`; any process may end with `Failed`.

    A process that has only lost its team says nothing, so that the job is tried again.
    """
    try:
        with _reporting(plan, report, process_group) as report_to_all:
            result = _do(plan, report_to_all, process_group)
    except InputError as error:
        log.error("%s", error)
        report(Failed(error=str(error)))
    except Exception as error:
        if is_peer_failure(error):
            log.error("Process %d lost the others: %s", process_group.rank, error)
        elif is_disk_full(error):
            report(Failed(error=DISK_FULL))
        else:
            log.exception("The job crashed.")
            report(Failed(error=f"The job crashed with {type(error).__name__}: {error}"))
    else:
        if process_group.is_main:
            report(Stopped() if result is None else Succeeded(result=result))
        process_group.leave()
        return True
    return False


def _do(plan: Plan, report: Report, process_group: ProcessGroup) -> dict[str, Any] | None:
    """The job's result, or None if it was asked to stop first."""
    match recipe := plan.recipe:
        case TrainRecipe():
            # Only the leader reads corpora.
            return train(
                recipe, plan.with_validation_halves() if process_group.is_main else plan, report, process_group
            )
        case TuneRecipe():
            return tune(recipe, plan.with_validation_halves() if process_group.is_main else plan, report, process_group)
        case ImageRecipe():
            from tolmach.ml.tasks.train.images.run import train_images  # with Pillow, which no other job needs

            return train_images(recipe, plan, report, process_group)
        case AttackRecipe():
            return attack(recipe, plan, report, process_group)
        case EvaluateRecipe():
            return evaluate(recipe, plan, report, process_group)
        case TranslateRecipe():
            return translate(recipe, plan, report, process_group)
        case ImportRecipe():
            return import_model(recipe, plan, report)
        case SweepRecipe():
            raise ValueError("A sweep has no process of its own.")


@contextmanager
def _reporting(plan: Plan, report: Report, process_group: ProcessGroup) -> Iterator[Report]:
    """Closed before the verdict, because a worker ends the processes as soon as it has one."""
    with ExitStack() as stack:
        listeners = []
        if process_group.is_main:
            (plan.folder / ARTIFACTS).mkdir(parents=True, exist_ok=True)
            tensorboard = stack.enter_context(closing(TensorBoard(plan.folder / ARTIFACTS / "tensorboard")))
            listeners += [report, tensorboard.report]
            if isinstance(plan.recipe, TrainingRecipe | ImageRecipe) and (settings := plan.recipe.reporting.wandb):
                try:
                    listeners.append(
                        stack.enter_context(
                            closing(WeightsAndBiases(settings, plan.job_id, plan.recipe.name, plan.folder))
                        ).report
                    )
                except InputError as error:
                    if not plan.earlier:
                        raise
                    log.warning("%s The job goes on without it.", error)  # its work matters more than its curves

        def report_to_all(event: Event) -> None:
            for listener in listeners:
                listener(event)

        yield report_to_all
